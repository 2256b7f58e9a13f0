"""The paper's step: autograd through the plain model on a small random batch.

Any word may be drawn, so several workers each keep a copy of all the vectors and all-reduce the
whole gradient. Each then updates its own words, and shares them.
"""

import math

import torch
from torch import Tensor

from ray_train.cluster.worker import as_slice
from ray_train.data.entries import LEVEL_STEP, columns_of, levels_of, rows_of
from ray_train.data.objective import loss_terms
from ray_train.data.shard import Shard
from ray_train.fitting.optimiser import AdamThenAdagrad
from ray_train.model import Batch, Examples, LogBilinear
from ray_train.settings import TrainSettings

PAIRS_PER_STEP = 1000  # of each kind and type, over all workers


class SmallSteps:
    def __init__(self, model: LogBilinear, shard: Shard, settings: TrainSettings) -> None:
        self.worker = worker = shard.worker
        self.model = self.whole = model
        self.ids, self.seed = shard.ids, settings.seed
        if worker.world_size > 1:
            tables = (
                worker.zeros(len(self.ids), p.shape[1]) for p in (model.vectors, model.biases)
            )
            self.whole = LogBilinear(next(tables), next(tables), model.heads, model.widths)
        self.optimiser = AdamThenAdagrad(model, settings.schedule, worker)
        self.state = self.optimiser.state
        self.terms = [
            [[torch.from_numpy(array).to(worker.device) for array in term] for term in terms]
            for terms in loss_terms(shard, settings)
        ]
        self.type_weights = torch.tensor(settings.weights(), device=worker.device)
        self.random = torch.Generator(worker.device)
        shape = len(self.terms), 2, math.ceil(PAIRS_PER_STEP / worker.world_size)
        self.draws = torch.empty(shape, dtype=torch.int64, device=worker.device)
        self.losses = torch.empty(shape[:2], device=worker.device)
        self.graph: torch.cuda.CUDAGraph | None = None

    def resume(self) -> None:
        """Every step shares the workers' words anyway."""

    def __call__(self, step: int, losses: Tensor) -> None:
        own = as_slice(self.worker.own_ids(self.ids))
        if self.whole is not self.model:
            for name in ("vectors", "biases"):
                table = self.whole.get_parameter(name).detach()
                table[own] = self.optimiser.parameters[name]
                self.worker.share_rows([(table, self.ids)])
        self._draw_and_backward(step)
        losses += self.losses
        for name, parameter in self.whole.named_parameters():
            if parameter.grad is not None:
                gradient = self.worker.all_reduce(parameter.grad)
                own_part = gradient if name == "heads" else gradient[own].contiguous()
                self.optimiser.update(name, own_part, step)

    def _draw_and_backward(self, step: int) -> None:
        # Seeded by the step, so that a resumed run draws what the unbroken one would have.
        self.random.manual_seed(hash((self.seed, step, self.worker.rank)))
        self.draws.random_(generator=self.random)
        if self.graph is not None:
            self.graph.replay()
            return
        self._backward()
        if self.draws.is_cuda:  # Launching its many tiny kernels takes longer than they run.
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, capture_error_mode="thread_local"):
                self._backward()

    def _backward(self) -> None:
        self.whole.zero_grad(set_to_none=not self.draws.is_cuda)  # A graph needs fixed addresses.
        batches = [
            Batch(*(_sample(*term, places) for term, places in zip(terms, draws, strict=True)))  # type: ignore[call-arg]
            for terms, draws in zip(self.terms, self.draws, strict=True)
        ]
        losses = self.whole(batches)
        (self.type_weights @ losses).sum().backward()
        self.losses.copy_(losses.detach())


def as_examples(entries: Tensor, weights: Tensor) -> Examples:
    levels = levels_of(entries)
    return Examples(rows_of(entries), columns_of(entries), levels * LEVEL_STEP, weights[levels])


def _sample(entries: Tensor, weights: Tensor, draws: Tensor) -> Examples:
    drawn = as_examples(entries[draws % len(entries)] if len(entries) else entries, weights)
    return drawn._replace(weights=drawn.weights * (len(entries) / len(draws)))
