"""`vico sweep`."""

from typing import Annotated

import typer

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
    from ray_train.sweep import run
    from ray_train.sweep.leaderboard import report
    from vico.io import storage

    records = run.sweep(
        file, out, settings, resources, benchmarks, overwrite=overwrite, verbose=verbose
    )
    report.print_leaderboard(records)
    print(f"\nBest model: {storage.join(out, run.BEST)}")
    print(f"To train it again: {records[0].command}")
    print(f"Report: {storage.join(out, run.REPORT)}")
