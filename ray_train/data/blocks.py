"""Dealing a term's entries into the blocks that the default recipe's steps take in turn."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ray_train.cluster.worker import Worker
from ray_train.data.entries import Entries, chunks, columns_of, in_threads, row_starts, rows_of
from ray_train.data.groups import Group
from ray_train.data.objective import Term

MOST_BLOCKS = 32  # Beyond this, steps grow with the data, so that each pair is still met often.


class Blocks(NamedTuple):
    """The entries in one group's rows."""

    entries: list[Tensor]
    weights: Tensor  # by level, scaled so that one block stands for all of them


def in_blocks(
    term: Term, groups: list[Group], pairs_per_step: int, seed: int, worker: Worker
) -> list[Blocks]:
    """For each group. One that is updated less often has fewer, larger blocks."""
    steps_per_pass = min(worker.total(len(term.entries)) / 2 / pairs_per_step, MOST_BLOCKS)
    counts = [max(1, math.ceil(steps_per_pass / group.period)) for group in groups]
    weights = {n: torch.from_numpy(term.weights * n).to(worker.device) for n in set(counts)}
    blocks = []
    for group, count in zip(groups, counts, strict=True):
        rows = group.ids.start, group.ids.stop
        dealt = _dealt(term.entries[slice(*row_starts(term.entries, rows))], count, seed)
        blocks.append(
            Blocks([torch.from_numpy(b).to(worker.device) for b in dealt], weights[count])
        )
    return blocks


def _dealt(entries: Entries, count: int, seed: int) -> list[Entries]:
    """By a hash of the pair, so on any worker alike. Each block stays sorted."""
    if count == 1:
        return [entries]

    def blocks_of(chunk: Entries) -> NDArray[np.uint8]:
        rows, columns = (ids(chunk).astype(np.uint32) + salt for ids in (rows_of, columns_of))
        mixed = (rows * columns + rows + columns) * np.uint32(0x9E3779B1)
        return ((mixed >> 16) * count >> 16).astype(np.uint8)

    def deal(index: int) -> None:
        in_block_order = parts[index].take(blocks[index].argsort(kind="stable"))
        for block, some in enumerate(np.split(in_block_order, sizes[index, :-1].cumsum())):
            dealt[ends[block, index] - len(some) : ends[block, index]] = some

    salt, parts, dealt = np.uint32(seed), chunks(entries), np.empty_like(entries)
    blocks = in_threads(blocks_of, parts)
    sizes = np.array(in_threads(partial(np.bincount, minlength=count), blocks))
    ends = sizes.T.cumsum().reshape(count, -1)
    in_threads(deal, range(len(parts)))
    return np.split(dealt, ends[:-1, -1])
