"""The training loop: the same for both recipes, both devices and any number of workers."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from ray_train.cluster.worker import Worker
from ray_train.fitting.checkpoints import Checkpoints, State
from ray_train.model import LogBilinear
from ray_train.settings import Schedule
from vico.errors import VicoError

MOST_LOSS_RECORDS = 100
FEWEST_STEPS_PER_RECORD = 10
DIVERGED = 10  # times the first loss


class Progress(NamedTuple):
    """The steps after which losses were recorded so far, and (error, hinge) per type at each."""

    steps: list[int]
    losses: list[list[list[float]]]


class Steps(Protocol):
    """What a recipe supplies."""

    state: dict[str, Tensor]  # all that a checkpoint needs beside the model

    def __call__(self, step: int, losses: Tensor) -> None:
        """Update the model, and add this worker's part of the loss to `losses`."""

    def resume(self) -> None:
        """Called after a checkpoint has filled in `state`."""


class Loop:
    def __init__(self, model: LogBilinear, step: Steps, schedule: Schedule, worker: Worker) -> None:
        self.model, self.step, self.schedule, self.worker = model, step, schedule, worker
        interval = max(FEWEST_STEPS_PER_RECORD, math.ceil(schedule.steps / MOST_LOSS_RECORDS))
        self.record_steps = [*range(interval, schedule.steps, interval), schedule.steps]
        self.losses = worker.zeros(len(self.record_steps), len(model.widths), 2)
        self.records = torch.zeros((), dtype=torch.int64)
        self.first_loss = model.vectors.new_zeros(())
        tensors = model.state_dict() | step.state
        shared = {name: tensors.pop(name) for name in list(tensors) if name.startswith("heads")}
        shared |= {"losses": self.losses, "records": self.records, "first": self.first_loss}
        self.state = State(per_word=tensors, shared=shared)

    @property
    def progress(self) -> Progress:
        done = int(self.records)
        return Progress(self.record_steps[:done], self.losses[:done].tolist())

    def run(self, checkpoints: Checkpoints | None, report: Callable[[Progress], None]) -> None:
        """`report` hears first where the run starts or resumes, and then each record of losses."""
        if checkpoints and checkpoints.restore(self.state, self.worker):
            self.step.resume()
        report(self.progress)
        for record in range(int(self.records), len(self.record_steps)):
            steps = range(self.record_steps[record - 1] if record else 0, self.record_steps[record])
            for step in steps:
                self.step(step, self.losses[record])
                if step == 0:
                    self.worker.all_reduce(self.first_loss.add_(self.losses[0].sum()))
            self.worker.all_reduce(self.losses[record]).div_(len(steps))
            is_last = steps.stop == self.record_steps[-1]
            saves = not is_last and checkpoints is not None and checkpoints.is_due(self.worker)
            self._require_sound(record, is_last, is_kept=is_last or saves)
            self.records += 1
            report(self.progress)
            if checkpoints and saves:
                checkpoints.save(self.state, self.worker)

    def _require_sound(self, record: int, is_last: bool, is_kept: bool) -> None:
        loss = float(self.losses[record].sum())
        size = self.first_loss.new_zeros(())
        if is_kept:  # Check the parameters too, since no loss has seen the latest update.
            for values in self.model.parameters():
                size += values.detach().norm()
            self.worker.all_reduce(size)
        if not math.isfinite(loss + float(size)):
            fault = f"stopped being finite by step {self.record_steps[record]}"
        elif is_last and loss > DIVERGED * (float(self.first_loss) + 1):
            fault = f"grew from {float(self.first_loss):.3g} to {loss:.3g}"
        else:
            return
        raise VicoError(
            f"The loss {fault}, so no model was written. "
            f"Try a --learning-rate below {self.schedule.learning_rate}."
        )
