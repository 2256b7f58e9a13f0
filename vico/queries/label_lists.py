"""Neighbour lists that offer only what people used as labels, and one spelling of each."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vico.lexicon.inflections import spelling_key
from vico.queries.nearest import nearest

Neighbors = list[tuple[str, float]]

# A vector that rests on one or two uses is mostly noise. Among thousands of them, some always land
# close to a common label by chance, and would crowd out its real neighbours.
RARE_BELOW, COMMON_FROM, ENOUGH_LABELS = 3, 100, 100
LEAST_SHARE = 0.001  # of a common label's uses, which its neighbours must have


def uses_asked(own_uses: NDArray[Any]) -> NDArray[np.float64]:
    """For a label with so many uses, the fewest that its neighbours should have."""
    return np.where(own_uses >= COMMON_FROM, np.maximum(RARE_BELOW, LEAST_SHARE * own_uses), 1)


def most_asked(uses: NDArray[Any]) -> int:
    """The most uses that a list may ask for, and still have enough labels to choose from."""
    most = int(np.sort(uses)[-ENOUGH_LABELS]) if len(uses) >= ENOUGH_LABELS else 0
    return most if most >= RARE_BELOW else 1


class LabelLists:
    def __init__(self, words: Sequence[str], table: NDArray[np.float32], uses: np.ndarray) -> None:
        self.words, self.uses, self.rows = words, uses, np.flatnonzero(uses)
        self.table = table if len(self.rows) == len(table) else table[self.rows]
        self.most_asked = most_asked(uses)

    def nearest(
        self, queries: NDArray[np.float32], inputs: Sequence[Sequence[int]], topn: int
    ) -> list[Neighbors]:
        """`inputs` are the rows that each query came from. No spelling of them is in its list."""
        lists: list[Neighbors] = [[] for _ in inputs]
        short, wanted = list(range(len(inputs))), topn + 5
        while short:
            found = nearest(self.table, queries[short], wanted, [()] * len(short))
            for at, (rows, scores) in zip(short, found, strict=True):
                lists[at] = list(islice(self._offered(rows, scores, inputs[at]), topn))
            short = [at for at in short if len(lists[at]) < topn and wanted < len(self.table)]
            wanted *= 4
        return lists

    def _offered(
        self, found: list[int], scores: list[float], inputs: Sequence[int]
    ) -> Iterable[tuple[str, float]]:
        seen = {spelling_key(self.words[row]) for row in inputs}
        least_uses = min(uses_asked(self.uses[list(inputs)]).max(initial=1), self.most_asked)
        for row, score in zip(self.rows[found].tolist(), scores, strict=True):
            if self.uses[row] >= least_uses and (key := spelling_key(self.words[row])) not in seen:
                seen.add(key)
                yield self.words[row], score
