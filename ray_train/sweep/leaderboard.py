"""Ranking the trials. `leaderboard.json` is the list of these records, best first."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

import msgspec
import numpy as np

from ray_train.plan import make_plan
from ray_train.settings import TrainSettings
from ray_train.sweep.definition import Definition, Point
from ray_train.sweep.records import HALVES, Measure, Run, Split, Trial, merits_by_run
from vico._runtime.settings import flag_of
from vico.errors import VicoError
from vico_eval.harness.intervals import margin


class MeanScore(msgspec.Struct):
    split: Split
    task: str
    benchmark: str
    metric: str
    joined: bool
    value: float  # the mean over seeds
    by_seed: list[float]
    covered: int
    total: int


class Record(msgspec.Struct):
    rank: int | None
    trial: str
    status: str
    swept: Point
    validation: float | None
    behind: float | None  # the winner's validation score less this one
    margin: float | None  # half the width of that difference's paired interval
    scores: list[MeanScore]
    rungs: list[float]
    errors: list[str]
    settings: dict[str, Any] | None
    models: list[str]
    command: str | None
    training_s: float
    scoring_s: float


def rank(trials: Iterable[Trial], definition: Definition, out: str) -> list[Record]:
    ordered = sorted(trials, key=_standing, reverse=True)
    best = merits_by_run(ordered[0].runs)
    records = []
    for place, trial in enumerate(ordered, 1):
        behind = within = None
        if trial.validation is not None:
            gaps = best - merits_by_run(trial.runs)  # type: ignore[operator]
            behind = float(gaps[:, 0].mean())
            width = margin(gaps[:, 0], gaps[:, 1:].mean(axis=0), HALVES)
            within = round(width or 0, 9) or None  # Too few items leave only rounding error.
        settings = definition.settings_at(trial.point)
        records.append(
            Record(
                None if trial.validation is None else place,
                trial.name,
                trial.status,
                trial.point,
                trial.validation,
                behind,
                within,
                mean_scores(trial.runs),
                trial.rungs,
                trial.errors,
                _spelt_out(definition.counts, settings),
                [trial.folder(out, run.folder) for run in trial.runs],
                _command(definition.counts, settings, trial) if trial.runs else None,
                round(trial.training_s, 2),
                round(trial.scoring_s, 2),
            )
        )
    return records


def mean_scores(runs: Sequence[Run]) -> list[MeanScore]:
    groups: dict[tuple[Any, ...], list[Measure]] = defaultdict(list)
    for one in (measure for run in runs for measure in run.measures):
        groups[one.split, one.task, one.title, one.metric, one.joined].append(one)
    scores = []
    for (split, task, title, metric, joined), group in groups.items():
        values = [measure.value for measure in group]
        mean, covered, total = float(np.mean(values)), group[0].covered, group[0].total
        scores.append(MeanScore(split, task, title, metric, joined, mean, values, covered, total))
    return scores


def _standing(trial: Trial) -> tuple[int, list[float]]:
    if trial.validation is not None:
        return 2, [trial.validation]
    return int(trial.status != "failed"), [len(trial.rungs), *trial.rungs[-1:]]


def _spelt_out(counts: str, settings: TrainSettings) -> dict[str, Any] | None:
    try:
        return make_plan(counts, settings).stored_settings
    except VicoError:
        return None


def _command(counts: str, settings: TrainSettings, trial: Trial) -> str:
    """It makes the first seed's model again. The number of threads affects the last bits."""
    given = {
        declared.name: getattr(settings, declared.name)
        for declared in fields(settings)
        if getattr(settings, declared.name) != declared.default
    }
    words = ["vico", "train", counts, "--out", "MODEL"]
    for name, value in (given | trial.resources).items():
        if isinstance(value, dict):
            value = tuple(f"{type_name}={number}" for type_name, number in value.items())
        for item in value if isinstance(value, tuple) else [value]:
            words += [flag_of(name)] if item is True else [flag_of(name), str(item)]
    return shlex.join(words)
