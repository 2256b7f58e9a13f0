"""One call for each stage: count, train, evaluate and sweep."""

import logging
import time
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from ray_train.plan import Plan, make_plan
from ray_train.settings import Resources, TrainSettings
from ray_train.sweep.settings import SweepSettings
from spark_jobs.settings import CountSettings
from vico._runtime.garbage import large_import
from vico.counts import Counts
from vico.formats.manifest import read_manifest, restarted_if_replaced
from vico.formats.model_files import ModelManifest
from vico.io import outputs, storage
from vico.model import Model
from vico.pipeline.arguments import (
    CountArguments,
    EvaluateArguments,
    FitArguments,
    SweepArguments,
    TrainArguments,
    taking,
)
from vico.pipeline.folders import OutputFolder
from vico_eval.registry import EvalSettings
from vico_eval.settings import BenchmarkSettings

if TYPE_CHECKING:
    from ray_train.sweep.leaderboard.report import Leaderboard
    from vico_eval.results import Results

log = logging.getLogger("vico")


@taking(CountArguments)
def count(given: CountArguments) -> Counts:
    """Count which labels are seen together. The keywords are the flags of `vico count`.

    `annotations` is a path, a pandas, Polars, Arrow, Hugging Face or Spark table, a list of those,
    or an iterable with each image's labels or record.
    """
    from spark_jobs import job

    folder, sources = OutputFolder(given.out), given.part(CountSettings)
    manifest = job.count(sources, folder.uri, overwrite=given.overwrite, verbose=given.verbose)
    return folder.kept_for(Counts(manifest))


@taking(TrainArguments)
@restarted_if_replaced
def train(given: TrainArguments) -> Model:
    """Fit word vectors to counts. The keywords are the flags of `vico train`."""
    counts, folder = given.counts, OutputFolder(given.out)
    uri = counts.manifest.require_current() if isinstance(counts, Counts) else counts
    plan = make_plan(uri, given.part(TrainSettings))
    outputs.require_apart([folder.uri], [plan.settings.warm_start])
    outputs.require_writable(folder.uri)
    model = folder.kept_for(Model(trained(plan, folder.uri, given)))
    if isinstance(counts, Counts):
        model.counts = counts
    return model


@taking(EvaluateArguments)
@restarted_if_replaced
def evaluate(given: EvaluateArguments) -> "Results":
    """Score and compare vectors. The keywords are the flags of `vico eval`.

    `vectors` is an object or an address, a list of them, or a dict of them by name.
    """
    from vico_eval import evaluation

    text = given.with_text if isinstance(given.with_text, str) else None
    return evaluation.evaluate(
        given.vectors,
        given.out,
        replace(given, with_text=text).part(EvalSettings),
        with_text=given.with_text,
        overwrite=given.overwrite,
        ray_address=given.ray_address,
        verbose=given.verbose,
    )


@taking(SweepArguments)
def sweep(given: SweepArguments) -> "Leaderboard":
    """Train and score many settings. The keywords are the flags of `vico sweep`.

    `definition` is a sweep file, or its content as a dict.
    """
    from ray_train.sweep import run
    from ray_train.sweep.leaderboard.report import Leaderboard

    folder = OutputFolder(given.out)
    groups = given.part(SweepSettings), given.part(Resources), given.part(BenchmarkSettings)
    standings = run.sweep(
        given.definition, folder.uri, *groups, overwrite=given.overwrite, verbose=given.verbose
    )
    best = Model(read_manifest(storage.join(folder.uri, run.BEST), ModelManifest))
    return Leaderboard(standings, folder.kept_for(best))


def trained(
    plan: Plan, out: str, given: TrainArguments | FitArguments, until: ExitStack | None = None
) -> ModelManifest:
    started = time.monotonic()
    with large_import():
        from ray_train.train import train

    resources = given.part(Resources)
    made = train(
        plan, out, resources, overwrite=given.overwrite, verbose=given.verbose, until=until
    )
    words, seconds = made.statistics["words"], time.monotonic() - started
    log.info(f"Trained {words:,} vectors of length {plan.settings.dim} in {seconds:.0f} s: {out}")
    return made
