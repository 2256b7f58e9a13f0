"""WordNet 3.0: synsets by name for a few look-ups, and as columns for work on many at once."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from vico.io.storage import Uri
from vico.lexicon.inflections import Nouns, singulars
from vico.lexicon.wordnet_files import (
    ADJECTIVE,
    FILE_SUFFIX_OF_PART,
    NOUN,
    Integers,
    Senses,
    Synsets,
    read_tables,
)
from vico.lexicon.words import lemma_of

T = TypeVar("T")

# WordNet's lexicographer files for things that can be seen.
ANIMAL, ARTIFACT, FOOD, PERSON, PLANT, SUBSTANCE = 5, 6, 13, 18, 20, 27
VISIBLE_TOPICS = {3, ANIMAL, ARTIFACT, 8, FOOD, 17, PERSON, PLANT, SUBSTANCE}
QUANTITY = 23

_SENSE_NAME = re.compile(r"(.+)\.([nvasr])\.([0-9]{2})")
_NO_ROWS = slice(0)


class Synset(NamedTuple):
    lemmas: tuple[str, ...]  # lower case, with underscores
    parents: tuple[str, ...]
    topic: int


class WordNet:
    def __init__(self, table: Synsets, sense_table: Senses, singular_of: dict[str, str]) -> None:
        self.table, self.sense_table = table, sense_table
        self.singular_of = singular_of  # of irregular nouns
        naming = np.flatnonzero(sense_table.is_first_lemma)
        naming = naming[np.argsort(sense_table.synsets[naming])]
        # Canonical ones, such as "dog.n.01".
        self.names: list[str] = self._names(naming, table.letters).to_pylist()
        self.row_of = dict(zip(self.names, range(len(self.names)), strict=True))
        self.synsets: Mapping[str, Synset] = _ParsedOnUse(table, self.names, self.row_of)

    @cached_property
    def noun_of_id(self) -> dict[str, str]:
        """From "n02084071" to "dog.n.01"."""
        ids = self._ids(np.flatnonzero(self.table.parts == NOUN))
        return dict(zip(ids.to_pylist(), self.names, strict=False))  # Nouns come first.

    @cached_property
    def aliases(self) -> dict[str, str]:
        """From other names, such as "domestic_dog.n.01", to the canonical one."""
        names, rows = self.names_of(np.arange(len(self.names)), with_ids=False)
        pairs = zip(names, map(self.names.__getitem__, rows.tolist()), strict=True)
        return {name: canonical for name, canonical in pairs if name != canonical}

    def names_of(self, rows: Integers, with_ids: bool = True) -> tuple[list[str], Integers]:
        """Every name of these synsets, and the row that each one means."""
        synsets, parts = self.sense_table.synsets, self.table.parts
        senses = np.flatnonzero(np.isin(synsets, rows))
        satellites = senses[parts[synsets[senses]] == ADJECTIVE]  # Either letter will do.
        nouns = rows[(parts[rows] == NOUN) & with_ids]
        letters = pa.array([*FILE_SUFFIX_OF_PART]).take(parts[synsets[senses]])
        names = [self._names(senses, letters), self._names(satellites, "s"), self._ids(nouns)]
        meant = np.concatenate([synsets[senses], synsets[satellites], nouns])
        return pa.concat_arrays(names).to_pylist(), meant

    def canonical(self, name: str) -> str | None:
        if name in self.row_of:
            return name
        if not (parsed := _SENSE_NAME.fullmatch(name)):
            return None
        senses = dict(enumerate(self.senses(parsed[1], parsed[2].replace("s", "a")), 1))
        return senses.get(int(parsed[3]))

    def senses(self, lemma: str, part: str = "n") -> list[str]:
        """Most frequent first."""
        rows = self.sense_table.synsets[self.sense_rows(lemma, part)]
        return [self.names[row] for row in rows.tolist()]

    def sense_rows(self, lemma: str, part: str = "n") -> slice:
        """In `sense_table`."""
        place_of_lemma, starts = self._index
        place = place_of_lemma[part].get(lemma)
        return _NO_ROWS if place is None else slice(starts[place], starts[place + 1])

    def lemmas_of_part(self, part: str) -> Set[str]:
        return self._index[0][part].keys()

    def ancestors(self, name: str) -> set[str]:
        return all_ancestors(name, lambda child: self.synsets[child].parents)

    def spellings(self, phrase: str) -> Iterator[str]:
        """The noun lemmas that a label could be, as it stands or as a plural."""
        for joint in ("_", "-", "") if " " in phrase else ("",):
            yield (lemma := phrase.replace(" ", joint))
            yield from singulars(lemma, self.singular_of)

    @cached_property
    def nouns(self) -> Nouns:
        table, senses = self.table, self.sense_table
        is_noun = table.parts == NOUN
        is_thing = is_noun & np.isin(table.topics, [*VISIBLE_TOPICS]) & ~table.is_instance
        known = senses.lemmas.filter(is_noun[senses.synsets] & (senses.numbers == 1))
        kept = senses.lemmas.filter(is_thing[senses.synsets])
        return Nouns(
            set(known.filter(pc.invert(pc.match_substring(known, "_"))).to_pylist()),
            set(pc.replace_substring(kept.filter(pc.ends_with(kept, "s")), "_", " ").to_pylist()),
            self.singular_of,
        )

    def words(self, name: str) -> set[str]:
        """The paper's words of a synset. One that WordNet lacks has the words of its name."""
        known = self.synsets.get(name)
        lemmas = known.lemmas if known else [lemma_of(name)]
        return {part.removesuffix("'s") for lemma in lemmas for part in lemma.split("_")} - {""}

    @cached_property
    def _index(self) -> tuple[dict[str, dict[str, int]], list[int]]:
        """By part, each lemma's place in a list of where their senses start."""
        senses = self.sense_table
        starts = np.flatnonzero(senses.numbers == 1)
        parts, place_of_lemma = self.table.parts[senses.synsets[starts]], {}
        for part, letter in enumerate(FILE_SUFFIX_OF_PART):
            places = np.flatnonzero(parts == part)
            lemmas = senses.lemmas.take(starts[places]).to_pylist()
            place_of_lemma[letter] = dict(zip(lemmas, places.tolist(), strict=True))
        return place_of_lemma, [*starts.tolist(), len(senses.numbers)]

    def _names(self, senses: Integers, letters: pa.Array | str) -> pa.Array:
        lemmas, numbers = self.sense_table.lemmas.take(senses), self.sense_table.numbers[senses]
        digits = pc.ascii_lpad(pa.array(numbers).cast(pa.string()), 2, "0")
        return pc.binary_join_element_wise(lemmas, letters, digits, ".")

    def _ids(self, nouns: Integers) -> pa.Array:
        return pc.binary_join_element_wise("n", self.table.offsets.take(nouns), "")


class _ParsedOnUse(Mapping[str, Synset]):
    def __init__(self, table: Synsets, names: list[str], row_of: dict[str, int]) -> None:
        self._table, self._names, self._row_of = table, names, row_of
        self._parsed: dict[str, Synset] = {}

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._row_of

    def __getitem__(self, name: str) -> Synset:
        if name not in self._parsed:
            row = self._row_of[name]
            entry = self._table.lines[row].as_py()
            lemmas = entry[17:].split(" ", 2 * int(entry[14:16], 16))[:-1:2]
            self._parsed[name] = Synset(
                tuple([lemma.lower().partition("(")[0] for lemma in lemmas]),
                tuple([self._names[parent] for parent in linked(self._table.parents, row)]),
                int(self._table.topics[row]),
            )
        return self._parsed[name]


def read_wordnet(uri: Uri) -> WordNet:
    """Read a zip archive or a folder that holds the database files, such as data.noun."""
    return WordNet(*read_tables(uri))


def linked(links: sparse.csr_matrix, row: int) -> list[int]:
    columns: list[int] = links.indices[links.indptr[row] : links.indptr[row + 1]].tolist()
    return columns


def all_ancestors(name: T, parents_of: Callable[[T], Iterable[T]]) -> set[T]:
    """Each once, through every parent, and even if the links form a cycle."""
    found, waiting = {name}, [name]
    while waiting:
        unseen = set(parents_of(waiting.pop())) - found
        found |= unseen
        waiting += unseen
    return found - {name}


def choose_sense(wordnet: WordNet, phrase: str) -> str | None:
    """The most frequent noun sense that is a kind of visible thing, or else the most frequent.

    For a label that comes alone. senses.py does better for labels that have company.
    """
    candidates: list[tuple[bool, bool, bool, int, int, str]] = []
    for lemma in wordnet.spellings(phrase):
        times_tagged = wordnet.sense_table.times_tagged[wordnet.sense_rows(lemma)]
        for name, tagged in zip(wordnet.senses(lemma), times_tagged.tolist(), strict=True):
            synset = wordnet.synsets[name]
            is_instance = wordnet.table.is_instance[wordnet.row_of[name]]
            is_unseen = synset.topic not in VISIBLE_TOPICS
            is_figure = synset.topic == PERSON and not tagged  # a show-off is a "hot dog"
            order = len(candidates)
            candidates.append((is_instance, is_unseen, is_figure, order, tagged, name))
    if not candidates:
        return None
    *_, tagged, best = min(candidates)
    # An animal lends its name to people and to its fur, and WordNet often lists those first.
    if wordnet.synsets[best].topic in (PERSON, SUBSTANCE) and tagged < 2:
        return next((c[-1] for c in candidates if wordnet.synsets[c[-1]].topic == ANIMAL), best)
    return best
