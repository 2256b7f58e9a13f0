"""A vocabulary with one vector per word, and the queries on it."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vico.errors import VicoError
from vico.lexicon.inflections import other_forms
from vico.lexicon.words import normalize
from vico.queries.label_lists import LabelLists
from vico.queries.nearest import nearest, unit_length

if TYPE_CHECKING:
    import torch

log = logging.getLogger("vico")

Floats = NDArray[np.float32]
Term = str | Floats  # a word, a phrase, or a vector
Neighbors = list[tuple[str, float]]

_SENSE = re.compile(r".+\.[nvasr]\.\d\d|n\d{8}")
_MOST_SENSES = 59  # those of the verb break


class UnknownWordError(VicoError, KeyError):
    """There is no vector for a word. It is a KeyError too, as in a dict or in gensim."""

    __str__ = VicoError.__str__  # KeyError would put the message in quotes.


def spellings(word: str) -> Iterator[str]:
    """What a look-up tries, in order. Text formats hold `traffic light` as `traffic_light`."""
    yield word
    yield "_".join(word.split())
    yield word.replace("_", " ")
    yield (plain := normalize(word))
    yield plain.replace(" ", "_")


def pieces(phrase: str) -> list[str]:
    return phrase.replace("_", " ").split()


def listed(terms: Term | Iterable[Term]) -> list[Any]:
    """A lone word or vector is one term, not a sequence of letters or numbers."""
    is_one = isinstance(terms, str) or (
        isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind in "fi"
    )
    return [terms] if is_one else list(terms)


def entries_for(words: Iterable[str]) -> set[str]:
    """Every entry that a look-up of one of `words` could use."""
    parts = {part for word in words for part in (word, *pieces(word))}
    forms = parts.union(*(other_forms(normalize(part)) for part in parts))
    return {entry for form in forms for entry in spellings(form)}


class Vectors:
    """Row i of `vectors` belongs to `words[i]`.

    Joined vectors also have `parts`, the width of each part in column order, and `visual_words`,
    the words whose visual part is their own or their lemma's. Otherwise both are empty.

    A model also has `uses`, how often each word was used as a label, and `senses`, the word that
    stands for each synset by its names and its ImageNet id.
    """

    def __init__(
        self,
        words: Sequence[str],
        vectors: Floats,
        *,
        parts: Mapping[str, int] | None = None,
        visual_words: Iterable[str] = (),
        uses: NDArray[Any] | None = None,
        senses: Mapping[str, str] | None = None,
    ) -> None:
        self.words = list(words)
        self.vectors = np.asarray(vectors, dtype=np.float32)
        if self.vectors.ndim != 2 or len(self.vectors) != len(self.words):
            raise VicoError(
                f"{len(self.words):,} words need a matrix with one row each, "
                f"not one of shape {self.vectors.shape}."
            )
        self.parts = dict(parts or {})
        self.visual_words = frozenset(visual_words)
        self.uses, self.senses = uses, senses or {}
        self.why_no_neighbors: str | None = None

    @property
    def dim(self) -> int:
        return int(self.vectors.shape[1])

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    @cached_property
    def unit_vectors(self) -> Floats:
        return unit_length(self.vectors)

    @cached_property
    def _label_lists(self) -> LabelLists | None:
        if self.uses is None or not self.uses.any():
            return None
        return LabelLists(self.words, self.unit_vectors, self.uses)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} words, {self.dim} dimensions>"

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: str) -> bool:
        """Whether `word` has an entry of its own. A phrase without one may still have a vector."""
        return self.row_of(word) is not None

    def __getitem__(self, words: str | Iterable[str]) -> Floats:
        """The vector of a word or phrase, or a matrix with a row for each of several."""
        if isinstance(words, str):
            return self._mean(self.known_rows_of(words))
        return np.array([self[word] for word in words], np.float32).reshape(-1, self.dim)

    def get(self, phrase: str) -> Floats | None:
        return self._mean(rows) if (rows := self.rows_of(phrase)) else None

    def has_vector(self, phrase: str) -> bool:
        return bool(self.rows_of(phrase))

    def row_of(self, word: str) -> int | None:
        if word in self.index:
            return self.index[word]
        for entry in spellings(word):
            if entry in self.index:
                return self.index[entry]
        stand_in = self.senses.get(normalize(word).replace(" ", "_"))
        return None if stand_in is None else self.index.get(stand_in)

    def row_of_any_form(self, word: str) -> int | None:
        """Its own row, or else that of its lemma, its plural or another way to join its words."""
        if (own := self.row_of(word)) is not None:
            return own
        for form in other_forms(normalize(word)):
            for entry in (form, form.replace(" ", "_")):
                if entry in self.index:
                    return self.index[entry]
        return None

    def rows_of(self, phrase: str) -> list[int]:
        """The rows whose mean is the phrase's vector: its own, else all its words', else none."""
        if (own := self.row_of_any_form(phrase)) is not None:
            return [own]
        rows = [self.row_of_any_form(piece) for piece in pieces(phrase)]
        return [] if None in rows else [row for row in rows if row is not None]

    def senses_of(self, word: str) -> list[str]:
        """Names for the counted senses of a lemma, such as mouse.n.01 and mouse.n.04."""
        lemma, numbers = normalize(word).replace(" ", "_"), range(1, _MOST_SENSES + 1)
        names = (f"{lemma}.{part}.{number:02}" for part in "nasvr" for number in numbers)
        # An adjective's sense is known both as a head (a) and as a satellite (s).
        by_word = {self.senses[name]: name for name in names if name in self.senses}
        return list(by_word.values())

    def known_rows_of(self, phrase: str) -> list[int]:
        if rows := self.rows_of(phrase):
            return rows
        raise UnknownWordError(self._why_unknown(phrase))

    def suggestions(self, word: str) -> list[str]:
        """Entries spelt nearly like `word`, best first."""
        from difflib import get_close_matches

        word = normalize(word)
        candidates = {
            entry.lower(): entry
            for entry in reversed(self.words)
            if abs(len(entry) - len(word)) <= 2
        }
        return [candidates[match] for match in get_close_matches(word, candidates, cutoff=0.75)]

    def space(self, name: str | None) -> "Vectors":
        """The vectors in one co-occurrence type's space. None is the shared space."""
        if name is not None:
            raise VicoError(
                f"There is no space {name!r}: only a model folder keeps a space for each type."
            )
        return self

    def similarity(self, first: Term, second: Term, space: str | None = None) -> float:
        """The cosine of the angle between two words."""
        directions, _ = self.space(space)._directions([first, second])
        return float(np.clip(directions[0] @ directions[1], -1, 1))

    def most_similar(
        self,
        positive: Term | Sequence[Term] = (),
        negative: Term | Sequence[Term] = (),
        topn: int = 10,
        space: str | None = None,
        *,
        all_words: bool = False,
    ) -> Neighbors:
        """The words nearest by cosine to a word, or to a sum of unit vectors; inputs left out.

        A model offers its labels, in one spelling each. `all_words` adds ancestors and synonyms.
        """
        added, subtracted = listed(positive), listed(negative)
        if not added and not subtracted:
            raise VicoError("most_similar needs at least one word.")
        within = self.space(space)
        directions, sources = within._directions([*added, *subtracted])
        directions[len(added) :] *= -1
        query = unit_length(directions.sum(axis=0, keepdims=True))
        inputs = [row for rows in sources for row in rows]
        return within._neighbors(query, [inputs], topn, all_words)[0]

    def most_similar_batch(
        self,
        queries: Iterable[Term],
        topn: int = 10,
        space: str | None = None,
        *,
        all_words: bool = False,
    ) -> list[Neighbors]:
        """`most_similar` for each query, faster than a loop."""
        within = self.space(space)
        return within._neighbors(*within._directions(listed(queries)), topn, all_words)

    def analogy(
        self,
        a: Term,
        b: Term,
        c: Term,
        topn: int = 10,
        space: str | None = None,
        *,
        all_words: bool = False,
    ) -> Neighbors:
        """The best answers to: `a` is to `b` as `c` is to what?"""
        return self.most_similar([b, c], [a], topn, space, all_words=all_words)

    def torch_embedding(
        self, vocabulary: Sequence[str] | Mapping[str, int], **options: Any
    ) -> "torch.nn.Embedding":
        """A frozen layer for a list of tokens or a token-to-id mapping.

        Tokens with no vector get zeros. `options` go to `Embedding.from_pretrained`.
        """
        import torch

        ids = (
            [(row, token) for token, row in vocabulary.items()]
            if isinstance(vocabulary, Mapping)
            else list(enumerate(vocabulary))
        )
        weights = np.zeros((max((row for row, _ in ids), default=-1) + 1, self.dim), np.float32)
        missing = []
        for row, token in ids:
            if (vector := self.get(token)) is not None:
                weights[row] = vector
            elif row != options.get("padding_idx"):
                missing.append(token)
        if missing:
            log.warning(
                f"{len(missing):,} of {len(ids):,} tokens have no vector and get zeros, "
                f"such as {', '.join(map(repr, missing[:5]))}."
            )
        return torch.nn.Embedding.from_pretrained(torch.from_numpy(weights), **options)

    def _directions(self, terms: Sequence[Term]) -> tuple[Floats, list[list[int]]]:
        """Each term's unit vector, and the rows that it came from."""
        matrix, sources = np.empty((len(terms), self.dim), np.float32), []
        for position, term in enumerate(terms):
            if isinstance(term, str):
                rows = self.known_rows_of(term)
                matrix[position] = self._mean(rows)
            elif np.shape(term) == (self.dim,) and np.isfinite(term).all():
                matrix[position], rows = term, []
            else:
                raise VicoError(
                    f"A query is a word or a vector of {self.dim} finite numbers; "
                    f"this one has shape {np.shape(term)}."
                )
            sources.append(rows)
        return unit_length(matrix), sources

    def _mean(self, rows: list[int]) -> Floats:
        return self.vectors[rows[0]].copy() if len(rows) == 1 else self.vectors[rows].mean(axis=0)

    def _neighbors(
        self, queries: Floats, inputs: list[list[int]], topn: int, all_words: bool
    ) -> list[Neighbors]:
        if topn < 1:
            raise VicoError(f"topn must be at least 1, not {topn}.")
        if self.why_no_neighbors:
            raise VicoError(self.why_no_neighbors)
        if not all_words and self._label_lists:
            return self._label_lists.nearest(queries, inputs, topn)
        return [
            [(self.words[row], score) for row, score in zip(rows, scores, strict=True)]
            for rows, scores in nearest(self.unit_vectors, queries, topn, inputs)
        ]

    def _why_unknown(self, phrase: str) -> str:
        if _SENSE.fullmatch(phrase.strip().lower()):
            counted = " and ".join(self.senses_of(phrase.rsplit(".", 2)[0]))
            cause = "that synset was not counted" if self.senses else "these vectors have no senses"
            return f"There is no vector for {phrase!r}: {cause}." + (counted and f" See {counted}.")
        message, close = f"There is no vector for {phrase!r}", self.suggestions(phrase)
        if len(pieces(phrase)) > 1:
            lacking = next(piece for piece in pieces(phrase) if not self.rows_of(piece))
            message += f", nor for its word {lacking!r}"
            close = close or self.suggestions(lacking)
        return message + (f". Did you mean {' or '.join(map(repr, close))}?" if close else ".")
