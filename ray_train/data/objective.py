"""What the loss is summed over: each type's non-zero and zero pairs, with their weights.

Weights sum to one over all shards, so a weighted sum is the mean that the paper takes per batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ray_train.data import held_out
from ray_train.data.pair_keys import both_in, by_chunks, is_among, pack, unpack
from ray_train.data.shard import CountedPairs, Shard
from ray_train.model import Batch, Examples
from ray_train.settings import TrainSettings

GLOVE_FULL_WEIGHT_COUNT = 100
RANDOM_ZERO_WEIGHT = 0.07
MOST_RANDOM_ZERO_PAIRS = 2_000_000


@dataclass(frozen=True)
class TypeData:
    name: str
    counted: CountedPairs  # this shard's training pairs
    frequency: Tensor  # their row sums over all shards
    held_out: CountedPairs  # of all shards
    seen_in_any_type: Tensor  # this shard's keys; all types share the one tensor
    is_zero: Tensor  # which of those are pairs of two words that only other types have


def split_types(shard: Shard, settings: TrainSettings) -> list[TypeData]:
    seen_in_any_type, places = torch.cat([pairs.keys for pairs in shard.types.values()]).unique(
        return_inverse=True
    )
    lengths = [len(pairs.keys) for pairs in shard.types.values()]
    off_diagonal = torch.ne(*unpack(seen_in_any_type))
    types = []
    for (name, pairs), own in zip(shard.types.items(), places.split(lengths), strict=True):
        hidden = held_out.choose_hidden(shard, pairs, settings.held_out)
        counted = pairs.where(~hidden)
        for_scoring = held_out.with_zero_pairs(shard, pairs.where(hidden), seen_in_any_type)
        frequency, is_zero = shard.row_sums(counted), off_diagonal.index_fill(0, own, False)
        types.append(TypeData(name, counted, frequency, for_scoring, seen_in_any_type, is_zero))
    return types


class Term(NamedTuple):
    """One sum of the loss, whose pairs are laid out only as they are asked for."""

    keys: Tensor
    pairs_at: Callable[[Tensor | slice], Examples]


def loss_terms(shard: Shard, data: TypeData, settings: TrainSettings) -> tuple[Term, Term]:
    return _nonzero_term(shard, data, settings), _zero_term(shard, data, settings)


def whole_batch(shard: Shard, data: TypeData, settings: TrainSettings) -> Batch:
    return Batch(*(term.pairs_at(slice(None)) for term in loss_terms(shard, data, settings)))


def _nonzero_term(shard: Shard, data: TypeData, settings: TrainSettings) -> Term:
    keys = data.counted.keys
    # A pair of two words stands for two entries of the symmetric matrix.
    entries = shard.worker.total(len(keys) + int(torch.ne(*unpack(keys)).count_nonzero()))

    def pairs_at(places: Tensor | slice) -> Examples:
        rows, columns = unpack(keys[places])
        counts = data.counted.counts[places].float()
        weights = torch.where(rows == columns, 1 / entries, 2 / entries)
        if settings.weighting == "glove":
            weights *= (counts / GLOVE_FULL_WEIGHT_COUNT).clamp_(max=1).pow_(0.75)
        return Examples(rows, columns, counts.log_(), weights)

    return Term(keys, pairs_at)


def _zero_term(shard: Shard, data: TypeData, settings: TrainSettings) -> Term:
    chosen, drawn = data.is_zero, data.seen_in_any_type[:0]
    seen_elsewhere = shard.worker.total(int(chosen.count_nonzero()))
    if settings.recipe == "default":
        # Skip words that this type lacks: ABSENT_BIAS already predicts zero for their pairs.
        present = data.frequency > 0
        chosen = chosen & by_chunks(lambda keys: both_in(keys, present), data.seen_in_any_type)
    if settings.recipe == "default" or not seen_elsewhere:
        drawn = _random_zero_keys(shard, data, settings.seed)
    keys = torch.cat([data.seen_in_any_type[chosen], drawn])
    weights = torch.full_like(keys, 1 / max(seen_elsewhere, 1), dtype=torch.float32)
    drawn_weight = RANDOM_ZERO_WEIGHT if seen_elsewhere else 1.0
    weights[len(keys) - len(drawn) :] = drawn_weight / max(shard.worker.total(len(drawn)), 1)

    def pairs_at(places: Tensor | slice) -> Examples:
        own_weights = weights[places]
        return Examples(*unpack(keys[places]), torch.zeros_like(own_weights), own_weights)

    return Term(keys, pairs_at)


def _random_zero_keys(shard: Shard, data: TypeData, seed: int) -> Tensor:
    """Every worker draws the same pairs of the type's words, and keeps its own zero ones."""
    members = data.frequency.nonzero().squeeze(1).int()
    draws = min(shard.worker.total(len(data.counted.keys)), MOST_RANDOM_ZERO_PAIRS)
    random = torch.Generator().manual_seed(seed)
    places = torch.randint(len(members), (2, draws), generator=random).to(members.device)
    keys = pack(*members[places]).unique()
    is_known = is_among(keys, data.counted.keys) | is_among(keys, data.held_out.keys.sort().values)
    return keys[shard.owns(keys) & torch.ne(*unpack(keys)) & ~is_known]
