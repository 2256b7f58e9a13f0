"""One training run as the user sees it: from a plan to a committed model folder."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import joblib
import torch

from ray_train.cluster.capacity import Layout, lay_out, lay_out_on_cluster
from ray_train.cluster.worker import Worker
from ray_train.data.prepared import Prepared
from ray_train.fitting.checkpoints import Checkpoints
from ray_train.fitting.fit import Fitted, fit
from ray_train.fitting.loop import Progress
from ray_train.fitting.losses import LossReporter, loss_curves
from ray_train.fitting.memory import SMALLER, require_room_for
from ray_train.plan import Plan
from ray_train.settings import Resources
from vico._runtime.devices import usable_gpus
from vico._runtime.progress import progress
from vico._runtime.ray_cluster import (
    Capacity,
    Node,
    cluster_address,
    cluster_capacity,
    ray_session,
    require_lasting,
)
from vico.counts import Counts
from vico.errors import VicoError
from vico.formats.label_files import LabelFiles, fit_in_a_model
from vico.formats.manifest import Attempt
from vico.formats.model_files import (
    IMAGES_ARE_ALIKE,
    MOVED_COSINE,
    ModelArrays,
    ModelManifest,
    ModelStatistics,
    write_arrays,
)
from vico.io.storage import Uri

log = logging.getLogger("vico")

Report = Callable[[Progress], None]
Fitter = Callable[[Plan, Checkpoints, Report], Fitted]


def train(
    plan: Plan,
    out: Uri,
    resources: Resources,
    *,
    overwrite: bool = False,
    verbose: bool = False,
    until: ExitStack | None = None,
) -> ModelManifest:
    require_lasting(out)
    fitter = partial(_fit_on, resources, verbose)
    return train_with(fitter, plan, out, overwrite=overwrite, until=until)


def train_with(
    fitter: Fitter, plan: Plan, out: Uri, *, overwrite: bool, until: ExitStack | None = None
) -> ModelManifest:
    with Attempt(out, ModelManifest, overwrite=overwrite, until=until) as attempt:
        checkpoints = Checkpoints(attempt.uri, plan.identity)
        if (
            until
        ):  # Should a later stage fail, the model is dropped, and these are all that is left.
            until.push(lambda failure, *_: None if failure else checkpoints.remove())
        if checkpoints.of_other_runs():
            log.info(
                f"Not resuming what is in {checkpoints.folder}: its settings or counts differ. "
                "Delete it if you no longer need it."
            )
        labels = LabelFiles.of(plan.counts) if fit_in_a_model(plan.counts) else None
        with progress("Training", plan.settings.schedule.steps) as advance:
            fitted = fitter(plan, checkpoints, LossReporter(plan.settings, attempt.file(), advance))
        write_arrays(attempt, _with_labels(fitted.arrays, Counts(plan.counts)))
        statistics = _statistics(plan, fitted)
        if labels:
            statistics["labels"] = labels.pruned_to(fitted.arrays.words).write(attempt)
        manifest = attempt.commit(plan.stored_settings, plan.inputs, statistics)
    if not until:
        checkpoints.remove()
    if fitted.images_are_alike:
        log.warning(IMAGES_ARE_ALIKE)
    if moved := fitted.warm_start:
        log.info(
            f"Warm start: {moved['new_words']:,} new words. The {moved['known_words']:,} known "
            f"ones have a median cosine of {moved['median_cosine']:.3f} with their earlier "
            f"vectors, and {moved['moved_words']:,} moved to below {MOVED_COSINE}."
        )
    return manifest


class InThisProcess:
    """A one-worker fitter. It keeps the latest counts and their starts for the next plan."""

    def __init__(self, layout: Layout) -> None:
        self.threads = layout.threads
        self.worker = Worker(device=torch.device("cuda" if layout.gpus else "cpu"))
        self.kept: dict[object, Prepared] = {}

    def __call__(self, plan: Plan, checkpoints: Checkpoints, report: Report) -> Fitted:
        callers_threads = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        try:
            if (key := Prepared.key_of(plan)) not in self.kept:
                self.kept.clear()
                self.kept[key] = Prepared(plan, self.worker)
            fitted = fit(plan, self.kept[key], checkpoints, report)
            assert fitted is not None
            return fitted
        except torch.OutOfMemoryError as error:
            raise VicoError(f"The GPU's memory ran out. Try --device cpu. {SMALLER}") from error
        finally:
            torch.set_num_threads(callers_threads)


def local_layout(resources: Resources) -> Layout:
    gpus = usable_gpus(resources.device, needs_triton=True)
    return lay_out(resources, Capacity([Node(joblib.cpu_count(), gpus)], "this machine"))


def _fit_on(
    resources: Resources, verbose: bool, plan: Plan, checkpoints: Checkpoints, report: Report
) -> Fitted:
    address, cpus = cluster_address(resources.ray_address), joblib.cpu_count()
    if not address:
        layout = local_layout(resources)
        if not layout.gpus:
            require_room_for(plan, resources.workers)
        if resources.workers == 1:
            threads = resources.threads or min(cpus, torch.get_num_threads())
            return InThisProcess(layout._replace(threads=threads))(plan, checkpoints, report)
    plan.counts.verify()  # Ray would restart the workers that found the damage.
    with ray_session(address, cpus, verbose):
        from ray_train.cluster.distributed import fit_on_ray

        if address:
            layout = lay_out_on_cluster(resources, cluster_capacity())
        return fit_on_ray(layout, plan, checkpoints, report)


def _with_labels(arrays: ModelArrays, counts: Counts) -> ModelArrays:
    """What the counts know of the words that training kept."""
    uses, senses = counts.roles.sum(axis=1), counts.senses
    if len(arrays.words) < len(uses):
        kept = set(arrays.words)
        uses = uses[[word in kept for word in counts.words]]
        senses = {name: word for name, word in senses.items() if word in kept}
    return arrays._replace(uses=uses, senses=senses)


def _statistics(plan: Plan, fitted: Fitted) -> ModelStatistics:
    counted = plan.counts.statistics
    type_sizes = {
        name: {"words": its["words"], "entries": its["entries"], "sum": its["sum"]}
        for name, its in counted["types"].items()
        if name in plan.settings.types
    }
    statistics: ModelStatistics = {
        "words": len(fitted.arrays.words),
        "types": list(plan.settings.types),
        "pairs_per_worker": fitted.pairs_per_worker,
        "counts": {"uri": plan.counts.uri, "words": counted["words"], "types": type_sizes},
        "losses": loss_curves(fitted.progress, plan.settings),
        "images_are_alike": fitted.images_are_alike,
    }
    if fitted.warm_start:
        statistics["warm_start"] = fitted.warm_start
    return statistics
