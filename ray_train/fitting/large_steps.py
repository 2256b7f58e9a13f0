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

PAIRS_PER_STEP = 500_000, 200_000  # of a type: non-zero, and zero
# On little data these types' heads learn the pairs by heart. So a head's squared size is added to
# the loss, weighing as much as this many pairs.
HEAD_PENALTY_PAIRS = {"object_attribute": 25, "context": 25}
FEWEST_PENALISED_PAIRS = 1000  # With fewer, the penalty stops growing, or nothing could be fitted.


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
        self.optimiser = AnchoredAdam(model, settings.schedule, self.worker, pairs)

        zeros, all_ids = self.worker.zeros, range(len(shard.words))
        lanes = [ROW_ALIGNMENT * (width // ROW_ALIGNMENT + 1) for width in model.widths]
        self.tables = [zeros(len(all_ids), n, dtype=dtype) for n in lanes]
        self.padded_heads = [
            zeros(n, model.heads.shape[1], dtype=self.product_dtype) for n in lanes
        ]
        most_rows = max(len(self.worker.own_ids(group.ids)) for group in self.groups)
        self.scratch = {n: zeros(most_rows, n) for n in lanes}
        self.vector_gradient = zeros(most_rows, model.vectors.shape[1])
        self.head_gradient = torch.zeros_like(model.heads)
        own = as_slice(self.worker.own_ids(all_ids))
        self.state = self.optimiser.state | {
            f"tables/{index}": table[own] for index, table in enumerate(self.tables)
        }
        self.project(list(self.groups))

    def resume(self) -> None:
        for table in self.tables:
            self.worker.share_rows([(table, range(len(table)))])

    @torch.no_grad()
    def __call__(self, step: int, losses: Tensor) -> None:
        # The last step's groups too, since they have moved since they were projected.
        self.project([g for g in self.groups if g.is_due(step) or g.is_due(step - 1)])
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

    @torch.no_grad()
    def project(self, groups: list[Group]) -> None:
        changed: dict[int, list[tuple[Tensor, range]]] = {}
        for head, padded in zip(self.heads, self.padded_heads, strict=True):
            padded[: len(head)] = head
        for t, ids, _ in (part for group in groups for part in self.groups[group]):
            rows, table = self.worker.own_rows(ids), self.tables[t]
            projected = self.model.vectors[rows].to(self.product_dtype) @ self.padded_heads[t].T
            projected[:, -1] = self.model.biases[rows, t]
            table[as_slice(self.worker.own_ids(ids))] = projected
            changed.setdefault(table.shape[1], []).append((table, ids))
        for equally_wide in changed.values():
            self.worker.share_rows(equally_wide)

    def gradients(self, step: int, losses: Tensor) -> Iterator[tuple[Group, Tensor, Tensor]]:
        """Yield each due group with the gradient of its vectors and biases. This worker's part of
        the heads' is left in `head_gradient`, and its part of the loss is added to `losses`."""
        head_gradients = self.head_gradient.zero_().split(self.model.widths)
        for group in (group for group in self.groups if group.is_due(step)):
            group_rows = self.worker.own_rows(group.ids)
            vectors = self.model.vectors.detach()[group_rows].to(self.product_dtype)
            vector_gradient = self.vector_gradient[: len(vectors)].zero_()
            bias_gradient = losses.new_zeros(len(vectors), len(self.heads))
            group_losses = torch.zeros_like(losses)
            for t, ids, terms in self.groups[group]:
                own_ids, table, head = self.worker.own_ids(ids), self.tables[t], self.heads[t]
                out = self.scratch[table.shape[1]][: len(own_ids)].zero_()
                for hinge, (blocks, weights) in zip((False, True), terms, strict=True):
                    if len(block := blocks[step // group.period % len(blocks)]):
                        loss = group_losses[t, int(hinge)]
                        self.kernels.add_gradient(block, weights, hinge, table, own_ids, out, loss)
                # A word is the column of as many entries as it is the row of, which doubles it.
                scale, projected = 2 * self.type_weights[t], out.to(self.product_dtype)
                first = self.worker.own_rows(ids).start - group_rows.start
                rows = slice(first, first + len(own_ids))
                vector_gradient[rows].add_(projected @ self.padded_heads[t], alpha=scale)
                torch.mul(out[:, -1], scale, out=bias_gradient[rows, t])
                # For the heads and the loss, a group stands for all that it takes turns with.
                if self.model.heads.requires_grad:
                    product = (projected.T @ vectors[rows])[: len(head)]
                    head_gradients[t].add_(product, alpha=scale * group.period)
            losses.add_(group_losses, alpha=group.period)
            yield group, vector_gradient, bias_gradient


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


def _head_penalty(data: TypeData) -> float:
    pairs = max(data.all_entries / 2, FEWEST_PENALISED_PAIRS)
    return 2 * HEAD_PENALTY_PAIRS.get(data.name, 0) / pairs
