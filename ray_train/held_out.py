"""Hiding a few pairs from training, so that a model can be scored without any labels."""

import torch
from torch import Tensor

from ray_train.pair_keys import HASH_RANGE, Purpose, hashed, is_among, pack, unpack
from ray_train.shard import CountedPairs, Shard

MOST_PER_TYPE = 2000
FEWEST_PARTNERS = 5  # A word with fewer needs all its pairs.


def choose_hidden(shard: Shard, pairs: CountedPairs, share: float) -> Tensor:
    """A mask over `pairs`. It ignores the seed, so that runs are scored on the same pairs."""
    rows, columns = unpack(pairs.keys)
    partners = shard.partners(pairs)
    share = min(share, MOST_PER_TYPE / shard.worker.total(len(rows)))
    # Hashing a word's rank would pick other pairs whenever the set of types changes.
    stored_keys = pack(shard.stored_ids[rows], shard.stored_ids[columns])
    hidden = hashed(stored_keys, Purpose.HOLD_OUT) < int(share * HASH_RANGE)
    drawn = hidden.nonzero().squeeze(1)
    first, second = rows[drawn], columns[drawn]
    can_spare = torch.minimum(partners[first], partners[second]) >= FEWEST_PARTNERS
    hidden[drawn] = can_spare & (first != second)
    return hidden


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
    zero = zero[hashed(zero, Purpose.HOLD_OUT).argsort(stable=True)[: len(keys)]]
    return CountedPairs(torch.cat([keys, zero]), torch.cat([counts[order], torch.zeros_like(zero)]))
