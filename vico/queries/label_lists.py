"""Neighbour lists that offer only what people used as labels, and one spelling of each."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from vico.lexicon.inflections import spelling_key
from vico.queries.nearest import nearest

Neighbors = list[tuple[str, float]]


class LabelLists:
    def __init__(self, words: Sequence[str], table: NDArray[np.float32], uses: np.ndarray) -> None:
        rows = np.flatnonzero(uses)
        self.table = table if len(rows) == len(table) else table[rows]
        self.labels = [words[row] for row in rows.tolist()]

    def nearest(
        self, queries: NDArray[np.float32], inputs: Sequence[Sequence[str]], topn: int
    ) -> list[Neighbors]:
        """No spelling of a query's `inputs` is in its list."""
        lists: list[Neighbors] = [[] for _ in inputs]
        short, wanted = list(range(len(inputs))), topn + 5
        while short:
            found = nearest(self.table, queries[short], wanted, [()] * len(short))
            for at, (rows, scores) in zip(short, found, strict=True):
                lists[at] = list(islice(self._distinct(rows, scores, inputs[at]), topn))
            short = [at for at in short if len(lists[at]) < topn and wanted < len(self.table)]
            wanted *= 4
        return lists

    def _distinct(
        self, rows: list[int], scores: list[float], inputs: Sequence[str]
    ) -> Iterable[tuple[str, float]]:
        seen = set(map(spelling_key, inputs))
        for row, score in zip(rows, scores, strict=True):
            if (key := spelling_key(self.labels[row])) not in seen:
                seen.add(key)
                yield self.labels[row], score
