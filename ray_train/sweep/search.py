"""Which trial comes next. It depends only on the records so far, so a sweep resumes anywhere."""

from collections.abc import Mapping
from typing import Any

from ray_train.plan import make_plan
from ray_train.sweep.definition import Definition, Point, Range
from ray_train.sweep.records import Trial, digest
from vico._runtime.host import quiet
from vico.errors import VicoError

TRIES_PER_SAMPLER = 10  # If Optuna proposes only known points so often, a random one is drawn.
MOST_TRIES = 300  # before a space counts as used up


class Search:
    def __init__(self, definition: Definition, protocol: str, known: Mapping[str, Trial]) -> None:
        self.definition, self.protocol = definition, protocol
        self.trials: dict[str, Trial] = {}
        self.total = definition.trials
        if definition.search == "optuna":
            points = [one.point for one in known.values() if self._belongs(one)][: self.total]
            self.trials = {one.name: one for one in map(self._at, points)}
        elif definition.search == "random":
            while self._draw():
                pass
        else:
            self.trials = {one.name: one for one in map(self._at, definition.corners())}
            self.total = len(self.trials)
        for name, trial in self.trials.items():
            if name in known and known[name].is_done:
                known[name].point = trial.point
                self.trials[name] = known[name]
        self.waiting = [trial for trial in self.trials.values() if not trial.is_done]

    @property
    def remaining(self) -> int:
        return self.total - sum(trial.status != "unfinished" for trial in self.trials.values())

    def next(self) -> Trial | None:
        return self.waiting.pop(0) if self.waiting else self._draw()

    def _at(self, point: Point) -> Trial:
        try:
            plan = make_plan(self.definition.counts, self.definition.settings_at(point))
            name = digest(plan.stored_settings, plan.inputs)
        except VicoError:  # The trial will fail, and say why.
            name = digest(point, self.definition.fixed)
        return Trial(name, point, self.protocol)

    def _belongs(self, trial: Trial) -> bool:
        space = self.definition.spaces[0]
        return (
            trial.point.keys() == space.keys()
            and all(_holds(space[key], value) for key, value in trial.point.items())
            and self._at(trial.point).name == trial.name
        )

    def _draw(self) -> Trial | None:
        """Add a trial at a point that has none yet."""
        if len(self.trials) >= self.total:
            return None
        for attempt in range(MOST_TRIES):
            is_guided = self.definition.search == "optuna" and attempt < TRIES_PER_SAMPLER
            point = self._sample(len(self.trials) * MOST_TRIES + attempt, is_guided)
            is_new = all(point != other.point for other in self.trials.values())
            if is_new and (trial := self._at(point)).name not in self.trials:
                self.trials[trial.name] = trial
                return trial
        self.total = len(self.trials)
        return None

    def _sample(self, seed: int, is_guided: bool) -> Point:
        import optuna
        from optuna.trial import TrialState

        space = self.definition.spaces[0]
        distributions = {key: _distribution(axis) for key, axis in space.items()}
        sampler = optuna.samplers.TPESampler if is_guided else optuna.samplers.RandomSampler
        with quiet("optuna"):
            study = optuna.create_study(direction="maximize", sampler=sampler(seed=seed))
        for trial in self.trials.values() if is_guided else []:
            if trial.status == "unfinished":
                continue
            parameters = {
                key: axis.index(trial.point[key]) if isinstance(axis, list) else trial.point[key]
                for key, axis in space.items()
            }
            # Optuna ranks a pruned trial last, and so learns to avoid what failed or was stopped.
            state = TrialState.PRUNED if trial.validation_score is None else TrialState.COMPLETE
            study.add_trial(
                optuna.create_trial(
                    state=state,
                    value=trial.validation_score,
                    params=parameters,
                    distributions=distributions,
                )
            )
        drawn = study.ask(distributions).params
        return {
            key: axis[drawn[key]] if isinstance(axis, list) else drawn[key]
            for key, axis in space.items()
        }


def _distribution(axis: list[Any] | Range) -> Any:
    from optuna import distributions

    if isinstance(axis, list):  # by position, since a choice may itself be a list
        return distributions.CategoricalDistribution(range(len(axis)))
    if isinstance(axis.min, int):
        return distributions.IntDistribution(axis.min, int(axis.max), axis.log)
    return distributions.FloatDistribution(axis.min, axis.max, axis.log)


def _holds(axis: list[Any] | Range, value: Any) -> bool:
    if isinstance(axis, list):
        return value in axis
    return isinstance(value, int | float) and axis.min <= value <= axis.max
