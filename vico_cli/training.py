"""`vico train`."""

from typing import Annotated

import typer

import vico
from ray_train.settings import Resources, TrainSettings
from vico_cli.flags import Overwrite, Verbose, settings_as_flags

app = typer.Typer()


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
    flags = vars(settings) | vars(resources)
    vico.train(counts, out, **flags, overwrite=overwrite, verbose=verbose)
