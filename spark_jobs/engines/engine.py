"""What an engine does, and the one that does it in this process."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import reduce
from tempfile import SpooledTemporaryFile
from typing import Any, Protocol, TypeVar

from vico._runtime.garbage import collector_paused
from vico._runtime.progress import progress
from vico.errors import VicoError

_SHUFFLE_MEMORY_BYTES = 256 << 20  # A larger shuffle goes through a temporary file.

T = TypeVar("T")
Deal = Callable[[Any], Iterable[tuple[int, Any]]]  # an item to pieces, each with its part's number
Gather = Callable[[int, Iterable[Any]], Iterable[Any]]  # a part's number and pieces to new items


class Engine(Protocol):
    """A data set is whatever `spread` and `shuffle` return. `step` names the work for the user."""

    cores: int

    def spread(self, items: list[Any], rdds: list[Any]) -> Any: ...

    def shuffle(self, data: Any, deal: Deal, parts: int, gather: Gather) -> Any: ...

    def fold(
        self, data: Any, value_of: Callable[[Any], T], zero: T, add: Callable[[T, T], T], step: str
    ) -> T: ...


class InProcess:
    cores = 1

    def spread(self, items: list[Any], rdds: list[Any]) -> list[Any]:
        if rdds:
            raise VicoError("A Spark DataFrame is counted on its session, not by --engine local.")
        return items

    def shuffle(self, data: list[Any], deal: Deal, parts: int, gather: Gather) -> list[Any]:
        offsets, pieces = defaultdict(list), SpooledTemporaryFile(_SHUFFLE_MEMORY_BYTES)  # noqa: SIM115

        def load(offset: int) -> Any:
            pieces.seek(offset)
            return pickle.load(pieces)

        with pieces, progress("Counting"), collector_paused():
            for item in data:
                for part, piece in deal(item):
                    offsets[part].append(pieces.tell())
                    pickle.dump(piece, pieces, protocol=5)
            return [new for part in range(parts) for new in gather(part, map(load, offsets[part]))]

    def fold(
        self, data: Any, value_of: Callable[[Any], T], zero: T, add: Callable[[T, T], T], step: str
    ) -> T:
        return reduce(add, map(value_of, data), zero)
