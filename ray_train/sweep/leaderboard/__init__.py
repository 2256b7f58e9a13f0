"""Ranking the trials. `leaderboard.json` is the list of their standings, best first."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import msgspec
import numpy as np

from ray_train.plan import make_plan
from ray_train.settings import TrainSettings
from ray_train.sweep.definition import Definition, Point
from ray_train.sweep.records import HALVES, Trial, TrialScore
from vico._runtime.settings import flag_of
from vico.errors import VicoError
from vico_eval.harness.intervals import margin


class Standing(msgspec.Struct):
    rank: int | None
    trial: str
    status: str
    swept: Point
    validation: float | None
    behind: float | None  # the winner's validation score less this one
    margin: float | None  # half the width of that difference's paired interval
    scores: list[TrialScore]
    rungs: list[float]
    errors: list[str]
    settings: dict[str, Any] | None
    models: list[str]
    command: str | None
    training_s: float
    scoring_s: float

    @property
    def is_tied(self) -> bool:
        """Whether it is the winner, or so near that the sweep cannot tell the two apart."""
        return self.behind is not None and self.behind <= (self.margin or 0)


def rank(trials: Iterable[Trial], definition: Definition, out: str) -> list[Standing]:
    ordered = sorted(trials, key=_order, reverse=True)
    best = ordered[0].validation_scores
    standings = []
    for place, trial in enumerate(ordered, 1):
        behind = within = None
        if best is not None and (own := trial.validation_scores) is not None:
            gaps = best - own
            behind = float(gaps[:, 0].mean())
            width = margin(gaps[:, 0], gaps[:, 1:].mean(axis=0), HALVES)
            within = round(width or 0, 9) or None  # Too few items leave only rounding error.
        settings = definition.settings_at(trial.point)
        standings.append(
            Standing(
                None if trial.validation_score is None else place,
                trial.name,
                trial.status,
                trial.point,
                trial.validation_score,
                behind,
                within,
                _mean_scores(trial),
                trial.rungs,
                trial.errors,
                _spelt_out(definition.counts, settings),
                [trial.folder(out, model.folder) for model in trial.models],
                _command(definition.counts, settings, trial) if trial.models else None,
                round(trial.training_s, 2),
                round(trial.scoring_s, 2),
            )
        )
    return standings


def _mean_scores(trial: Trial) -> list[TrialScore]:
    groups = defaultdict(list)
    for score in (score for model in trial.models for score in model.scores):
        groups[score.key].append(score)
    by_seed = [(group[0], [score.value for score in group]) for group in groups.values()]
    return [
        msgspec.structs.replace(first, value=float(np.mean(values)), by_seed=values)
        for first, values in by_seed
    ]


def _order(trial: Trial) -> tuple[int, list[float]]:
    """Finished trials first, then those that ASHA stopped, the latest first, then failed ones."""
    if trial.validation_score is not None:
        return 2, [trial.validation_score]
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
