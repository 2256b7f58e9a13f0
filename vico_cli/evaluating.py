"""`vico eval`."""

import os
from dataclasses import replace
from typing import Annotated

import typer

from vico.errors import VicoError
from vico_cli.flags import Overwrite, Verbose, settings_as_flags
from vico_eval.settings import TASKS, BenchmarkSettings, ImageTaskSettings, TaskSettings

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
    benchmarks: BenchmarkSettings,
    tasks: TaskSettings,
    images: ImageTaskSettings,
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
    more = [name for name in vectors if tasks.task and name in TASKS and not os.path.exists(name)]
    tasks = replace(tasks, task=(*tasks.task, *more))
    if not (vectors := [name for name in vectors if name not in more]):
        raise VicoError("Give at least one model folder or vector file.")

    from vico.io import storage
    from vico_eval import evaluation
    from vico_eval.report import tables

    results = evaluation.evaluate(
        vectors,
        out,
        benchmarks,
        tasks,
        images,
        overwrite=overwrite,
        ray_address=ray_address,
        verbose=verbose,
    )
    tables.print_results(results)
    print(f"Report: {storage.join(out, 'report.html')}")
