"""Where the stages run: on Spark, or in this process if they would end before Spark had started."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, Protocol, TypeVar

from vico._runtime.garbage import collector_paused
from vico._runtime.progress import progress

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
        return items

    def shuffle(self, data: list[Any], deal: Deal, parts: int, gather: Gather) -> list[Any]:
        received = defaultdict(list)
        with progress("Counting"), collector_paused():
            for item in data:
                for part, piece in deal(item):
                    received[part].append(piece)
            return [item for part in range(parts) for item in gather(part, received.pop(part, []))]

    def fold(
        self, data: Any, value_of: Callable[[Any], T], zero: T, add: Callable[[T, T], T], step: str
    ) -> T:
        return reduce(add, map(value_of, data), zero)


@contextmanager
def engine_starting(is_small: bool, verbose: bool) -> Iterator[Callable[[], Engine]]:
    """Yield a function that waits for the engine. A Spark that is already there is always used."""
    pyspark = sys.modules.get("pyspark")
    is_running = pyspark and pyspark.SparkContext._active_spark_context
    if is_small and not is_running and "PYSPARK_GATEWAY_PORT" not in os.environ:
        yield InProcess
        return
    from spark_jobs.engines.spark import on_spark

    with on_spark(verbose) as when_ready:
        yield when_ready
