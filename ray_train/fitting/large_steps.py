"""The default recipe's step.

Every worker keeps, per type, a table of all words' projected vectors. A step projects the words
that are due and shares those rows, streams a block of each one's entries against the table, and
updates those words. The other rows of the table stay as they were last projected.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ray_train.cluster.worker import as_slice
from ray_train.data.blocks import Blocks, in_blocks
from ray_train.data.groups import Group
from ray_train.data.objective import loss_terms
from ray_train.data.shard import Shard, TypeData
from ray_train.fitting.optimiser import AnchoredAdam
from ray_train.kernels import ROW_ALIGNMENT, has_fast_bfloat16, kernels_for
from ray_train.model import LogBilinear
from ray_train.settings import TrainSettings

PAIRS_PER_STEP = 400_000, 150_000  # of a type: non-zero, and zero
# On little data these types' heads learn the pairs by heart. So a head's squared size is added to
# the loss, weighing as much as this many pairs.
HEAD_PENALTY_PAIRS = {"object_attribute": 25, "attribute_attribute": 25, "context": 25}
FEWEST_PENALISED_PAIRS = 1000  # With fewer, the penalty stops growing, or nothing could be fitted.
FEWEST_SHARED_ROWS = 2048


class TypeInGroup(NamedTuple):
    type_index: int
    ids: range  # the part of the group that holds all its words of this type
    terms: tuple[Blocks, ...]  # non-zero and zero


class LargeSteps:
    def __init__(
        self,
        model: LogBilinear,
        shard: Shard,
        settings: TrainSettings,
        dtype: torch.dtype = torch.bfloat16,
    ) -> None:
        """`dtype` is that of the tables. bfloat16 halves what is read, and what workers send."""
        self.model, self.worker, self.type_weights = model, shard.worker, settings.weights()
        self.kernels = kernels_for(self.worker.device)
        self.heads = model.heads.detach().split(model.widths)
        self.product_dtype = dtype if has_fast_bfloat16(self.worker.device) else torch.float32
        self.head_penalties = list(map(_head_penalty, shard.types))
        self.groups = _types_by_group(shard, settings)
        pairs = sum(data.all_entries for data in shard.types) // 2
        is_loose = settings.transform == "select" or shard.has_paper_words
        self.optimiser = AnchoredAdam(model, settings.schedule, self.worker, pairs, is_loose)

        zeros, all_ids, dim = self.worker.zeros, shard.ids, model.heads.shape[1]
        lanes = [ROW_ALIGNMENT * (width // ROW_ALIGNMENT + 1) for width in model.widths]
        self.tables = [zeros(len(all_ids), n, dtype=dtype) for n in lanes]
        self.padded_heads = [zeros(n, dim, dtype=self.product_dtype) for n in lanes]
        most_rows = max(len(self.worker.own_ids(group.ids)) for group in self.groups)
        # Made once: new tensors of this size would cost more in page faults than in arithmetic.
        self.scratch = {n: zeros(most_rows, n, dtype=self.product_dtype) for n in lanes}
        self.vector_gradient = zeros(most_rows, dim)
        self.rounded_vectors, self.rounded_gradient = zeros(
            2, most_rows, dim, dtype=self.product_dtype
        )
        self.head_gradient = torch.zeros_like(model.heads)
        own = as_slice(self.worker.own_ids(all_ids))
        self.state = self.optimiser.state | {
            f"tables/{index}": table[own] for index, table in enumerate(self.tables)
        }
        self.project(list(self.groups))

    def resume(self) -> None:
        self.worker.share_rows([(table, range(len(table))) for table in self.tables])

    @torch.no_grad()
    def __call__(self, step: int, losses: Tensor) -> None:
        self.project(self.projected_at(step))
        for group, vector_gradient, bias_gradient in self.gradients(step, losses):
            if len(vector_gradient):
                rows = self.worker.own_rows(group.ids)
                self.optimiser.update("vectors", vector_gradient, step, rows, group.period)
                self.optimiser.update("biases", bias_gradient, step, rows, group.period)
        if self.model.heads.requires_grad:
            gradients = self.worker.all_reduce(self.head_gradient).split(self.model.widths)
            for t, gradient in enumerate(gradients):
                gradient.add_(self.heads[t], alpha=self.head_penalties[t] * self.type_weights[t])
            self.optimiser.update("heads", self.head_gradient, step)

    def projected_at(self, step: int) -> list[Group]:
        """The last step's groups too, since they have moved since they were projected."""
        return [group for group in self.groups if group.is_due(step) or group.is_due(step - 1)]

    @torch.no_grad()
    def project(self, groups: list[Group]) -> None:
        changed = []
        for head, padded in zip(self.heads, self.padded_heads, strict=True):
            padded[: len(head)] = head
        for group in groups:
            vectors, biases = self._own_words(group)
            for t, ids, _ in self.groups[group]:
                rows, table = self._rows_within(group, ids), self.tables[t]
                own = table[as_slice(self.worker.own_ids(ids))]
                is_direct = own.is_contiguous() and own.dtype == vectors.dtype
                projected = own if is_direct else self.scratch[table.shape[1]][: len(own)]
                torch.mm(vectors[rows], self.padded_heads[t].T, out=projected)
                projected[:, -1] = biases[rows, t]
                own.copy_(projected)
                changed.append((table, ids))
        self.worker.share_rows(changed)

    def gradients(self, step: int, losses: Tensor) -> Iterator[tuple[Group, Tensor, Tensor]]:
        """Yield each due group with the gradient of its vectors and biases. This worker's part of
        the heads' is left in `head_gradient`, and its part of the loss is added to `losses`."""
        head_gradients = self.head_gradient.zero_().split(self.model.widths)
        for group in (group for group in self.groups if group.is_due(step)):
            vectors, biases = self._own_words(group)
            vector_gradient = self.rounded_gradient[: len(vectors)].zero_()
            bias_gradient, group_losses = torch.zeros_like(biases), torch.zeros_like(losses)
            for t, ids, terms in self.groups[group]:
                own_ids, table = self.worker.own_ids(ids), self.tables[t]
                out = self.scratch[table.shape[1]][: len(own_ids)].zero_()
                for hinge, (blocks, weights) in zip((False, True), terms, strict=True):
                    if len(block := blocks[step // group.period % len(blocks)]):
                        loss = group_losses[t, int(hinge)]
                        self.kernels.add_gradient(block, weights, hinge, table, own_ids, out, loss)
                # A word is the column of as many entries as it is the row of, which doubles it.
                scale, rows = 2 * self.type_weights[t], self._rows_within(group, ids)
                vector_gradient[rows].addmm_(out, self.padded_heads[t], alpha=scale)
                bias_gradient[rows, t].copy_(out[:, -1]).mul_(scale)
                # For the heads and the loss, a group stands for all that it takes turns with.
                if self.model.heads.requires_grad:
                    product = _summed_outer_products(out, vectors[rows])[: len(self.heads[t])]
                    head_gradients[t].add_(product, alpha=scale * group.period)
            losses.add_(group_losses, alpha=group.period)
            yield group, self.vector_gradient[: len(vectors)].copy_(vector_gradient), bias_gradient

    def _own_words(self, group: Group) -> tuple[Tensor, Tensor]:
        """Their vectors, ready for products, and their biases."""
        rows = self.worker.own_rows(group.ids)
        vectors, biases = self.model.vectors.detach()[rows], self.model.biases.detach()[rows]
        return self.rounded_vectors[: len(vectors)].copy_(vectors), biases

    def _rows_within(self, group: Group, ids: range) -> slice:
        rows, first = self.worker.own_rows(ids), self.worker.own_rows(group.ids).start
        return slice(rows.start - first, rows.stop - first)


def _types_by_group(shard: Shard, settings: TrainSettings) -> dict[Group, list[TypeInGroup]]:
    groups = [group.in_run_of(settings.schedule.steps) for group in shard.groups]
    found: dict[Group, list[TypeInGroup]] = {group: [] for group in groups}
    for index, terms in enumerate(loss_terms(shard, settings)):
        sized = zip(terms, PAIRS_PER_STEP, strict=True)
        blocks = [
            in_blocks(term, groups, size, settings.seed, shard.worker) for term, size in sized
        ]
        for group, *own_blocks in zip(groups, *blocks, strict=True):
            present = np.flatnonzero(shard.types[index].frequency[as_slice(group.ids)])
            if len(present):
                ids = group.ids[present[0] : present[-1] + 1]
                found[group].append(TypeInGroup(index, ids, tuple(own_blocks)))
    return found


def _summed_outer_products(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right`. Otherwise threads would split the small result, and not the rows."""
    threads = torch.get_num_threads()
    if threads == 1 or len(left) < FEWEST_SHARED_ROWS or not left.is_cpu:
        return left.T @ right
    even = len(left) // threads * threads
    lefts, rights = (rows[:even].unflatten(0, (threads, -1)) for rows in (left, right))
    return torch.bmm(lefts.mT, rights).sum(0).addmm_(left[even:].T, right[even:])


def _head_penalty(data: TypeData) -> float:
    pairs = max(data.all_entries / 2, FEWEST_PENALISED_PAIRS)
    return 2 * HEAD_PENALTY_PAIRS.get(data.name, 0) / pairs
