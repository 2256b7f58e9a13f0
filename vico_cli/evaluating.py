"""`vico eval`."""

import os
from dataclasses import replace
from typing import Annotated, Any

import typer

import vico
from vico_cli.flags import Overwrite, Verbose, settings_as_flags
from vico_eval.registry import TASKS, EvalSettings

app = typer.Typer()


@app.command("eval")
@settings_as_flags
def evaluate(
    vectors: Annotated[
        list[str],
        typer.Argument(
            metavar="VECTORS",
            help="Model folders or vector files. NAME=PATH gives one a name in the results.",
        ),
    ],
    out: Annotated[
        str, typer.Option(metavar="DIR", help="The folder for results.json and report.html.")
    ],
    settings: EvalSettings,
    ray_address: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Score on this Ray cluster. In a Ray job, that job's."
        ),
    ] = None,
    overwrite: Overwrite = False,
    verbose: Verbose = False,
) -> None:
    """Score word vectors, compare them, and write a report."""
    # In `--task clustering similarity`, the parser takes the second name for a path.
    more = [
        name for name in vectors if settings.task and name in TASKS and not os.path.exists(name)
    ]
    settings = replace(settings, task=(*settings.task, *more))
    vectors = [name for name in vectors if name not in more]

    from vico_eval.report.tables import print_results

    flags: dict[str, Any] = dict(vars(settings), ray_address=ray_address)
    print_results(vico.evaluate(vectors, out, **flags, overwrite=overwrite, verbose=verbose))
    print(f"Report: {out.rstrip('/')}/report.html")
