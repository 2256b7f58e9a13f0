"""Hiding a few pairs from training, so that a model can be scored without any labels."""

import zlib

import numpy as np
import torch
from torch import Tensor

from ray_train.data.pair_keys import (
    MOST_BUCKETS,
    Purpose,
    bucket,
    by_chunks,
    is_among,
    pack,
    renumbered,
    unpack,
)
from ray_train.data.shard import CountedPairs, Shard
from vico.formats.model_files import ModelArrays

MOST_PER_TYPE = 2000
FEWEST_PARTNERS = 5  # A word with fewer partners has no pair hidden.


def choose_hidden(shard: Shard, pairs: CountedPairs, share: float) -> Tensor:
    """A mask over `pairs`. It depends on spellings alone, so that other seeds and grown counts
    hide the same pairs."""
    spellings = torch.tensor([zlib.crc32(word.encode()) >> 1 for word in shard.words])
    spellings = spellings.to(pairs.keys.device)
    partners = shard.partners(pairs)
    share = min(share, MOST_PER_TYPE / shard.worker.total(len(pairs.keys)))

    def is_drawn(keys: Tensor) -> Tensor:
        drawn = bucket(renumbered(keys, spellings), MOST_BUCKETS, Purpose.HOLD_OUT)
        return drawn < int(share * MOST_BUCKETS)

    hidden = by_chunks(is_drawn, pairs.keys)
    first, second = unpack(pairs.keys[hidden])
    can_spare = torch.minimum(partners[first], partners[second]) >= FEWEST_PARTNERS
    return hidden.masked_scatter(hidden, can_spare & (first != second))


def with_zero_pairs(shard: Shard, hidden: CountedPairs, seen_in_any_type: Tensor) -> CountedPairs:
    """All workers' hidden pairs, and about as many pairs of the same words that no type has."""
    keys, counts = (torch.cat(shard.worker.all_gather(values)) for values in hidden)
    keys, order = keys.sort()
    rows, columns = unpack(keys)
    random = torch.Generator().manual_seed(0)
    shuffles = [torch.randperm(len(keys), generator=random).to(keys.device) for _ in range(8)]
    drawn = torch.cat([pack(rows, columns[shuffle]) for shuffle in shuffles]).unique()
    first, second = unpack(drawn)
    is_zero = shard.owns(drawn) & (first != second) & ~is_among(drawn, seen_in_any_type)
    zero = drawn[shard.worker.all_reduce(is_zero.int()) > 0]
    zero = zero[bucket(zero, MOST_BUCKETS, Purpose.HOLD_OUT).argsort(stable=True)[: len(keys)]]
    return CountedPairs(torch.cat([keys, zero]), torch.cat([counts[order], torch.zeros_like(zero)]))


def unknown_to(earlier: ModelArrays, arrays: ModelArrays) -> ModelArrays:
    """`arrays` without the held-out pairs that a warm start may have learned from `earlier`."""
    earlier_id = {word: index for index, word in enumerate(earlier.words)}
    types = dict(arrays.types)
    for name in types.keys() & earlier.types.keys():
        before = earlier.types[name]
        hidden_before = {frozenset(pair) for pair in before.held_out[:, :2].tolist()}
        is_unknown = []
        for *pair, count in types[name].held_out.tolist():
            ids = [earlier_id.get(arrays.words[word]) for word in pair]
            had_both = all(index is not None and before.frequency[index] for index in ids)
            is_unknown.append(not (count and had_both) or frozenset(ids) in hidden_before)
        types[name] = types[name]._replace(
            held_out=types[name].held_out[np.array(is_unknown, bool)]
        )
    return arrays._replace(types=types)
