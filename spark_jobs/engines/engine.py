"""What an engine does."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

import joblib

from vico._runtime import memory

T = TypeVar("T")
Deal = Callable[[Any], Iterable[tuple[int, Any]]]  # an item to pieces, each with its part's number
Gather = Callable[[int, Iterable[Any]], Iterable[Any]]  # a part's number and pieces to new items


class Engine(Protocol):
    """A data set is whatever `spread` and `shuffle` return, and a shuffle uses it up.

    `step` names the work for the user.
    """

    cores: int

    def spread(self, items: list[Any], rdds: list[Any]) -> Any: ...

    def shuffle(self, data: Any, deal: Deal, parts: int, gather: Gather) -> Any: ...

    def fold(
        self, data: Any, value_of: Callable[[Any], T], zero: T, add: Callable[[T, T], T], step: str
    ) -> T: ...


def local_cores() -> int:
    """As many as this process may use, and at most one for each gigabyte after the first."""
    return int(max(1, min(joblib.cpu_count(), (memory.total_bytes() >> 30) - 1)))
