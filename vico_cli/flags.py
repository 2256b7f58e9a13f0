"""What the `vico` command and the spark-submit script share: settings as flags."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any, get_args, get_origin

import typer

from vico._runtime.settings import Settings, flag_of

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing result.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show Spark's and Ray's own logs.")]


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
        item = get_args(annotation)[0]
        annotation, default = list[(get_args(item) or [item])[0]] | None, None  # type: ignore[misc]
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
