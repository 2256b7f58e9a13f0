"""An unordered word pair as one sortable integer, and random choices made by hashing it.

A hash decides the same way on any worker, so results do not depend on how pairs are sharded.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum

import torch
from torch import Tensor

MOST_BUCKETS = 1 << 31
CHUNK = 1 << 19


class Purpose(IntEnum):
    SHARD = 1
    HOLD_OUT = 2
    BLOCK = 3


def pack(first: Tensor, second: Tensor) -> Tensor:
    """The larger id goes in the high half."""
    keys = torch.maximum(first, second).long()
    return keys.bitwise_left_shift_(32).bitwise_or_(torch.minimum(first, second))


def unpack(keys: Tensor) -> tuple[Tensor, Tensor]:
    halves = keys.view(torch.int32)
    return halves[1::2].contiguous(), halves[0::2].contiguous()


def renumbered(keys: Tensor, new_ids: Tensor) -> Tensor:
    return pack(*(new_ids.index_select(0, ids) for ids in unpack(keys)))


def both_in(keys: Tensor, is_member: Tensor) -> Tensor:
    return torch.logical_and(*(is_member.index_select(0, ids) for ids in unpack(keys)))


def bucket(keys: Tensor, buckets: int, purpose: Purpose, seed: int = 0) -> Tensor:
    """Uniform integers below `buckets`, from two rounds of multiplying and folding."""
    mixed = keys.bitwise_xor((purpose << 56) + seed * 0x9E3779).mul_(0x2545F4914F6CDD1D)
    mixed.bitwise_xor_(mixed >> 32).mul_(0x5851F42D4C957F2D)
    uniform = mixed.bitwise_right_shift_(33).bitwise_and_(MOST_BUCKETS - 1)
    return uniform.mul_(buckets).bitwise_right_shift_(31)


def partition(keys: Tensor, buckets: int, purpose: Purpose, seed: int) -> Iterator[Tensor]:
    """For each of up to 256 buckets, the places of its keys, in order."""
    parts = []
    for index, chunk in enumerate(keys.split(CHUNK)):
        chosen, order = bucket(chunk, buckets, purpose, seed).byte().sort(stable=True)
        parts.append(order.add_(index * CHUNK).split(chosen.bincount(minlength=buckets).tolist()))
    return map(torch.cat, zip(*parts, strict=True))


def is_among(keys: Tensor, sorted_keys: Tensor) -> Tensor:
    if len(sorted_keys) == 0:
        return torch.zeros_like(keys, dtype=torch.bool)
    places = torch.searchsorted(sorted_keys, keys).clamp_(max=len(sorted_keys) - 1)
    return sorted_keys[places] == keys


def by_chunks(function: Callable[[Tensor], Tensor], keys: Tensor) -> Tensor:
    """`function(keys)`, with temporaries that stay in cache instead of filling memory."""
    return torch.cat([function(chunk) for chunk in keys.split(CHUNK)])
