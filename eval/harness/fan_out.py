"""Cells as Ray tasks. Import it inside a Ray session."""

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import ray

from vico._runtime.garbage import collector_paused
from vico.errors import one_line
from vico.model import Model
from vico_eval.harness.cells import Cell, Outcome, run_cell
from vico_eval.task import Benchmark, Embedding

MOST_PENDING = 1000


@dataclass(frozen=True)
class AsRayTasks:
    """A Runner. With `lent_cpus`, the tasks run on cores that the caller has reserved: they would
    wait for ever if they asked for their own while callers held them all."""

    has_gpus: bool = False
    lent_cpus: int = 0

    def __call__(self, cells: Mapping[int, Cell]) -> Iterator[tuple[int, Outcome]]:
        stored: dict[int, Any] = {}

        def once(value: object) -> Any:
            if id(value) not in stored:
                stored[id(value)] = ray.put(value)
            return stored[id(value)]

        waiting = iter(cells.items())
        running: dict[Any, int] = {}
        while True:
            room = (self.lent_cpus or MOST_PENDING) - len(running)
            for number, (_, benchmark, embedding, seed) in islice(waiting, room):
                arguments = (
                    once(benchmark.pickled),
                    replace(embedding, model=None),
                    once(embedding.model),
                )
                running[self._task_for(benchmark).remote(*arguments, seed)] = number
            if not running:
                return
            (done,), _ = ray.wait(list(running))
            try:
                outcome = ray.get(done)
            except ray.exceptions.RayError as error:  # such as a process that died at each try
                outcome = Outcome([], error=one_line(getattr(error, "cause", error)))
            yield running.pop(done), outcome

    def _task_for(self, benchmark: Benchmark) -> Any:
        if self.lent_cpus:
            return _on_cpu.options(num_cpus=0)
        task = _on_gpu if self.has_gpus and benchmark.wants_gpu else _on_cpu
        return task.options(scheduling_strategy="DEFAULT")  # outside the caller's reservation


def _score(benchmark: bytes, embedding: Embedding, model: Model | None, seed: int) -> Outcome:
    with collector_paused():
        unpickled = pickle.loads(benchmark)
    return run_cell(unpickled, replace(embedding, model=model), seed)


_on_cpu = ray.remote(num_cpus=1)(_score)
# Declared with its GPU, it gets a fresh process: torch looks for GPUs only once.
_on_gpu = ray.remote(num_cpus=1, num_gpus=1)(_score)
