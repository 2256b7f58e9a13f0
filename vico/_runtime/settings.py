"""Declaring a setting once: its dataclass field gives the flag, its help and its bounds."""

import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args, get_origin

from vico.errors import VicoError


def setting(
    default: Any,
    help: str,
    *,
    metavar: str | None = None,
    at_least: float | None = None,
    at_most: float = sys.maxsize,
) -> Any:
    return field(
        default=default, metadata={"help": help, "metavar": metavar, "bounds": (at_least, at_most)}
    )


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def require_among(flag: str, given: Iterable[object], choices: Collection[object]) -> None:
    for value in given:
        if value not in choices:
            raise VicoError(f"{flag} is one of {', '.join(map(str, choices))}, not {value!r}.")


@dataclass(frozen=True)
class Settings:
    """Base of every group of settings. Refuses a value outside its declared choices or bounds."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            flag, value = flag_of(declared.name), getattr(self, declared.name)
            if get_origin(declared.type) is Literal:
                require_among(flag, [value], get_args(declared.type))
            least, most = declared.metadata["bounds"]
            if least is not None and value is not None and not least <= value <= most:
                bound = f"at most {most}" if value > most else f"at least {least}"
                raise VicoError(f"{flag} must be a number of {bound}, not {value}.")
