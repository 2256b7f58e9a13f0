"""Declaring a setting once: its dataclass field gives the keyword, the flag and their checks."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypeVar, get_args, get_origin

from vico.errors import VicoError

if TYPE_CHECKING:
    from vico import Counts, Model

T = TypeVar("T")
Given = TypeVar("Given")
Kept = TypeVar("Kept")
Group = TypeVar("Group", bound="Settings")

EVERY_TYPE = "*"  # as a key of a PerType setting


class Converted(Generic[Given, Kept]):
    """The type of a field that takes more forms than it is kept in. At run time, just `Kept`."""

    if TYPE_CHECKING:

        def __get__(self, settings: object, owner: object) -> Kept: ...
        def __set__(self, settings: object, value: Given) -> None: ...

    else:
        __class_getitem__ = classmethod(lambda _, forms: forms[1])


Address: TypeAlias = Converted[str | os.PathLike[str] | None, str | None]
ResultOrAddress: TypeAlias = Converted["Counts | Model | str | os.PathLike[str] | None", str | None]
Repeatable: TypeAlias = Converted[T | Iterable[T], tuple[T, ...]]
PerType: TypeAlias = Converted[T | Mapping[str, T] | None, dict[str, T]]


def setting(
    default: Any,
    help: str,
    *,
    metavar: str | None = None,
    at_least: float | None = None,
    at_most: float = sys.maxsize,
    convert: Callable[[Any], Any] | None = None,
) -> Any:
    """`convert` takes the place of the checks that the field's type implies."""
    about = {"help": help, "metavar": metavar, "bounds": (at_least, at_most), "convert": convert}
    return field(default=default, metadata=about)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def require_among(flag: str, given: Iterable[object], choices: Collection[object]) -> None:
    for value in given:
        if value not in choices:
            raise VicoError(f"{flag} is one of {', '.join(map(str, choices))}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Base of every group of settings. Refuses a value outside its declared type or bounds."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            if about := declared.metadata:
                convert = about["convert"] or partial(_checked, declared)
                object.__setattr__(self, declared.name, convert(getattr(self, declared.name)))

    def part(self, group: type[Group]) -> Group:
        """The settings of one of the groups that this one inherits from."""
        return group(**{declared.name: getattr(self, declared.name) for declared in fields(group)})


def _checked(declared: Field[Any], given: Any) -> Any:
    import msgspec

    flag, shape = flag_of(declared.name), get_origin(declared.type)
    if shape is Literal:
        require_among(flag, [given], get_args(declared.type))
    value = _plain(given)
    if shape is tuple:
        is_one = isinstance(value, str) or not isinstance(value, Iterable)
        value = [] if value is None else [value] if is_one else list(map(_plain, value))
    elif shape is dict:
        by_type = value if isinstance(value, Mapping | None) else {EVERY_TYPE: value}
        value = {name: _plain(number) for name, number in (by_type or {}).items()}
    try:
        value = msgspec.convert(value, declared.type)
    except msgspec.ValidationError as error:
        cause = str(error).partition(" - at ")[0].replace(" | null", "")
        raise VicoError(f"{declared.name} cannot be {given!r}. {cause}.") from None
    least, most = declared.metadata["bounds"]
    for number in value.values() if isinstance(value, dict) else [value]:
        if least is not None and number is not None and not least <= number <= most:
            bound = f"at most {most}" if number > most else f"at least {least}"
            raise VicoError(f"{flag} must be a number of {bound}, not {number}.")
    return value


def _plain(value: Any) -> Any:
    """A path, a model or counts as an address, and NumPy's numbers and strings as Python's."""
    if hasattr(value, "manifest"):
        return value.manifest.require_current()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if type(value).__module__ == "numpy" and not value.ndim else value
