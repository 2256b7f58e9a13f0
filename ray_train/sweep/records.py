"""What is known of each trial. It lies beside the trial's models, and a sweep resumes from it."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from ray_train.sweep.definition import Point
from vico.io import storage

Split = Literal["validation", "test"]

FOLDER, FILE_NAME = "trials", "trial.json"
HALVES = 30  # as many as the benchmark with the fewest has


class Measure(msgspec.Struct):
    """One score of one model."""

    split: Split
    task: str
    title: str
    metric: str
    value: float
    covered: int
    total: int
    joined: bool = False  # with the text vectors
    # If it counts in the choice: the value with higher better, then that on each half of the items.
    merits: list[float] = []


class Run(msgspec.Struct):
    """One model of a trial. It has no validation score if one of those cells failed."""

    folder: str  # within the trial's
    measures: list[Measure]
    is_comparable: bool = True

    @property
    def merits(self) -> NDArray[np.float64] | None:
        """Each task counts equally, however many benchmarks it has."""
        by_task = defaultdict(list)
        for measure in self.measures:
            if measure.merits:
                by_task[measure.task].append(measure.merits)
        if not (by_task and self.is_comparable):
            return None
        return np.mean([np.mean(merits, axis=0) for merits in by_task.values()], axis=0)


class Trial(msgspec.Struct):
    name: str
    point: Point
    judged_by: str  # A fingerprint of the benchmarks, the number of seeds and whether ASHA ran.
    status: Literal["unfinished", "finished", "stopped", "failed"] = "unfinished"
    rungs: list[float] = []  # validation scores of ASHA's shortened runs
    runs: list[Run] = []  # one for each seed
    errors: list[str] = []
    resources: dict[str, int | str] = {}
    training_s: float = 0
    scoring_s: float = 0

    @property
    def is_done(self) -> bool:
        return self.status in ("finished", "stopped") and not self.errors

    @property
    def validation(self) -> float | None:
        if self.status != "finished" or (merits := merits_by_run(self.runs)) is None:
            return None
        return float(merits[:, 0].mean())

    def folder(self, out: str, *names: str) -> str:
        return storage.join(out, FOLDER, self.name, *names)

    def save(self, out: str) -> None:
        storage.write_bytes(self.folder(out, FILE_NAME), msgspec.json.encode(self))


def merits_by_run(runs: Sequence[Run]) -> NDArray[np.float64] | None:
    merits = [run.merits for run in runs]
    return None if not runs or any(row is None for row in merits) else np.array(merits)


def read_trials(out: str, judged_by: str) -> dict[str, Trial]:
    """A damaged record, or one judged otherwise, is made again from the trial's models."""
    trials = {}
    for name in storage.list_names(storage.join(out, FOLDER)):
        try:
            content = storage.read_bytes(storage.join(out, FOLDER, name, FILE_NAME))
            trial = msgspec.json.decode(content, type=Trial)
        except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            continue
        if (trial.name, trial.judged_by) == (name, judged_by):
            trials[name] = trial
    return trials


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:10]


def label(point: Point) -> str:
    return " ".join(f"{key}={shown(value)}" for key, value in point.items()) or "defaults"


def shown(value: object) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={shown(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(shown, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
