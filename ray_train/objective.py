"""What the loss is summed over: each type's non-zero and zero pairs, with their weights.

Weights sum to one over all shards, so a weighted sum is the mean that the paper takes per batch.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ray_train import held_out
from ray_train.model import Batch, Pairs
from ray_train.pair_keys import is_among, pack, unpack
from ray_train.settings import TrainSettings
from ray_train.shard import CountedPairs, Shard

GLOVE_FULL_WEIGHT_COUNT = 100
RANDOM_ZERO_WEIGHT = 0.07
MOST_RANDOM_ZERO_PAIRS = 2_000_000


@dataclass(frozen=True)
class TypeData:
    name: str
    counted: CountedPairs  # this shard's training pairs
    frequency: Tensor  # their row sums over all shards
    held_out: CountedPairs  # of all shards
    seen_elsewhere: Tensor  # this shard's pairs that only other types have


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
        elsewhere = seen_in_any_type[off_diagonal.index_fill(0, own, False)]
        types.append(TypeData(name, counted, shard.row_sums(counted), for_scoring, elsewhere))
    return types


def whole_batch(shard: Shard, data: TypeData, settings: TrainSettings) -> Batch:
    return Batch(_nonzero_pairs(shard, data, settings), _zero_pairs(shard, data, settings))


def _nonzero_pairs(shard: Shard, data: TypeData, settings: TrainSettings) -> Pairs:
    rows, columns = unpack(data.counted.keys)
    counts = data.counted.counts.float()
    # A pair of two words stands for two entries of the symmetric matrix.
    entries = 1 + (rows != columns).to(torch.int8)
    weights = entries / shard.worker.total(int(entries.sum()))
    if settings.weighting == "glove":
        weights *= (counts / GLOVE_FULL_WEIGHT_COUNT).clamp_(max=1).pow_(0.75)
    return Pairs(rows, columns, counts.log_(), weights)


def _zero_pairs(shard: Shard, data: TypeData, settings: TrainSettings) -> Pairs:
    keys = data.seen_elsewhere
    seen_elsewhere = shard.worker.total(len(keys))
    random_weight = RANDOM_ZERO_WEIGHT if seen_elsewhere else 1.0
    if settings.recipe == "default":
        # A low bias settles every pair of a word that the type lacks; see ABSENT_BIAS.
        rows, columns = unpack(keys)
        present = data.frequency > 0
        keys = keys[present[rows] & present[columns]]
    weights = torch.full_like(keys, 1 / max(seen_elsewhere, 1), dtype=torch.float32)
    if settings.recipe == "default" or not seen_elsewhere:
        drawn = _random_zero_keys(shard, data, settings.seed)
        weight = random_weight / max(shard.worker.total(len(drawn)), 1)
        keys = torch.cat([keys, drawn])
        weights = torch.cat([weights, weights.new_full(drawn.shape, weight)])
    return Pairs(*unpack(keys), torch.zeros_like(weights), weights)


def _random_zero_keys(shard: Shard, data: TypeData, seed: int) -> Tensor:
    """Every worker draws the same pairs of the type's words, and keeps its own zero ones."""
    members = data.frequency.nonzero().squeeze(1).int()
    draws = min(shard.worker.total(len(data.counted.keys)), MOST_RANDOM_ZERO_PAIRS)
    random = torch.Generator().manual_seed(seed)
    places = torch.randint(len(members), (2, draws), generator=random).to(members.device)
    keys = pack(*members[places]).unique()
    is_known = is_among(keys, data.counted.keys) | is_among(keys, data.held_out.keys.sort().values)
    return keys[shard.owns(keys) & torch.ne(*unpack(keys)) & ~is_known]
