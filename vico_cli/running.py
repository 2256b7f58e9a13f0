"""`vico run`: counting, training and scoring in one go."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from ray_train.settings import Resources, TrainSettings
from spark_jobs.settings import CountSettings
from vico.errors import VicoError
from vico.lexicon.words import shown
from vico_cli.flags import Overwrite, Verbose, settings_as_flags
from vico_cli.training import train_and_report
from vico_eval.settings import BenchmarkSettings

if TYPE_CHECKING:
    from vico.formats.manifest import M

app = typer.Typer()
log = logging.getLogger("vico")

AFTER_THE_SAMPLE = """
That was the built-in sample: its scores show that ViCo works, and nothing more. For real data:
  vico run --paper --out out/paper                 Visual Genome and ImageNet, downloaded
  vico run --annotations labels.csv --out out/own  your own labels"""


@app.command()
@settings_as_flags
def run(
    sources: CountSettings,
    training: TrainSettings,
    resources: Resources,
    benchmarks: BenchmarkSettings,
    out: Annotated[
        str, typer.Option(metavar="DIR", help="Folder for counts, model and report.")
    ] = "out/run",
    paper: Annotated[
        bool, typer.Option("--paper", help="Download the paper's data and run on it.")
    ] = False,
    overwrite: Overwrite = False,
    verbose: Verbose = False,
) -> None:
    """Count, train and score. With no sources, on a small built-in sample."""
    from ray_train.plan import make_plan
    from spark_jobs.inputs import is_current, with_the_papers_data
    from spark_jobs.job import count
    from spark_jobs.summary import summary
    from vico.data import downloads
    from vico.data.sample import write_sample
    from vico.formats.counts_files import CountsManifest
    from vico.formats.model_files import ModelManifest
    from vico.io import storage

    is_sample = not (paper or sources.has_sources)
    if is_sample:
        if sources != CountSettings():
            raise VicoError("Name what to count: --annotations, --visual-genome or --imagenet.")
        log.info("No sources given, so this runs on the built-in sample of made-up images.")
        sample = write_sample(storage.join(out, "sample"))
        sources = CountSettings(annotations=(sample.annotations,), taxonomy=sample.taxonomy)
        benchmarks = replace(benchmarks, labels=benchmarks.labels or sample.labels)
    _check_early(training, resources, benchmarks, out, overwrite)
    if paper:
        if not (benchmarks.data or benchmarks.labels):
            downloads.fetch("vico-categories")
        sources = with_the_papers_data(sources)

    counts, model = storage.join(out, "counts"), storage.join(out, "model")
    if _must_make(counts, CountsManifest, lambda found: is_current(found, sources), overwrite):
        log.info(summary(count(sources, counts, overwrite=overwrite, verbose=verbose)))
    plan = make_plan(counts, training)
    if _must_make(model, ModelManifest, plan.made, overwrite):
        train_and_report(plan, model, resources, overwrite, verbose)
    _score(counts, model, benchmarks, out)
    if is_sample:
        print(AFTER_THE_SAMPLE)


def _must_make(
    out: str, kind: "type[M]", is_current: Callable[["M"], bool], overwrite: bool
) -> bool:
    from vico.formats.manifest import is_finished, read_manifest

    if not is_finished(out):
        return True
    if is_current(read_manifest(out, kind)):
        log.info(f"Reusing {out}: its inputs and settings are unchanged.")
        return False
    if not overwrite:
        raise VicoError(
            f"{out} was made from other inputs or settings. "
            "Choose another --out, or add --overwrite to replace it."
        )
    return True


def _check_early(
    training: TrainSettings,
    resources: Resources,
    benchmarks: BenchmarkSettings,
    out: str,
    overwrite: bool,
) -> None:
    """Mistakes that concern later stages, before anything is downloaded, counted or replaced."""
    from vico._runtime.ray_cluster import cluster_address
    from vico.formats.counts_files import TYPES
    from vico.formats.manifest import read_manifest
    from vico.formats.model_files import ModelManifest
    from vico.io import storage
    from vico_eval.evaluation import check_inputs, check_output, only_repeats

    check_inputs(benchmarks)
    check_output(out, overwrite or only_repeats(out, storage.join(out, "model"), benchmarks))
    training.chosen_types(TYPES)
    if training.warm_start:
        read_manifest(training.warm_start, ModelManifest)
    if resources != Resources() and not cluster_address(resources.ray_address):
        from ray_train.train import local_layout

        local_layout(resources)


def _score(counts: str, model_uri: str, benchmarks: BenchmarkSettings, out: str) -> None:
    import vico
    from spark_jobs.summary import commonest_labels
    from vico_eval.evaluation import evaluate, widened
    from vico_eval.report.tables import print_results

    results = evaluate([model_uri], out, widened(benchmarks), overwrite=True)
    model = vico.load(model_uri)
    words = [word for word in commonest_labels(vico.load_counts(counts)) if word in model]
    print("\nNeighbours")
    for word in words or model.words[:3]:
        nearest = (shown(near) for near, _ in model.most_similar(word, topn=5))
        print(f"  {shown(word)}: {', '.join(nearest)}")
    print()
    print_results(results)
    print(f"Report: {out}/report.html")
