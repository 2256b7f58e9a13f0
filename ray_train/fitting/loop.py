"""The training loop: the same for both recipes, both devices and any number of workers."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ray_train.cluster.worker import Worker
from ray_train.fitting.checkpoints import Checkpoints
from ray_train.fitting.optimiser import Optimiser
from ray_train.model import LogBilinear
from vico.errors import VicoError

MOST_LOSS_RECORDS = 100
FEWEST_STEPS_PER_RECORD = 10
DIVERGED = 10  # times the first loss

AddGradient = Callable[[int, Tensor], None]


class Progress(NamedTuple):
    """The steps after which losses were recorded so far, and (error, hinge) per type at each."""

    steps: list[int]
    losses: list[list[list[float]]]


class Loop:
    def __init__(
        self, model: LogBilinear, add_gradient: AddGradient, optimiser: Optimiser, worker: Worker
    ) -> None:
        self.add_gradient, self.optimiser, self.worker = add_gradient, optimiser, worker
        # Views of one buffer, so that a step needs one all-reduce.
        trained = self.optimiser.parameters.values()
        self.gradient = model.vectors.new_zeros(sum(p.numel() for p in trained))
        for parameter, part in zip(
            trained, self.gradient.split([p.numel() for p in trained]), strict=True
        ):
            parameter.grad = part.view_as(parameter)

        steps = optimiser.schedule.steps
        interval = max(FEWEST_STEPS_PER_RECORD, math.ceil(steps / MOST_LOSS_RECORDS))
        self.record_steps = [*range(interval, steps, interval), steps]
        self.losses = model.vectors.new_zeros(len(self.record_steps), len(model.widths), 2)
        self.records = torch.zeros((), dtype=torch.int64)
        self.state = model.state_dict() | self.optimiser.state
        self.first_loss = model.vectors.new_zeros(())
        self.state |= {"losses": self.losses, "records": self.records, "first": self.first_loss}

    @property
    def progress(self) -> Progress:
        done = int(self.records)
        return Progress(self.record_steps[:done], self.losses[:done].tolist())

    def step(self, step: int, losses: Tensor) -> None:
        self.gradient.zero_()
        self.add_gradient(step, losses)
        self.worker.all_reduce(self.gradient)
        self.optimiser.update(step)

    def run(self, checkpoints: Checkpoints | None, report: Callable[[Progress], None]) -> None:
        for record in range(int(self.records), len(self.record_steps)):
            steps = range(self.record_steps[record - 1] if record else 0, self.record_steps[record])
            for step in steps:
                self.step(step, self.losses[record])
                if step == 0:
                    self.worker.all_reduce(self.first_loss.add_(self.losses[0].sum()))
            self.worker.all_reduce(self.losses[record]).div_(len(steps))
            is_last = steps.stop == self.record_steps[-1]
            self._require_sound(record, is_last)
            self.records += 1
            report(self.progress)
            if checkpoints and self.worker.rank == 0 and not is_last and checkpoints.is_due():
                checkpoints.save(self.state)

    def _require_sound(self, record: int, is_last: bool) -> None:
        loss = float(self.losses[record].sum())
        # Check the parameters too, since no loss has seen the latest update.
        size = sum(float(values.detach().norm()) for values in self.optimiser.parameters.values())
        if not math.isfinite(loss + size):
            fault = f"stopped being finite by step {self.record_steps[record]}"
        elif is_last and loss > DIVERGED * (float(self.first_loss) + 1):
            fault = f"grew from {float(self.first_loss):.3g} to {loss:.3g}"
        else:
            return
        raise VicoError(
            f"The loss {fault}, so no model was written. "
            f"Try a --learning-rate below {self.optimiser.schedule.learning_rate}."
        )
