"""The paper's gradient: autograd through the plain model on a small random batch."""

import math

import torch
from torch import Tensor

from ray_train.cluster.worker import Worker
from ray_train.model import Batch, Examples, LogBilinear

PAIRS_PER_STEP = 1000  # of each kind and type, over all workers


class SmallSteps:
    def __init__(
        self,
        model: LogBilinear,
        whole_batches: list[Batch],
        type_weights: list[float],
        seed: int,
        worker: Worker,
    ) -> None:
        self.model, self.whole_batches = model, whole_batches
        self.seed, self.rank = seed, worker.rank
        self.type_weights = torch.tensor(type_weights, device=worker.device)
        self.random = torch.Generator(worker.device)
        shape = len(whole_batches), 2, math.ceil(PAIRS_PER_STEP / worker.world_size)
        self.draws = torch.empty(shape, dtype=torch.int64, device=worker.device)
        self.losses = torch.empty(shape[:2], device=worker.device)
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, step: int, losses: Tensor) -> None:
        # Seeded by the step, so that a resumed run draws what the unbroken one would have.
        self.random.manual_seed(hash((self.seed, step, self.rank)))
        self.draws.random_(generator=self.random)
        if self.graph is not None:
            self.graph.replay()
        else:
            self._backward()
            if self.draws.is_cuda:  # Launching its many tiny kernels takes longer than they run.
                self.graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self.graph, capture_error_mode="thread_local"):
                    self._backward()
        losses += self.losses

    def _backward(self) -> None:
        drawn = zip(self.whole_batches, self.draws, strict=True)
        losses = self.model([Batch(*map(_sample, batch, draws)) for batch, draws in drawn])
        (self.type_weights @ losses).sum().backward()
        self.losses.copy_(losses.detach())


def _sample(pairs: Examples, draws: Tensor) -> Examples:
    if not (available := len(pairs.rows)):
        return pairs
    drawn = pairs.take(draws % available)
    return drawn._replace(weights=drawn.weights * (available / len(draws)))
