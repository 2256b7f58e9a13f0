"""The paper's gradient: autograd through the plain model on a small random batch."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ray_train.model import Batch, LogBilinear, Pairs
from ray_train.worker import Worker

PAIRS_PER_STEP = 1000  # of each kind and type, over all workers


@dataclass(frozen=True)
class SmallSteps:
    model: LogBilinear
    whole_batches: list[Batch]
    type_weights: list[float]
    seed: int
    worker: Worker

    def __call__(self, step: int, losses: Tensor) -> None:
        # Seeded by the step, so that a resumed run draws what the unbroken one would have.
        random = torch.Generator(self.worker.device)
        random.manual_seed(hash((self.seed, step, self.worker.rank)))
        batch_losses = self.model(
            [Batch(*(self._draw(pairs, random) for pairs in batch)) for batch in self.whole_batches]
        )
        torch.stack(
            [weight * loss for weight, loss in zip(self.type_weights, batch_losses, strict=True)]
        ).sum().backward()
        losses += batch_losses.detach()

    def _draw(self, pairs: Pairs, random: torch.Generator) -> Pairs:
        available, draws = len(pairs.rows), math.ceil(PAIRS_PER_STEP / self.worker.count)
        if not available:
            return pairs
        drawn = pairs.take(
            torch.randint(available, (draws,), generator=random, device=random.device)
        )
        return drawn._replace(weights=drawn.weights * (available / draws))
