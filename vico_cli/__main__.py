"""The entry point. Command modules import their heavy parts only when they run."""

from importlib import import_module

import typer

from vico.command_line import run_app

COMMAND_MODULES = "running counting training querying evaluating classifying sweeping fetching"

app = typer.Typer(
    name="vico",
    help="Learn word vectors from what is seen together in images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for name in COMMAND_MODULES.split():
    app.add_typer(import_module(f"vico_cli.{name}").app)


def main() -> None:
    run_app(app)


if __name__ == "__main__":
    main()
