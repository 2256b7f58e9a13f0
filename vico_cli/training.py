"""`vico train`."""

import logging
import time
from typing import TYPE_CHECKING, Annotated

import typer

from ray_train.settings import Resources, TrainSettings
from vico_cli.flags import Overwrite, Verbose, settings_as_flags

if TYPE_CHECKING:
    from ray_train.plan import Plan

app = typer.Typer()
log = logging.getLogger("vico")


@app.command()
@settings_as_flags
def train(
    counts: Annotated[str, typer.Argument(metavar="COUNTS", help="A folder from `vico count`.")],
    out: Annotated[str, typer.Option(metavar="URI", help="Folder for the model.")],
    settings: TrainSettings,
    resources: Resources,
    overwrite: Overwrite = False,
    verbose: Verbose = False,
) -> None:
    """Fit word vectors to counts. After an interruption, the same command resumes."""
    from ray_train.plan import make_plan
    from vico.io.outputs import require_writable

    plan = make_plan(counts, settings)
    require_writable(out)
    train_and_report(plan, out, resources, overwrite, verbose)


def train_and_report(
    plan: "Plan", out: str, resources: Resources, overwrite: bool, verbose: bool
) -> None:
    started = time.monotonic()
    from ray_train.train import train

    model = train(plan, out, resources, overwrite=overwrite, verbose=verbose)
    words, seconds = model.statistics["words"], time.monotonic() - started
    log.info(f"Trained {words:,} vectors of length {plan.settings.dim} in {seconds:.0f} s: {out}")
