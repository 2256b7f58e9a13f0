"""The entry point. Command modules import their heavy parts only when they run."""

import sys
from importlib import import_module
from typing import Annotated

import typer

import vico
from vico._runtime.host import hide_pandas
from vico_cli.process import run_app

COMMAND_MODULES = """
    running counting training querying labelling exporting evaluating classifying sweeping fetching
"""
WITHOUT_PANDAS = {"count", "merge", "inspect", "explain", "suggest", "audit"}

app = typer.Typer(
    name="vico",
    help="Learn word vectors from what is seen together in images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for name in COMMAND_MODULES.split():
    app.add_typer(import_module(f"vico_cli.{name}").app)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"vico {vico.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if WITHOUT_PANDAS.intersection(sys.argv[1:2]):
        hide_pandas()
    run_app(app)


if __name__ == "__main__":
    main()
