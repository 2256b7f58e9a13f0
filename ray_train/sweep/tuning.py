"""Running the trials under Ray Tune. Import it inside a Ray session.

Tune's own saved state is not used: it is pickled, and would resume a changed sweep silently.
"""

import functools
import gc
import tempfile
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import msgspec
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from ray_train.cluster.capacity import Layout
from ray_train.sweep.records import Trial
from ray_train.sweep.search import Search
from ray_train.sweep.trial import RUNGS, Job, TrialRunner
from vico._runtime.host import environment
from vico._runtime.ray_cluster import NodeWatch
from vico_eval.harness.fan_out import AsRayTasks

MOST_CRASHES = 2
DRIVER_MEMORY_BYTES = 2**20
TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # It would turn Ctrl-C into a successful exit.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
    "RAY_AIR_NEW_OUTPUT": "0",
}
# ASHA's clock: Tune's own, training_iteration, restarts when a trial does.
BUDGETS = [round(share / RUNGS[0]) for share in (*RUNGS, 1)]


def run_trials(job: Job, search: Search, layout: Layout, on_end: Callable[[Trial], None]) -> None:
    # A trial of several workers only drives Ray Train. If it held a CPU, they might never get one.
    reserved = layout.bundle if layout.workers == 1 else {"memory": DRIVER_MEMORY_BYTES}
    trainable = tune.with_resources(
        tune.with_parameters(_trial, job=job, layout=layout),
        tune.PlacementGroupFactory([dict(reserved)]),
    )
    variables = TUNE_ENVIRONMENT | {"TUNE_MAX_PENDING_TRIALS_PG": str(layout.runs)}
    with tempfile.TemporaryDirectory() as scratch, environment(variables):
        tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=_FromSearch(search, job.out, layout, on_end),
                scheduler=_asha(search) if job.definition.asha else None,
                num_samples=search.remaining,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_WatchingNodes(layout)],
                failure_config=tune.FailureConfig(max_failures=MOST_CRASHES),
            ),
        ).fit()


def _trial(config: dict[str, bytes], job: Job, layout: Layout) -> None:
    trial = msgspec.json.decode(config["trial"], type=Trial)
    cells = AsRayTasks(lent_cpus=layout.threads if layout.workers == 1 else 0)
    TrialRunner(job, _trainer(layout), cells).run(
        trial, lambda trial: tune.report(_at_rung(trial, len(trial.rungs) - 1))
    )
    tune.report({"trial": msgspec.json.encode(trial), "done": True})


@functools.cache
def _trainer(layout: Layout) -> Any:
    """One for each process, which Tune reuses, so that counts and starts outlive a trial."""
    from ray_train.train import InThisProcess, train_with

    gc.freeze()  # In Tune's process, not the caller's. Collections would walk all that is imported.
    if layout.workers == 1:
        return functools.partial(train_with, InThisProcess(layout), overwrite=True)
    from ray_train.cluster.distributed import fit_on_ray

    return functools.partial(train_with, functools.partial(fit_on_ray, layout), overwrite=True)


def _at_rung(trial: Trial, rung: int) -> dict[str, Any]:
    return {
        "trial": msgspec.json.encode(trial),
        "budget": BUDGETS[rung],
        "score": trial.rungs[rung],
    }


def _asha(search: Search) -> ASHAScheduler:
    scheduler: Any = ASHAScheduler(
        "budget", "score", "max", max_t=BUDGETS[-1], grace_period=1, reduction_factor=BUDGETS[1]
    )
    for trial in search.trials.values():  # Those of an earlier attempt still set the bar.
        stand_in = SimpleNamespace(trial_id=trial.name)
        scheduler.on_trial_add(None, stand_in)
        for rung in range(len(trial.rungs)):
            scheduler.on_trial_result(None, stand_in, _at_rung(trial, rung))
    return scheduler


class _WatchingNodes(tune.Callback):
    def __init__(self, layout: Layout) -> None:
        self.watch = NodeWatch(layout.bundle, layout.workers)

    def on_step_begin(self, iteration: int, trials: Any, **_: Any) -> None:
        self.watch.check()


class _FromSearch(Searcher):
    """Hands Tune the search's trials, and records how each one ended."""

    def __init__(
        self, search: Search, out: str, layout: Layout, on_end: Callable[[Trial], None]
    ) -> None:
        super().__init__(metric="score", mode="max")
        self.search, self.out, self.layout, self.on_end = search, out, layout, on_end
        self.running: dict[str, Trial] = {}

    def suggest(self, trial_id: str) -> Any:
        if len(self.running) >= self.layout.runs:
            return None
        if (trial := self.search.next()) is None:
            return Searcher.FINISHED
        device = "cuda" if self.layout.gpus else "cpu"
        trial.resources = {"workers": self.layout.workers, "threads": self.layout.threads}
        trial.resources["device"] = device
        trial.save(self.out)
        self.running[trial_id] = trial
        return {"trial": msgspec.json.encode(trial)}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        trial = self.running.pop(trial_id)
        if error:
            trial.status = "failed"
            trial.errors = [
                f"Its process died, or could not reach the bucket, {MOST_CRASHES + 1} times. "
                "If memory ran out, lower --at-once."
            ]
        else:
            trial = msgspec.json.decode(result["trial"], type=Trial)
            if trial.status == "unfinished":
                trial.status = "stopped"
        trial.save(self.out)
        self.search.trials[trial.name] = trial
        self.on_end(trial)

    def get_state(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        pass
