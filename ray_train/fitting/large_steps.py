"""The default recipe's gradient: project each type's words once, then stream a block of pairs."""

import math
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Protocol, cast

import torch
from torch import Tensor

from ray_train.cluster.worker import Worker
from ray_train.data.objective import Term
from ray_train.data.pair_keys import Purpose, partition
from ray_train.model import Batch, Examples, LogBilinear

NONZERO_PAIRS_PER_STEP = 500_000
ZERO_PAIRS_PER_STEP = 200_000
MOST_BLOCKS = 32  # Beyond this, steps grow with the data, so that each pair is still met often.
ROW_ALIGNMENT = 16  # floats in a cache line


class Kernel(Protocol):
    """The only part of training that has a CPU and a GPU version."""

    def gradient_copies(self, words: int, pairs: int) -> int: ...

    def accumulate(
        self, table: Tensor, pairs: Examples, hinge: bool, grads: Tensor, loss: Tensor
    ) -> None:
        """Add the pairs' loss to `loss`, and its gradient to any of the copies in `grads`.

        A row of `table` holds a projected vector, zeros, and last the word's bias.
        """


def kernel_for(device: torch.device) -> Kernel:
    name = "gpu" if device.type == "cuda" else "cpu"
    return cast(Kernel, import_module(f"ray_train.kernels.{name}"))


class TypeStream:
    """One type's pairs in blocks, with ids that number only the words that occur in the type."""

    def __init__(self, terms: Sequence[Term], present: Tensor, seed: int, worker: Worker) -> None:
        self.members = present.nonzero().squeeze(1)
        member_id = (present.cumsum(0) - 1).int()
        sized = zip(terms, (NONZERO_PAIRS_PER_STEP, ZERO_PAIRS_PER_STEP), strict=True)
        self.blocks = [_in_blocks(term, member_id, size, seed, worker) for term, size in sized]

    def batch(self, step: int) -> Batch:
        return Batch(*(blocks[step % len(blocks)] for blocks in self.blocks))


def _in_blocks(
    term: Term, member_id: Tensor, per_step: int, seed: int, worker: Worker
) -> list[Examples]:
    count = min(max(math.ceil(worker.total(len(term.keys)) / per_step), 1), MOST_BLOCKS)
    blocks = []
    for places in partition(term.keys, count, Purpose.BLOCK, seed):
        rows, columns, targets, weights = term.pairs_at(places)
        rows, columns = member_id.index_select(0, rows), member_id.index_select(0, columns)
        blocks.append(Examples(rows, columns, targets, weights.mul_(count)))
    return blocks


class LargeSteps:
    def __init__(
        self,
        model: LogBilinear,
        streams: Iterable[TypeStream],
        type_weights: list[float],
        kernel: Kernel,
    ) -> None:
        self.model, self.kernel, self.type_weights = model, kernel, type_weights
        self.streams = list(streams)
        self.buffers = []
        for stream, width in zip(self.streams, model.widths, strict=True):
            words, lanes = len(stream.members), ROW_ALIGNMENT * (width // ROW_ALIGNMENT + 1)
            copies = kernel.gradient_copies(words, sum(len(p.rows) for p in stream.batch(0)))
            shapes = (words, model.vectors.shape[1]), (words, lanes), (copies, words, lanes)
            self.buffers.append([model.vectors.new_zeros(shape) for shape in shapes])

    @torch.no_grad()
    def __call__(self, step: int, losses: Tensor) -> None:
        """Add this shard's part of the gradient to the model's, and of the loss to `losses`."""
        model = self.model
        assert model.vectors.grad is not None and model.biases.grad is not None
        heads = model.heads.split(model.widths)
        for t, (stream, head) in enumerate(zip(self.streams, heads, strict=True)):
            vectors, table, copies = self.buffers[t]
            torch.index_select(model.vectors, 0, stream.members, out=vectors)
            torch.mm(vectors, head.T, out=table[:, : len(head)])
            table[:, -1] = model.biases[t].index_select(0, stream.members)

            copies.zero_()
            for kind, pairs in enumerate(stream.batch(step)):
                self.kernel.accumulate(table, pairs, bool(kind), copies, losses[t, kind])
            gradient = copies[0]
            for other in copies[1:]:
                gradient += other

            projected, weight = gradient[:, : len(head)], self.type_weights[t]
            if model.heads.grad is not None:
                model.heads.grad.split(model.widths)[t].addmm_(projected.T, vectors, alpha=weight)
            model.biases.grad[t].index_add_(0, stream.members, gradient[:, -1], alpha=weight)
            torch.mm(projected, weight * head, out=vectors)
            model.vectors.grad.index_add_(0, stream.members, vectors)
