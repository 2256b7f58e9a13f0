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
    LEVEL_VALUES,
    LEVELS,
    Entries,
    by_chunks,
    columns_of,
    in_threads,
    is_among,
    levels_of,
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


class Term(NamedTuple):
    """One sum of the loss."""

    entries: Entries  # sorted, in this worker's rows
    weights: NDArray[np.float32]  # of an entry at each level


def loss_terms(shard: Shard, settings: TrainSettings) -> Iterator[tuple[Term, Term]]:
    """For each type, its non-zero entries and its zero entries."""
    union = _union(shard) if len(shard.types) > 1 else np.zeros(0, np.int64)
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
    return np.concatenate(in_threads(merged, pairwise(sorted({0, *cuts, len(shard.words)}))))


def _zero_term(shard: Shard, index: int, union: Entries, settings: TrainSettings) -> Term:
    data, is_default = shard.types[index], settings.recipe == "default"
    is_present, sizes = data.frequency > 0, []

    def seen_elsewhere(cells: Entries) -> Entries:
        cells = cells.compress(levels_of(cells) & (1 << index) == 0)
        sizes.append(len(cells))
        if is_default:
            # Skip words that this type lacks: ABSENT_BIAS already predicts zero for their pairs.
            cells = cells.compress(is_present.take(rows_of(cells)))
            cells = cells.compress(is_present.take(columns_of(cells)))
        return cells & -LEVELS | SEEN_ELSEWHERE

    entries, weights = by_chunks(seen_elsewhere, union), np.zeros(LEVELS, np.float32)
    elsewhere = shard.worker.total(sum(sizes))
    weights[SEEN_ELSEWHERE] = 1 / max(elsewhere, 1)
    if is_default or not elsewhere:
        drawn = _random_zero_cells(shard, data, settings.seed)
        weights[RANDOM] = RANDOM_ZERO_WEIGHT if elsewhere else 1
        weights[RANDOM] /= max(shard.worker.total(len(drawn)), 1)
        entries = np.concatenate([entries, drawn | RANDOM])
        entries.sort(kind="stable")  # It merges the two sorted runs.
    return Term(entries, weights)


def _random_zero_cells(shard: Shard, data: TypeData, seed: int) -> Entries:
    """Every worker draws the same pairs of the type's words, and keeps its own zero entries."""
    members = np.flatnonzero(data.frequency).astype(np.int32)
    draws = min((data.all_entries + 1) // 2, MOST_RANDOM_ZERO_PAIRS)
    places = np.random.default_rng(seed).integers(len(members), size=(2, draws), dtype=np.int32)
    drawn = sort(shard.own_entries(mirrored(*members.take(places))))
    hidden = shard.hidden_entries(data, with_zeros=True)

    def zeros_among(cells: Entries) -> Entries:
        is_known = is_among(cells, data.entries) | is_among(cells, hidden)
        return cells[~is_known & (rows_of(cells) != columns_of(cells))]

    return by_chunks(zeros_among, drawn[np.diff(drawn, prepend=-1) > 0])
