"""Showing a run's losses: in the terminal, in the manifest and to TensorBoard."""

import io
import logging
import time
from collections.abc import Callable

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from ray_train.fitting.loop import Progress
from ray_train.settings import TrainSettings
from vico.formats.model_files import LossCurves
from vico.io import storage

log = logging.getLogger("vico")

LOSS_NAMES = "error", "hinge"
TERMINAL_LINES = 5
TENSORBOARD_INTERVAL_S = 10.0


def loss_curves(progress: Progress, settings: TrainSettings) -> LossCurves:
    types = {
        name: {loss: [at[t][k] for at in progress.losses] for k, loss in enumerate(LOSS_NAMES)}
        for t, name in enumerate(settings.types)
    }
    return {"steps": progress.steps, "types": types}


class LossReporter:
    def __init__(self, settings: TrainSettings, out: str, advance: Callable[[float], None]) -> None:
        self.settings, self.advance = settings, advance
        self.events_uri = storage.join(out, "tensorboard", "events.out.tfevents.vico")
        self.last_step: int | None = None
        self.times: list[float] = []
        self.written_at = time.time()

    def __call__(self, progress: Progress) -> None:
        step, total = progress.steps[-1] if progress.steps else 0, self.settings.schedule.steps
        self.advance(step)
        self.times += [time.time()] * (len(progress.steps) - len(self.times))
        if self.last_step is None:
            if step:
                log.info(f"Resuming from the checkpoint at step {step} of {total}.")
            self._show("error, hinge", list(self.settings.types))
        elif step <= self.last_step:
            log.info(f"A worker was lost and replaced. Resuming at step {step}.")
        elif step * TERMINAL_LINES // total > self.last_step * TERMINAL_LINES // total:
            cells = [f"{error:.3f} {hinge:.3f}" for error, hinge in progress.losses[-1]]
            self._show(f"step {step}", cells)
        self.last_step = step
        if step == total or time.time() > self.written_at + TENSORBOARD_INTERVAL_S:
            self._write_events(progress)

    def _show(self, label: str, cells: list[str]) -> None:
        widths = [max(len(name), 11) for name in self.settings.types]
        log.info("  ".join([label.ljust(12), *map(str.rjust, cells, widths)]))

    def _write_events(self, progress: Progress) -> None:
        # The whole file each time, since object storage cannot append.
        content = io.BytesIO()
        writer = RecordWriter(content)
        writer.write(Event(file_version="brain.Event:2").SerializeToString())
        for step, record, at in zip(progress.steps, progress.losses, self.times, strict=False):
            event = Event(step=step, wall_time=at)
            for name, losses in zip(self.settings.types, record, strict=True):
                for kind, loss in zip(LOSS_NAMES, losses, strict=True):
                    event.summary.value.add(tag=f"{kind}/{name}", simple_value=loss)
            writer.write(event.SerializeToString())
        storage.write_bytes(self.events_uri, content.getvalue())
        self.written_at = time.time()
