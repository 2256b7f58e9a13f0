"""Hiding a few pairs from training, so that a model can be scored without any labels."""

import torch
from torch import Tensor

from ray_train.pair_keys import MOST_BUCKETS, Purpose, bucket, by_chunks, is_among, pack, unpack
from ray_train.shard import CountedPairs, Shard

MOST_PER_TYPE = 2000
FEWEST_PARTNERS = 5  # A word with fewer needs all its pairs.


def choose_hidden(shard: Shard, pairs: CountedPairs, share: float) -> Tensor:
    """A mask over `pairs`. It ignores the seed, so that runs are scored on the same pairs."""
    partners = shard.partners(pairs)
    share = min(share, MOST_PER_TYPE / shard.worker.total(len(pairs.keys)))

    def is_drawn(keys: Tensor) -> Tensor:
        drawn = bucket(shard.stored_keys(keys), MOST_BUCKETS, Purpose.HOLD_OUT)
        return drawn < int(share * MOST_BUCKETS)

    hidden = by_chunks(is_drawn, pairs.keys)
    first, second = unpack(pairs.keys[hidden])
    can_spare = torch.minimum(partners[first], partners[second]) >= FEWEST_PARTNERS
    return hidden.masked_scatter(hidden, can_spare & (first != second))


def with_zero_pairs(shard: Shard, hidden: CountedPairs, seen_in_any_type: Tensor) -> CountedPairs:
    """All workers' hidden pairs, and about as many pairs of the same words that no type has."""
    keys, counts = (torch.cat(shard.worker.gather(values)) for values in hidden)
    keys, order = keys.sort()
    rows, columns = unpack(keys)
    random = torch.Generator().manual_seed(0)
    shuffles = [torch.randperm(len(keys), generator=random).to(keys.device) for _ in range(8)]
    drawn = torch.cat([pack(rows, columns[shuffle]) for shuffle in shuffles]).unique()
    first, second = unpack(drawn)
    is_zero = shard.owns(drawn) & (first != second) & ~is_among(drawn, seen_in_any_type)
    zero = drawn[shard.worker.sum(is_zero.int()) > 0]
    zero = zero[bucket(zero, MOST_BUCKETS, Purpose.HOLD_OUT).argsort(stable=True)[: len(keys)]]
    return CountedPairs(torch.cat([keys, zero]), torch.cat([counts[order], torch.zeros_like(zero)]))
