"""Running the stages on this machine's cores, without Spark.

Arrow, NumPy and SciPy let go of the interpreter's lock, so threads do most of the work.
"""

import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import reduce
from itertools import chain
from typing import Any

from spark_jobs.engines.engine import Deal, Gather, T, local_cores
from spark_jobs.engines.helper import Helper
from spark_jobs.engines.pieces import Piece, Pieces
from vico._runtime import memory
from vico._runtime.garbage import collector_paused
from vico._runtime.progress import progress
from vico.errors import VicoError

_MEMORY_BYTES = 1 << 30  # the most for pieces, and an eighth of the machine's if that is less
_ARROW_SECONDS = 3.0  # after which helpers pay for their start, even beside Arrow's readers

Dealt = Sequence[tuple[int, Piece]]


class Local:
    """A data set is a list of splits, or of pieces."""

    def __init__(self, parses_in_python: bool, cleanup: ExitStack) -> None:
        self.cores = local_cores()
        self._pieces = Pieces(min(_MEMORY_BYTES, memory.total_bytes() // 8), cleanup)
        self._helpers_after = 0 if parses_in_python else _ARROW_SECONDS
        self._splits: list[Any] = []
        self._helpers: list[Helper] = []
        self._cleanup, self._is_stopped = cleanup, False

    def spread(self, items: list[Any], rdds: list[Any]) -> list[Any]:
        if rdds:
            raise VicoError("A Spark DataFrame is counted on its session, not by --engine local.")
        self._splits = items
        return items

    def shuffle(self, data: list[Any], deal: Deal, parts: int, gather: Gather) -> list[Piece]:
        def dealt(item: Any) -> Dealt:
            return [
                (part, self._pieces.put(piece)) for part, piece in self._until_stopped(deal(item))
            ]

        def gathered(part: int) -> list[Piece]:
            waiting = received[part]
            pieces = (self._pieces.take(waiting.popleft()) for _ in range(len(waiting)))
            return list(map(self._pieces.put, gather(part, self._until_stopped(pieces))))

        if data is self._splits:
            read = self._with_helpers(dealt, deal) if len(data) > 1 else dealt
            results = self._map(read, data, "Reading annotations")
        else:
            results = self._map(lambda piece: dealt(self._pieces.take(piece)), data, "Sorting")
        received: list[deque[Piece]] = [deque() for _ in range(parts)]
        for part, piece in chain.from_iterable(results):
            received[part].append(piece)
        del results  # so that a piece is freed once it is taken
        data.clear()
        return list(chain.from_iterable(self._map(gathered, range(parts), "Counting")))

    def fold(
        self, data: Any, value_of: Callable[[Any], T], zero: T, add: Callable[[T, T], T], step: str
    ) -> T:
        return reduce(add, map(value_of, map(self._pieces.get, data)), zero)

    def _map(self, task: Callable[[Any], T], items: Sequence[Any], step: str) -> list[T]:
        """The results in order, or the error of the first item that has one."""
        results = []
        with progress(step, len(items)) as report, ThreadPoolExecutor(self.cores) as threads:
            try:
                for result in threads.map(task, items) if len(items) > 1 else map(task, items):
                    results.append(result)
                    report(len(results))
            except BaseException:
                self._is_stopped = True
                raise
            finally:
                while self._helpers:
                    self._helpers.pop().close()
        return results

    def _until_stopped(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if self._is_stopped:
                raise CancelledError
            yield item

    def _with_helpers(self, dealt: Callable[[Any], Dealt], deal: Deal) -> Callable[[Any], Dealt]:
        """Once the time has come, each thread but one hands its splits to a helper of its own."""
        due, own, staying = (
            time.monotonic() + self._helpers_after,
            threading.local(),
            threading.Lock(),
        )
        pickled = pickle.dumps(deal)  # now, before our own reading fills its caches

        def read(split: Any) -> Dealt:
            if not hasattr(own, "read") and time.monotonic() >= due:
                own.read = dealt
                if not staying.acquire(blocking=False):
                    with suppress(OSError, VicoError):  # If it cannot start, we do without.
                        helper = self._cleanup.enter_context(
                            closing(Helper(self._pieces.new_path()))
                        )
                        self._helpers.append(helper)
                        if not self._is_stopped:
                            helper.prepare(pickled)
                            own.read = helper.deal
            return [] if self._is_stopped else getattr(own, "read", dealt)(split)

        return read


@contextmanager
def on_this_machine(parses_in_python: bool) -> Iterator[Local]:
    with ExitStack() as cleanup, collector_paused():
        yield Local(parses_in_python, cleanup)
