"""The recipes' update rules, over state that is plain tensors and so easy to checkpoint.

These call torch's fused functions, because its optimiser classes take over a second to import.
"""

import torch
from torch import Tensor
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam

from ray_train.model import LogBilinear
from ray_train.settings import Schedule

WARM_UP_SHARE = 0.07
RELATIVE_RATES = {"vectors": 1.0, "biases": 2.5, "heads": 0.25}
BETAS = 0.9, 0.85  # Gradients shrink fast over few steps, so the usual 0.999 would stall.
PAPER_BETAS = 0.9, 0.999
ANCHOR_PAIRS = 15


class Optimiser:
    def __init__(self, model: LogBilinear, schedule: Schedule) -> None:
        self.schedule = schedule
        self.parameters = {n: p for n, p in model.named_parameters() if p.requires_grad}
        self.state: dict[str, Tensor] = {}
        for name, parameter in self.parameters.items():
            self.state[f"{name}/mean"] = torch.zeros_like(parameter)
            self.state[f"{name}/square"] = torch.zeros_like(parameter)
            self.state[f"{name}/steps"] = parameter.new_zeros(())

    def update(self, step: int) -> None:
        raise NotImplementedError

    def _lists(self, name: str, *parts: str) -> list[list[Tensor]]:
        parameter = self.parameters[name]
        assert parameter.grad is not None
        return [[parameter], [parameter.grad], *([self.state[f"{name}/{part}"]] for part in parts)]

    def _adam(self, name: str, rate: float, betas: tuple[float, float]) -> None:
        values, gradients, means, squares, steps = self._lists(name, "mean", "square", "steps")
        adam(
            values, gradients, means, squares, [], steps, fused=True, amsgrad=False, maximize=False,
            lr=rate, beta1=betas[0], beta2=betas[1], eps=1e-8, weight_decay=0,
        )  # fmt: skip


class AnchoredAdam(Optimiser):
    """Adam with a warm-up and linear decay, on the loss plus each vector's squared distance from
    its start. That distance weighs as much as ANCHOR_PAIRS pairs, so rare words barely move."""

    def __init__(self, model: LogBilinear, schedule: Schedule, pairs: int) -> None:
        super().__init__(model, schedule)
        self.state["anchor"] = model.vectors.detach().clone()
        self.penalty = 2 * ANCHOR_PAIRS / pairs

    @torch.no_grad()
    def update(self, step: int) -> None:
        steps, rate = self.schedule
        rate *= min((step + 1) / (WARM_UP_SHARE * steps), 1) * (1 - step / steps)
        (vectors,), (gradient,) = self._lists("vectors")
        gradient.add_(vectors, alpha=self.penalty).sub_(self.state["anchor"], alpha=self.penalty)
        for name in self.parameters:
            self._adam(name, rate * RELATIVE_RATES[name], BETAS)


class AdamThenAdagrad(Optimiser):
    """The paper's: half of the steps each, at a constant rate."""

    @torch.no_grad()
    def update(self, step: int) -> None:
        switch, rate = self.schedule.steps // 2, self.schedule.learning_rate
        for name in self.parameters:
            if step < switch:
                self._adam(name, rate, PAPER_BETAS)
                continue
            values, gradients, squares, steps = self._lists(name, "square", "steps")
            if step == switch:
                squares[0].zero_()
            adagrad(
                values, gradients, squares, steps, fused=values[0].is_cpu, maximize=False,
                lr=rate, lr_decay=0, eps=1e-10, weight_decay=0,
            )  # fmt: skip
