"""WUPS (Malinowski and Fritz 2014): an answer earns some credit for being near the right one."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vico.lexicon.inflections import singulars
from vico.lexicon.wordnet import WordNet

THRESHOLDS = (0.9, 0.0)
FAR_SHARE = 0.1  # what is left of a similarity below the threshold


class AnswerHierarchy(NamedTuple):
    """The part of WordNet that the answers' words need, which is small enough to send to a cell."""

    senses: dict[str, list[str]]  # by word
    hops: dict[str, dict[str, int]]  # from a sense to itself and each ancestor, by the shortest way
    depths: dict[str, tuple[int, int]]  # on the shortest and the longest way to the root

    @classmethod
    def of(cls, answers: Iterable[str], wordnet: WordNet) -> Self:
        @cache
        def hops(name: str) -> dict[str, int]:
            ways = [way for parent in wordnet.synsets[name].parents for way in hops(parent).items()]
            return {up: count + 1 for up, count in sorted(ways, key=lambda way: -way[1])} | {
                name: 0
            }

        @cache
        def depths(name: str) -> tuple[int, int]:
            above = [depth for parent in wordnet.synsets[name].parents for depth in depths(parent)]
            return min(above, default=0) + 1, max(above, default=0) + 1

        senses = {
            word: [
                sense
                for lemma in (word, *singulars(word, wordnet.singular_of))
                if not word.endswith("thes") or lemma == word  # Clothes are no cloths.
                for sense in wordnet.senses(lemma)
            ]
            for word in sorted({word for answer in answers for word in answer.split(", ")})
        }
        names = sorted({up for its in senses.values() for name in its for up in hops(name)})
        return cls(
            senses, {name: hops(name) for name in names}, {name: depths(name) for name in names}
        )

    def wups(self, given: Sequence[str], true: Sequence[str]) -> NDArray[np.float64]:
        """A row for each of THRESHOLDS, and a column for each question."""

        @cache
        def near(first: str, second: str) -> float:
            pairs = product(self.senses[first], self.senses[second])
            return max((self._wu_palmer(*pair) for pair in pairs), default=0.0)

        found = np.zeros((len(THRESHOLDS), len(given)))
        for at, answers in enumerate(zip(given, true, strict=True)):
            ours, theirs = (answer.split(", ") for answer in answers)
            table = np.array([[1.0 if a == b else near(a, b) for b in theirs] for a in ours])
            for row, threshold in enumerate(THRESHOLDS):
                credit = np.where(table < threshold, FAR_SHARE * table, table)
                found[row, at] = min(credit.max(axis=0).prod(), credit.max(axis=1).prod())
        return found

    def _wu_palmer(self, first: str, second: str) -> float:
        """As NLTK has it, which the authors' scorer calls."""
        if not (shared := self.hops[first].keys() & self.hops[second].keys()):
            return 0.0
        lowest = min(shared, key=lambda name: (-self.depths[name][0], name != first, name))
        twice = 2 * self.depths[lowest][1]
        distance = sum(
            min(self.hops[sense][up] + count for up, count in self.hops[lowest].items())
            for sense in (first, second)
        )
        return twice / (twice + distance)
