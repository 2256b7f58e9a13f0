"""The recipes' update rules, over state that is plain tensors and so easy to checkpoint.

These are torch's fused functions; its optimiser classes take over a second to import.
"""

import torch
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam

from ray_train.model import LogBilinear
from ray_train.settings import TrainSettings

WARM_UP_SHARE = 0.06
RELATIVE_RATES = {"vectors": 1.0, "biases": 1.0, "heads": 0.5}
BETAS = 0.9, 0.95


class Optimiser:
    def __init__(self, model: LogBilinear, settings: TrainSettings) -> None:
        self.settings = settings
        self.parameters = {n: p for n, p in model.named_parameters() if p.requires_grad}
        self.state = {}
        for name, parameter in self.parameters.items():
            self.state[f"{name}/mean"] = torch.zeros_like(parameter)
            self.state[f"{name}/square"] = torch.zeros_like(parameter)
            self.state[f"{name}/steps"] = parameter.new_zeros(())

    @torch.no_grad()
    def update(self, step: int) -> None:
        steps, rate = self.settings.schedule
        for name in self.parameters:
            if self.settings.recipe == "default":
                ramp = min((step + 1) / (WARM_UP_SHARE * steps), 1) * (1 - step / steps)
                self._adam(name, rate * ramp * RELATIVE_RATES[name], BETAS)
            elif step < steps // 2:
                self._adam(name, rate, (0.9, 0.999))
            else:
                self._adagrad(name, rate, is_first=step == steps // 2)

    def _lists(self, name: str, *parts: str) -> list[list[torch.Tensor]]:
        parameter = self.parameters[name]
        assert parameter.grad is not None
        return [[parameter], [parameter.grad], *([self.state[f"{name}/{part}"]] for part in parts)]

    def _adam(self, name: str, rate: float, betas: tuple[float, float]) -> None:
        values, gradients, means, squares, steps = self._lists(name, "mean", "square", "steps")
        adam(
            values, gradients, means, squares, [], steps, fused=True, amsgrad=False, maximize=False,
            lr=rate, beta1=betas[0], beta2=betas[1], eps=EPS, weight_decay=0,
        )  # fmt: skip

    def _adagrad(self, name: str, rate: float, is_first: bool) -> None:
        values, gradients, squares, steps = self._lists(name, "square", "steps")
        if is_first:
            squares[0].zero_()
        adagrad(
            values, gradients, squares, steps, fused=values[0].is_cpu, maximize=False,
            lr=rate, lr_decay=0, eps=1e-10, weight_decay=0,
        )  # fmt: skip


EPS = 1e-8
