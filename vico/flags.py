"""What the `vico` command and the spark-submit script share: flags, messages and exit codes."""

import functools
import inspect
import io
import logging
import os
import sys
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any, get_args, get_origin

import typer

from vico.errors import VicoError
from vico.settings import Settings, flag_of

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing result.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show Spark's and Ray's own logs.")]

EXTRA_OF_MODULE = dict.fromkeys(
    [
        "boto3",
        "msgspec",
        "numba",
        "optuna",
        "pandas",
        "py4j",
        "pyspark",
        "ray",
        "tensorboard",
        "torch",
    ],
    "train",
) | dict.fromkeys(["huggingface_hub", "PIL", "transformers"], "vision")


def settings_as_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show each Settings parameter of a Typer command as one flag per field."""
    signature = inspect.signature(command)
    groups = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if isinstance(parameter.annotation, type) and issubclass(parameter.annotation, Settings)
    }

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        for name, group in groups.items():
            values = {declared.name: given.pop(declared.name) for declared in fields(group)}
            given[name] = group(
                **{
                    key: tuple(value) if isinstance(value, list) else value
                    for key, value in values.items()
                    if value is not None
                }
            )
        command(**given)

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in signature.parameters.items()
        if name not in groups
    ] + [_flag(declared, group) for group in groups.values() for declared in fields(group)]
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def _flag(declared: Field[Any], group: type[Settings]) -> inspect.Parameter:
    annotation: Any = declared.type
    default = declared.default
    if get_origin(annotation) is tuple:  # a repeatable flag
        annotation, default = list[get_args(annotation)[0]] | None, None  # type: ignore[misc]
    option = typer.Option(
        flag_of(declared.name),
        help=declared.metadata["help"],
        metavar=declared.metadata["metavar"],
        rich_help_panel=inspect.cleandoc(group.__doc__ or "").splitlines()[0].rstrip("."),
    )
    return inspect.Parameter(
        declared.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[annotation, option],
    )


class _StandardErrorHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar swaps the stream to keep lines above itself.
        print(record.getMessage(), file=sys.stderr)


def run_app(app: typer.Typer) -> None:
    """Run a command line: show the "vico" logger's messages, and end a mistake with one line."""
    log = logging.getLogger("vico")
    log.handlers, log.propagate = [_StandardErrorHandler()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A word may not fit the locale.
    try:
        app()
    except (VicoError, OSError) as error:
        if os.environ.get("VICO_DEBUG"):
            raise
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        extra = EXTRA_OF_MODULE.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        sys.exit(
            f"error: this command needs {error.name}. "
            f"In ViCo's folder, run: pip install '.[{extra}]'"
        )
