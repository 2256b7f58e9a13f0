"""Names as numbers, and sets of them as the rows of a sparse matrix."""

from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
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


def sorted_codes(texts: pa.Array) -> tuple[NDArray[np.int32], pa.Array]:
    """The place of each text among the distinct ones, and those in order."""
    encoded = texts.dictionary_encode()
    order = pc.array_sort_indices(encoded.dictionary).to_numpy()
    return inverse(order)[encoded.indices.to_numpy()], encoded.dictionary.take(order)


def inverse(order: np.ndarray) -> NDArray[np.int32]:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places
