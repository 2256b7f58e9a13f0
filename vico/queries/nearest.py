"""Exact nearest neighbours by cosine, for many queries at once."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

SCORES_AT_ONCE = 1 << 26  # 256 MB
QUERIES_AT_ONCE = 256
GROUPS_PER_NEIGHBOR = 64


def unit_length(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Scaled to length 1 along the last axis. A zero vector stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    lengths[lengths == 0] = 1
    return vectors / lengths


def nearest(
    table: NDArray[np.float32],
    queries: NDArray[np.float32],
    count: int,
    excluded: Sequence[Sequence[int]],
) -> Iterator[tuple[list[int], list[float]]]:
    """Per query, the rows with the highest dot products, and those products. Ties go by row."""
    groups = max(1, min(len(table), GROUPS_PER_NEIGHBOR * count))
    width = -(-max(1, len(table)) // groups) * groups
    step = min(QUERIES_AT_ONCE, max(1, SCORES_AT_ONCE // width))
    buffer = np.empty((min(step, len(queries)), width), np.float32)
    buffer[:, len(table) :] = -np.inf
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        scores = buffer[: len(block)]
        np.matmul(block, table.T, out=scores[:, : len(table)])
        for query, rows in enumerate(excluded[start : start + step]):
            for row in rows:
                scores[query, row] = -np.inf
        yield from _best(scores.reshape(len(block), -1, groups), count)


def _best(scores: NDArray[np.float32], count: int) -> Iterator[tuple[list[int], list[float]]]:
    """`scores` is (query, member, group). One vectorised pass finds each group's maximum.

    The best `count` scores all reach the count-th highest maximum, so few groups need a look.
    """
    groups = scores.shape[2]
    maxima = scores.max(axis=1)
    floors = np.sort(maxima, axis=1)[:, -min(count, groups)].clip(np.finfo(np.float32).min)
    query, group = np.nonzero(maxima >= floors[:, None])
    candidates = scores[query, :, group]
    which, member = np.nonzero(candidates >= floors[query, None])
    query, rows, values = query[which], member * groups + group[which], candidates[which, member]
    order = np.lexsort((rows, -values, query))
    all_rows, all_values = rows[order].tolist(), values[order].tolist()
    for start, end in pairwise(np.searchsorted(query, np.arange(len(scores) + 1)).tolist()):
        best = slice(start, min(end, start + count))
        yield all_rows[best], all_values[best]
