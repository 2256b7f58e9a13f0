"""`vico sweep`."""

from typing import Annotated

import typer

import vico
from ray_train.settings import Resources
from ray_train.sweep.settings import SweepSettings
from vico_cli.flags import Overwrite, Verbose, settings_as_flags
from vico_eval.settings import BenchmarkSettings

app = typer.Typer()


@app.command()
@settings_as_flags
def sweep(
    file: Annotated[
        str, typer.Argument(metavar="SWEEP.toml", help="The counts, and the settings to try.")
    ],
    out: Annotated[
        str, typer.Option(metavar="URI", help="Folder for the leaderboard, models and report.")
    ],
    settings: SweepSettings,
    resources: Resources,
    benchmarks: BenchmarkSettings,
    overwrite: Overwrite = False,
    verbose: Verbose = False,
) -> None:
    """Train and score many settings, and keep the best. The same command resumes."""
    flags = vars(settings) | vars(resources) | vars(benchmarks)
    leaderboard = vico.sweep(file, out, **flags, overwrite=overwrite, verbose=verbose)
    print(f"{leaderboard}\n\nBest model: {out.rstrip('/')}/best")
    print(f"To train it again: {leaderboard.standings[0].command}")
    print(f"Report: {out.rstrip('/')}/report.html")
