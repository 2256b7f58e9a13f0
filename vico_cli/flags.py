"""What the `vico` command and the spark-submit script share: settings as flags."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any, get_args, get_origin

import typer

from vico._runtime.settings import EVERY_TYPE, Settings, flag_of
from vico.errors import VicoError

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
            values = {one.name: _parsed(one, given.pop(one.name)) for one in fields(group)}
            given[name] = group(**values)
        command(**given)

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in signature.parameters.items()
        if name not in groups
    ] + [_flag(declared, group) for group in groups.values() for declared in fields(group)]
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def _parsed(declared: Field[Any], value: Any) -> Any:
    """Typer parses all but the flags that take TYPE=NUMBER."""
    if get_origin(declared.type) is not dict:
        return declared.default if value is None else value
    by_type, number = {}, get_args(declared.type)[1]
    for item in (item for items in value or () for item in items.split(",")):
        name, _, text = item.rpartition("=")
        try:
            by_type[name.strip() or EVERY_TYPE] = number(text)
        except ValueError:
            wanted = "a whole number" if number is int else "a number"
            flag = flag_of(declared.name)
            raise VicoError(f"{flag} takes {wanted} or TYPE=NUMBER, not {item!r}.") from None
    return by_type


def _flag(declared: Field[Any], group: type[Settings]) -> inspect.Parameter:
    annotation: Any = declared.type
    default = declared.default
    if get_origin(annotation) in (tuple, dict):  # a repeatable flag
        item = int if get_args(annotation)[0] is int else str
        annotation, default = list[item] | None, None  # type: ignore[valid-type]
    group = next(one for one in group.__mro__ if declared.name in inspect.get_annotations(one))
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
