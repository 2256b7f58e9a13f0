"""`vico run`: counting, training and scoring in one go."""

from typing import Annotated

import typer

import vico
from ray_train.settings import Resources, TrainSettings
from spark_jobs.settings import CountSettings
from vico.lexicon.words import shown
from vico_cli.flags import Overwrite, Verbose, settings_as_flags
from vico_eval.settings import BenchmarkSettings

app = typer.Typer()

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
    from spark_jobs.summary import commonest_labels
    from vico_eval.report.tables import print_results
    from vico_eval.report.verdict import verdict

    flags = vars(sources) | vars(training) | vars(resources) | vars(benchmarks)
    model, results = vico.run(**flags, out=out, paper=paper, overwrite=overwrite, verbose=verbose)
    words = (
        [word for word in commonest_labels(model.counts) if word in model] if model.counts else []
    )
    judged = verdict(results)
    print("", judged.headline, *judged.details, "", sep="\n")
    print_results(results)
    print(f"\n{model.why_no_neighbors or 'Neighbours'}")
    for word in [] if model.why_no_neighbors else words or model.words[:3]:
        nearest = (shown(near) for near, _ in model.most_similar(word, topn=5))
        print(f"  {shown(word)}: {', '.join(nearest)}")
    print()
    if benchmarks.with_text:
        print(f"Joined model: {out}/joined")
    print(f"Report: {out}/report.html")
    if not (paper or sources.has_sources):
        print(AFTER_THE_SAMPLE)
