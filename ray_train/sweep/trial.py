"""What one trial does: train a model for each seed as `vico train` would, and score it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from ray_train.plan import Plan, make_plan
from ray_train.settings import TrainSettings
from ray_train.sweep.definition import Definition
from ray_train.sweep.records import ScoredModel, Trial
from ray_train.sweep.scoring import score_model
from ray_train.sweep.scoring.suite import Suite
from vico.errors import VicoError, one_line
from vico.formats.manifest import is_finished, read_manifest
from vico.formats.model_files import ModelManifest
from vico.io import storage
from vico.io.s3.client import UnreachableError
from vico.model import Model
from vico_eval.harness.cells import Runner

# ASHA's rungs, as shares of the steps. Each is a whole, shorter run: halfway through a schedule
# that decays, a score says little about where it will end.
RUNGS = (1 / 9, 1 / 3)


@dataclass(frozen=True)
class Job:
    """What all trials of a sweep share."""

    definition: Definition
    suite: Suite
    out: str


@dataclass(frozen=True)
class TrialRunner:
    job: Job
    train: Callable[[Plan, str], ModelManifest]
    cell_runner: Runner

    def run(self, trial: Trial, at_rung: Callable[[Trial], None]) -> None:
        """Fill in `trial`. `at_rung` does not return if the trial is to stop there."""
        try:
            self._run(trial, at_rung)
        except UnreachableError:  # This host may have been cut off. Tune starts the trial again.
            raise
        except Exception as error:  # The other trials go on.
            trial.errors.append(one_line(error))
            trial.status = "failed"
        else:
            is_comparable = all(model.is_comparable for model in trial.models)
            trial.status = "finished" if is_comparable else "failed"

    def _run(self, trial: Trial, at_rung: Callable[[Trial], None]) -> None:
        definition = self.job.definition
        if not storage.exists(trial.folder(self.job.out)):
            raise VicoError(
                f"This node cannot see {self.job.out}. On a cluster, --out and the counts need "
                "s3:// addresses, or paths that all nodes share."
            )
        settings = definition.settings_at(trial.point)
        for share in RUNGS if definition.asha else ():
            steps = max(1, round(share * settings.schedule.steps))
            short = replace(settings, steps=steps)
            scores = self._scored(
                trial, short, f"steps-{steps}", validation_only=True
            ).validation_scores
            if scores is None:
                break
            trial.rungs.append(float(scores[0]))
            at_rung(trial)
        for seed in range(settings.seed, settings.seed + definition.seeds):
            trial.models.append(self._scored(trial, replace(settings, seed=seed), f"seed-{seed}"))

    def _scored(
        self, trial: Trial, settings: TrainSettings, folder: str, validation_only: bool = False
    ) -> ScoredModel:
        plan = make_plan(self.job.definition.counts, settings)
        uri = trial.folder(self.job.out, folder)
        if not (is_finished(uri) and plan.made(manifest := read_manifest(uri, ModelManifest))):
            started = time.monotonic()
            manifest = self.train(plan, uri)
            trial.training_s += time.monotonic() - started
        scored = score_model(
            Model(manifest),
            self.job.suite,
            trial.folder(self.job.out),
            self.cell_runner,
            validation_only=validation_only,
        )
        trial.errors += scored.errors
        trial.scoring_s += scored.seconds
        scored.folder = folder
        return scored
