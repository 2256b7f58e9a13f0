"""Exact nearest neighbours by cosine, for many queries at once."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

SCORES_AT_ONCE = 1 << 26  # 256 MB
QUERIES_AT_ONCE = 256
GROUPS_PER_NEIGHBOR = 32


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
    step = min(QUERIES_AT_ONCE, max(1, SCORES_AT_ONCE // max(1, len(table))))
    buffer = np.empty((min(step, len(queries)), len(table)), np.float32)
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        block_scores = np.matmul(block, table.T, out=buffer[: len(block)])
        for scores, rows_to_skip in zip(block_scores, excluded[start : start + step], strict=True):
            scores[list(rows_to_skip)] = -np.inf
            rows = np.flatnonzero(scores >= _floor_of_best(scores, count))
            rows = rows[np.argsort(-scores[rows], kind="stable")[:count]]
            yield rows.tolist(), scores[rows].tolist()


def _floor_of_best(scores: NDArray[np.float32], count: int) -> float:
    """A finite value that the best `count` scores reach, and few others.

    The count-th highest of some groups' maxima is one, and takes a single vectorised pass.
    """
    groups, lowest = GROUPS_PER_NEIGHBOR * count, float(np.finfo(np.float32).min)
    if len(scores) < groups:
        return lowest
    maxima = scores[: len(scores) // groups * groups].reshape(-1, groups).max(axis=0)
    return max(lowest, float(np.partition(maxima, -count)[-count]))
