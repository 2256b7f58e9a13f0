"""What the loss is summed over: each type's non-zero and zero entries, with their weights.

Weights sum to one over all shards, so a weighted sum is the mean that the paper takes per batch.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ray_train.data.entries import (
    CHUNK,
    END,
    LEVEL_VALUES,
    LEVELS,
    Entries,
    between,
    by_chunks,
    chunks,
    columns_of,
    in_order,
    is_among,
    joined,
    mirrored,
    row_starts,
    rows_of,
    sort,
)
from ray_train.data.shard import Shard, TypeData
from ray_train.settings import TrainSettings

GLOVE_FULL_WEIGHT_COUNT = 100
RANDOM_ZERO_WEIGHT = 0.07
MOST_RANDOM_ZERO_PAIRS = 2_000_000
SEEN_ELSEWHERE, RANDOM = 0, 1  # the levels of zero entries
NONE = np.zeros(0, np.int64)


class Term(NamedTuple):
    """One sum of the loss."""

    entries: Entries  # sorted, in this worker's rows
    weights: NDArray[np.float32]  # of an entry at each level


def loss_terms(shard: Shard, settings: TrainSettings) -> Iterator[tuple[Term, Term]]:
    """For each type, its non-zero entries and its zero entries."""
    union = _union(shard) if len(shard.types) > 1 else NONE
    for index, data in enumerate(shard.types):
        weights = np.full(LEVELS, 1 / data.all_entries, np.float32)
        if settings.weighting == "glove":
            weights *= np.minimum(np.exp(LEVEL_VALUES) / GLOVE_FULL_WEIGHT_COUNT, 1) ** 0.75
        yield Term(data.entries, weights), _zero_term(shard, index, union, settings)


def _union(shard: Shard) -> Entries:
    """Each cell off the diagonal that any type has. Bit t of its level says whether type t does."""
    sources = [
        (entries, 1 << index)
        for index, data in enumerate(shard.types)
        for entries in (data.entries, shard.hidden_entries(data))
    ]

    def merged(rows: tuple[int, int]) -> Entries:
        parts = [(entries[slice(*row_starts(entries, rows))], bit) for entries, bit in sources]
        marked = np.sort(np.concatenate([part & -LEVELS | bit for part, bit in parts]))
        firsts = np.flatnonzero(np.diff(marked & -LEVELS, prepend=-1))
        cells = np.bitwise_or.reduceat(marked, firsts)
        return cells[rows_of(cells) != columns_of(cells)]

    cuts = {row for entries, _ in sources for row in rows_of(entries[::CHUNK]).tolist()}
    parts = in_order(merged, pairwise(sorted({0, *cuts, len(shard.ids)})))
    return joined(parts, sum(len(entries) for entries, _ in sources))


def _zero_term(shard: Shard, index: int, union: Entries, settings: TrainSettings) -> Term:
    data, is_default, worker = shard.types[index], settings.recipe == "default", shard.worker
    is_present = data.frequency > 0
    counts = in_order(lambda cells: np.count_nonzero(cells & (1 << index) == 0), chunks(union))
    elsewhere = worker.total(own_elsewhere := int(sum(counts)))
    drawn = _random_zero_cells(shard, data, settings.seed) if is_default or not elsewhere else NONE

    def zeros_in(bounds: tuple[int, int]) -> Entries:
        cells = between(union, *bounds)
        is_kept = cells & (1 << index) == 0
        if is_default:
            # Skip words that this type lacks: ABSENT_BIAS already predicts zero for their pairs.
            is_kept &= is_present.take(rows_of(cells)) & is_present.take(columns_of(cells))
        both = cells.compress(is_kept) & -LEVELS | SEEN_ELSEWHERE, between(drawn, *bounds) | RANDOM
        return np.sort(np.concatenate(both))

    cuts = np.concatenate([union[::CHUNK], drawn[::CHUNK]]) & -LEVELS
    parts = in_order(zeros_in, pairwise([*np.sort(cuts), END]))
    weights = np.zeros(LEVELS, np.float32)
    weights[SEEN_ELSEWHERE] = 1 / max(elsewhere, 1)
    weights[RANDOM] = RANDOM_ZERO_WEIGHT if elsewhere else 1
    weights[RANDOM] /= max(worker.total(len(drawn)), 1)
    return Term(joined(parts, own_elsewhere + len(drawn)), weights)


def _random_zero_cells(shard: Shard, data: TypeData, seed: int) -> Entries:
    """Every worker draws the same pairs of the type's words, and keeps its own zero entries."""
    members = np.flatnonzero(data.frequency).astype(np.int32)
    draws = min((data.all_entries + 1) // 2, MOST_RANDOM_ZERO_PAIRS)
    places = np.random.default_rng(seed).integers(len(members), size=(2, draws), dtype=np.int32)
    pairs = np.array_split(places, draws // CHUNK + 1, axis=1)
    parts = in_order(lambda some: shard.own_entries(mirrored(*members.take(some))), pairs)
    drawn = sort(joined(parts, 2 * draws))
    hidden = shard.hidden_entries(data, with_zeros=True)

    def zeros_among(cells: Entries) -> Entries:
        is_known = is_among(cells, data.entries) | is_among(cells, hidden)
        return cells[~is_known & (rows_of(cells) != columns_of(cells))]

    is_first = np.concatenate([drawn[:1] >= 0, drawn[1:] != drawn[:-1]])
    return by_chunks(zeros_among, drawn[is_first])
