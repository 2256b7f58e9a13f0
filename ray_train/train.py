"""One training run as the user sees it: from a plan to a committed model folder."""

import logging
from collections.abc import Callable
from typing import Any

import joblib
import torch

from ray_train.capacity import cluster_bundle, worker_bundle
from ray_train.checkpoints import Checkpoints
from ray_train.fit import Fitted, fit
from ray_train.loop import Progress
from ray_train.losses import LossReporter, loss_curves
from ray_train.plan import Plan
from ray_train.prepared import Prepared
from ray_train.settings import Resources
from ray_train.worker import Worker
from vico.manifest import Attempt, Manifest
from vico.model_format import write_arrays
from vico.progress import progress
from vico.ray_cluster import cluster_address, ray_session
from vico.storage import Uri

log = logging.getLogger("vico")


def train(
    plan: Plan, out: Uri, resources: Resources, *, overwrite: bool = False, verbose: bool = False
) -> Manifest:
    with Attempt(out, "model", overwrite=overwrite) as attempt:
        checkpoints = Checkpoints(attempt.uri, [plan.stored_settings, plan.inputs])
        if checkpoints.of_other_runs():
            log.info(
                f"Not resuming what is in {checkpoints.folder}: its settings or counts differ."
            )
        with progress("Training", plan.settings.schedule.steps) as advance:
            report = LossReporter(plan.settings, attempt.uri, advance)
            fitted = _fit_on(resources, plan, checkpoints, report, verbose)
        write_arrays(attempt, fitted.arrays)
        manifest = attempt.commit(plan.stored_settings, plan.inputs, _statistics(plan, fitted))
    checkpoints.remove()
    return manifest


def _fit_on(
    resources: Resources,
    plan: Plan,
    checkpoints: Checkpoints,
    report: Callable[[Progress], None],
    verbose: bool,
) -> Fitted:
    address, cpus = cluster_address(resources.ray_address), joblib.cpu_count()
    if not address:
        gpus = 0 if resources.device == "cpu" else torch.cuda.device_count()
        bundle = worker_bundle(resources, [cpus], gpus, "this machine")
        if resources.workers == 1:
            torch.set_num_threads(resources.threads or min(cpus, torch.get_num_threads()))
            worker = Worker(device=torch.device("cuda" if bundle["GPU"] else "cpu"))
            return fit(plan, Prepared(plan, worker), checkpoints, report)
    with ray_session(address, cpus, verbose):
        from ray_train.distributed import fit_on_ray

        bundle = cluster_bundle(resources) if address else bundle
        return fit_on_ray(plan, resources.workers, bundle, checkpoints, report)


def _statistics(plan: Plan, fitted: Fitted) -> dict[str, Any]:
    counted = plan.counts.statistics
    type_sizes = {
        name: {key: counted["types"][name][key] for key in ("words", "entries", "sum")}
        for name in plan.settings.types
    }
    return {
        "words": len(fitted.arrays.words),
        "types": list(plan.settings.types),
        "pairs_per_worker": fitted.pairs_per_worker,
        "counts": {"uri": plan.counts.uri, "words": counted["words"], "types": type_sizes},
        "losses": loss_curves(fitted.progress, plan.settings),
    }
