"""Counting which terms share a row of an incidence matrix, as the upper triangle of its square."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

_MOST_LISTED = 24_000_000  # pairs, of eight bytes each


def ones_at(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    """Ones, however often a place is named, with each row's columns in order."""
    keys = rows.astype(np.int64) << 32 | columns
    keys.sort()
    keys = keys[_edges(keys)[:-1]]
    return _matrix(keys, np.ones(len(keys), np.int32), shape)


def pairs_within_rows(members: sparse.csr_matrix) -> sparse.csr_matrix:
    """Listing the pairs and sorting them is five times as fast as SciPy's product if few repeat."""
    sizes = np.diff(members.indptr).astype(np.int64)
    if (listed := int((sizes * (sizes + 1) // 2).sum())) > _MOST_LISTED:
        return upper_triangle(members.T.tocsr() @ members)
    terms, keys = members.indices, np.empty(listed, np.int64)
    first = terms.astype(np.int64) << 32
    followers = np.repeat(members.indptr[1:], sizes) - np.arange(1, members.nnz + 1, dtype=np.int32)
    entries, filled = np.arange(members.nnz), 0
    for distance in range(sizes.max(initial=0)):
        np.bitwise_or(first[entries], terms[distance:][entries], out=keys[filled:][: len(entries)])
        filled += len(entries)
        entries = entries[followers[entries] > distance]
    keys.sort()
    edges = np.flatnonzero(_edges(keys))
    counts = np.subtract(edges[1:], edges[:-1], dtype=np.int32, casting="unsafe")
    return _matrix(keys[edges[:-1]], counts, (members.shape[1],) * 2)


def upper_triangle(symmetric: sparse.csr_matrix) -> sparse.csr_matrix:
    """With each row in order, which transposing the lower triangle gives for nothing."""
    row = np.repeat(np.arange(symmetric.shape[0], dtype=np.int32), np.diff(symmetric.indptr))
    kept = np.flatnonzero(symmetric.indices <= row)
    lower = (symmetric.data[kept], symmetric.indices[kept], np.searchsorted(kept, symmetric.indptr))
    return sparse.csc_matrix(lower, symmetric.shape).tocsr()


def mirrored(upper: sparse.csr_matrix) -> sparse.csr_matrix:
    lower = upper.T.tocsr()
    row = np.repeat(np.arange(lower.shape[0], dtype=np.int32), np.diff(lower.indptr))
    lower.data[lower.indices == row] = 0
    return upper + lower


def pairs_among(labels: list[str], terms: pa.Array, upper: sparse.csr_matrix) -> sparse.csr_matrix:
    """The part of `upper` for `labels`, with zeros where `terms` lacks one. Both are sorted."""
    term = pc.index_in(pa.array(labels, pa.string()), terms).fill_null(-1).to_numpy()
    known = np.flatnonzero(term >= 0).astype(np.int32)
    part = upper[term[known]][:, term[known]]
    ends = part.indptr[np.searchsorted(known, np.arange(len(labels) + 1))]
    arrays = (part.data.astype(np.int64), known[part.indices], ends)
    return sparse.csr_matrix(arrays, (len(labels),) * 2)


def _edges(keys: np.ndarray) -> np.ndarray:
    """Where each run of equal keys begins, and where the last one ends."""
    is_edge = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
    return is_edge


def _matrix(keys: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    """From sorted keys, each a row in its high half and a column in its low half."""
    ends = np.searchsorted(keys, np.arange(shape[0] + 1, dtype=np.int64) << 32).astype(np.int32)
    return sparse.csr_matrix((values, keys.astype(np.int32), ends), shape)
