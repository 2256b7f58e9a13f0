"""Sets of names as the rows of a sparse matrix."""

from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
from scipy import sparse


def incidence(sets: Sequence[Collection[str]], names: Sequence[str]) -> sparse.csr_matrix:
    """A row per set and a column per name, which counts how often the set holds the name."""
    index = {name: position for position, name in enumerate(names)}
    columns = np.fromiter(map(index.__getitem__, chain.from_iterable(sets)), np.int32)
    ends = np.cumsum([0, *map(len, sets)])
    ones = np.ones(len(columns), np.int64)
    matrix = sparse.csr_matrix((ones, columns, ends), (len(sets), len(names)))
    matrix.sum_duplicates()  # This also sorts them: a set's order differs from run to run.
    return matrix
