"""Cells as Ray tasks. Import it inside a Ray session."""

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import ray

from vico._runtime.garbage import collector_paused
from vico._runtime.ray_cluster import next_done
from vico.errors import one_line
from vico.io.s3.client import UnreachableError
from vico.model import Model
from vico_eval.harness.cells import Cell, CellResult, run_cell
from vico_eval.task import Benchmark, Embedding

MOST_PENDING = 1000


@dataclass(frozen=True)
class AsRayTasks:
    """A Runner. A sweep's trial has reserved its cores already, and gives their number as
    `lent_cpus`. Tasks then ask for none: with all cores held by trials, they would never run."""

    has_gpus: bool = False
    lent_cpus: int = 0

    def __call__(self, cells: Mapping[int, Cell]) -> Iterator[tuple[int, CellResult]]:
        stored: dict[int, Any] = {}

        def once(value: object) -> Any:
            if id(value) not in stored:
                stored[id(value)] = ray.put(value)
            return stored[id(value)]

        waiting = iter(cells.items())
        running: dict[Any, int] = {}
        needs_gpu = {number: cell.benchmark.wants_gpu for number, cell in cells.items()}
        while True:
            room = (self.lent_cpus or MOST_PENDING) - len(running)
            for number, (_, _, benchmark, embedding, seed) in islice(waiting, room):
                arguments = (
                    once(benchmark.pickled),
                    replace(embedding, model=None),
                    once(embedding.model),
                )
                running[self._task_for(benchmark).remote(*arguments, seed)] = number
            if not running:
                return
            done = next_done(running, self.has_gpus and any(map(needs_gpu.get, running.values())))
            try:
                outcome = ray.get(done)
            except UnreachableError as error:  # at each try, so other cells would fare no better
                raise getattr(error, "cause", error) from None
            except ray.exceptions.RayError as error:  # such as a process that died at each try
                outcome = CellResult([], error=one_line(getattr(error, "cause", error)))
            yield running.pop(done), outcome

    def _task_for(self, benchmark: Benchmark) -> Any:
        if self.lent_cpus:
            return _on_cpu.options(num_cpus=0)
        task = _on_gpu if self.has_gpus and benchmark.wants_gpu else _on_cpu
        return task.options(scheduling_strategy="DEFAULT")  # outside the caller's reservation


def _score(benchmark: bytes, embedding: Embedding, model: Model | None, seed: int) -> CellResult:
    with collector_paused():
        unpickled = pickle.loads(benchmark)
    return run_cell(unpickled, replace(embedding, model=model), seed)


# A host that cannot reach the bucket may only have been cut off for a while.
_RETRIED: Any = [UnreachableError]
_on_cpu = ray.remote(num_cpus=1, retry_exceptions=_RETRIED)(_score)
# Ray starts a fresh process for a task declared with a GPU. Torch looks for GPUs only once.
_on_gpu = ray.remote(num_cpus=1, num_gpus=1, retry_exceptions=_RETRIED)(_score)
