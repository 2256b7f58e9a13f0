"""Vectors that are computed as they are asked for, since encoding a vocabulary takes minutes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from vico._runtime import memory
from vico.queries.label_lists import LabelLists
from vico.queries.nearest import unit_length
from vico.vectors import Floats, Term, UnknownWordError, Vectors

if TYPE_CHECKING:
    import torch

WORDS_AT_ONCE = 1 << 16


class ComputedVectors(Vectors, ABC):
    """They answer for strings beyond `words`. The matrix `vectors` is filled on first use."""

    def __init__(self, words: Sequence[str], dim: int, **more: Any) -> None:
        super().__init__(words, np.empty((len(words), 0), np.float32), **more)
        del self.vectors  # which uncovers the property
        self._dim = dim

    @abstractmethod
    def compute(self, texts: Sequence[str]) -> Floats:
        """A row for each text, all of which `has_vector` accepts."""

    @property
    def dim(self) -> int:
        return self._dim

    @cached_property
    def vectors(self) -> Floats:  # type: ignore[override]
        what = f"Holding {len(self):,} vectors of {self.dim} dimensions"
        memory.require(4 * len(self) * self.dim, what, "Ask for the words that you need.")
        matrix = np.empty((len(self), self.dim), np.float32)
        for start in range(0, len(self), WORDS_AT_ONCE):
            block = slice(start, start + WORDS_AT_ONCE)
            matrix[block] = self.compute(self.words[block])
        return matrix

    @cached_property
    def _label_lists(self) -> LabelLists | None:
        if self.uses is None or not len(rows := np.flatnonzero(self.uses)):
            return None
        labels = [self.words[row] for row in rows]  # The rest stay uncomputed.
        return LabelLists(self.words, unit_length(self[labels]), self.uses)

    def has_vector(self, phrase: str) -> bool:
        return True

    def rows_of(self, phrase: str) -> list[int]:
        """What a neighbour list leaves out. A phrase is never the mean of its words here."""
        return [] if (row := self.row_of_any_form(phrase)) is None else [row]

    def get(self, phrase: str) -> Floats | None:
        return self[phrase] if self.has_vector(phrase) else None

    def __getitem__(self, words: str | Iterable[str]) -> Floats:
        if isinstance(words, str):
            return self[[words]][0]
        texts = list(words)
        matrix, pending = np.empty((len(texts), self.dim), np.float32), {}
        for at, text in enumerate(texts):
            row = self.row_of(text)
            if row is None and not self.has_vector(text):
                raise UnknownWordError(self._why_unknown(text))
            if row is not None and "vectors" in vars(self):
                matrix[at] = self.vectors[row]
            else:
                pending[at] = text if row is None else self.words[row]
        if pending:
            matrix[list(pending)] = self.compute(list(pending.values()))
        return matrix

    def torch_embedding(
        self, vocabulary: Sequence[str] | Mapping[str, int], **options: Any
    ) -> "torch.nn.Embedding":
        ids = vocabulary.values() if isinstance(vocabulary, Mapping) else range(len(vocabulary))
        tokens = [
            token
            for token, row in zip(vocabulary, ids, strict=True)
            if row != options.get("padding_idx") and self.has_vector(token)
        ]
        return Vectors(tokens, self[tokens]).torch_embedding(vocabulary, **options)

    def _directions(self, terms: Sequence[Term]) -> tuple[Floats, list[list[int]]]:
        found = iter(self[[term for term in terms if isinstance(term, str)]])
        directions, _ = super()._directions(
            [next(found) if isinstance(term, str) else term for term in terms]
        )
        return directions, [self.rows_of(term) if isinstance(term, str) else [] for term in terms]
