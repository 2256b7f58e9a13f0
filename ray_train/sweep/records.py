"""What is known of each trial. It lies beside the trial's models, and a sweep resumes from it."""

import hashlib
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from ray_train.sweep.definition import Point
from vico.io import storage
from vico_eval.task import SplitName

FOLDER, FILE_NAME = "trials", "trial.json"
HALVES = 30  # random halves of each benchmark's items, for intervals; clustering can draw no more


class TrialScore(msgspec.Struct):
    """One metric on one benchmark."""

    split: SplitName
    task: str
    benchmark: str
    metric: str
    joined: bool  # with the text vectors
    value: float  # the mean of `by_seed`
    by_seed: list[float]
    covered: int
    total: int
    lower_is_better: bool = False

    @property
    def key(self) -> tuple[str, bool, str, str, str]:
        return self.split, self.joined, self.task, self.metric, self.benchmark


class ScoredModel(msgspec.Struct):
    folder: str = ""  # within the trial's
    scores: list[TrialScore] = []
    # By task, a row for each score that decides: its value, then its value on each half of the
    # items. They are negated where lower is better.
    deciding: dict[str, list[list[float]]] = {}
    is_comparable: bool = True  # False if a score that decides failed
    errors: list[str] = []
    seconds: float = 0

    @property
    def validation_scores(self) -> NDArray[np.float64] | None:
        """On all the items, then on each half. Each task counts equally."""
        if not (self.deciding and self.is_comparable):
            return None
        return np.mean([np.mean(rows, axis=0) for rows in self.deciding.values()], axis=0)


class Trial(msgspec.Struct):
    name: str
    point: Point
    protocol: str  # A fingerprint of the benchmarks, the number of seeds and whether ASHA ran.
    status: Literal["unfinished", "finished", "stopped", "failed"] = "unfinished"
    rungs: list[float] = []  # validation scores of ASHA's shortened runs
    models: list[ScoredModel] = []  # one for each seed
    errors: list[str] = []
    resources: dict[str, int | str] = {}
    training_s: float = 0
    scoring_s: float = 0

    @property
    def is_done(self) -> bool:
        return self.status in ("finished", "stopped") and not self.errors

    @property
    def validation_scores(self) -> NDArray[np.float64] | None:
        """A row for each seed."""
        rows = [model.validation_scores for model in self.models]
        is_whole = self.status == "finished" and rows and all(row is not None for row in rows)
        return np.array(rows) if is_whole else None

    @property
    def validation_score(self) -> float | None:
        return None if (rows := self.validation_scores) is None else float(rows[:, 0].mean())

    def folder(self, out: str, *names: str) -> str:
        return storage.join(out, FOLDER, self.name, *names)

    def save(self, out: str) -> None:
        storage.write_bytes(self.folder(out, FILE_NAME), msgspec.json.encode(self))


def read_trials(out: str, protocol: str) -> dict[str, Trial]:
    """A damaged record, or one of another protocol, is made again from the trial's models."""
    trials = {}
    for name in storage.list_names(storage.join(out, FOLDER)):
        try:
            content = storage.read_bytes(storage.join(out, FOLDER, name, FILE_NAME))
            trial = msgspec.json.decode(content, type=Trial)
        except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            continue
        if (trial.name, trial.protocol) == (name, protocol):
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
