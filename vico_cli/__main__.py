"""The entry point. Command modules import their heavy parts only when they run."""

import typer

from vico.flags import run_app
from vico_cli import counting, evaluating, fetching, querying, running, sweeping, training

app = typer.Typer(
    name="vico",
    help="Learn word vectors from what is seen together in images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (running, counting, training, querying, evaluating, sweeping, fetching):
    app.add_typer(commands.app)


def main() -> None:
    run_app(app)


if __name__ == "__main__":
    main()
