"""The interface between tasks and everything else.

A task is a module in `eval.tasks` with one function, `benchmarks(request)`. It yields a Benchmark
for each data set that it has, and a Skipped for each that it lacks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from eval.settings import BenchmarkSettings, TaskSettings, ZeroShotSettings
from vico.model import Model

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class Embedding:
    """All that a task sees of a set of vectors: one row per word, in one part or several."""

    index: dict[str, int]
    parts: tuple[Matrix, ...]
    model: Model | None = None  # only when these are one of our models, unjoined

    def rows_by_part(self, words: Iterable[str]) -> list[Matrix]:
        rows = [self.index[word] for word in words]
        return [part[rows] for part in self.parts]

    def rows(self, words: Iterable[str]) -> Matrix:
        return np.hstack(self.rows_by_part(words))


class Curve(NamedTuple):
    axis: str
    x: list[int]
    y: list[float]


@dataclass(frozen=True)
class Score:
    metric: str
    value: float
    # The metric again on each of `eval.intervals.halves(items)`, for paired intervals.
    on_halves: NDArray[np.float64]
    items: int
    subset: str = ""  # for a benchmark that has several, such as fine and coarse categories
    lower_is_better: bool = False
    headline: bool = True  # the rest is left out of the terminal
    reference: tuple[str, float] | None = None  # what needs no vectors, such as chance
    curve: Curve | None = None


class Benchmark(Protocol):
    """One data set under one protocol. It can be pickled, and so can its scores."""

    @property
    def name(self) -> str: ...

    def __len__(self) -> int:
        """How many items it has: words, pairs, questions or classes."""

    def words(self) -> Set[str]: ...

    def restrict(self, known: Set[str]) -> Self:
        """The items whose words are all known."""

    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        """Empty if the benchmark does not apply to such vectors. May raise TooFewItems."""


class Skipped(NamedTuple):
    name: str
    reason: str


class TooFewItems(Exception):
    """The vectors cover too little of a benchmark. The message says what it needs."""


class Request(NamedTuple):
    benchmarks: BenchmarkSettings
    tasks: TaskSettings
    zero_shot: ZeroShotSettings
    models: Sequence[Model]


Task = Callable[[Request], Iterator[Benchmark | Skipped]]
