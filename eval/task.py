"""The interface between tasks and everything else.

A task is a module with one function, `benchmarks(request)`. It yields a Benchmark
for each data set that it has, and a Skipped for each that it lacks. `Benchmark.score` is one cell
of an evaluation: it keeps no state, and it, its arguments and its result can all be pickled.
"""

import io
import pickle
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from vico.model import Model
from vico.vectors import Floats
from vico_eval.settings import BenchmarkSettings, ImageTaskSettings, TaskSettings


@dataclass(frozen=True)
class Embedding:
    """All that a task sees of a set of vectors: a row per word, in one part or several."""

    index: dict[str, int]
    parts: Sequence[Floats]
    model: Model | None = None  # only for a benchmark that `needs_model`

    def rows_by_part(self, words: Iterable[str]) -> list[Floats]:
        rows = [self.index[word] for word in words]
        return [part[rows] for part in self.parts]

    def rows(self, words: Iterable[str]) -> Floats:
        return np.hstack(self.rows_by_part(words))


class Overlay(TypedDict):
    """A mask drawn on its image, for the report."""

    phrase: str
    iou: float
    jpeg: str  # in Base64


@dataclass(frozen=True)
class Score:
    metric: str
    value: float
    on_halves: NDArray[np.float64]  # the metric again on each of `intervals.halves(items)`
    items: int
    subset: str = ""  # where a benchmark has several, such as fine and coarse categories
    lower_is_better: bool = False
    headline: bool = True  # the others are left out of the terminal
    reference: tuple[str, float] | None = None  # a score that needs no vectors, such as chance
    curve: dict[int, float] | None = None  # what `value` is the mean of
    predictions: str | None = None  # JSON for other scorers, to be kept as a file
    overlays: list[Overlay] | None = None
    count: int | None = None  # of the benchmark's items, where a subset has only some


class Item(NamedTuple):
    """What is kept or dropped as one: a labelled word, a rated pair, a question, a class."""

    words: tuple[str, ...]
    truth: Any


@dataclass(frozen=True)
class Benchmark(ABC):
    """One data set under one protocol."""

    name: str
    items: Sequence[Item]

    unit: ClassVar[str]  # what the items are, in the plural
    needs_model: ClassVar[bool] = False
    default_seeds: ClassVar[int] = 1
    is_noisy: ClassVar[bool] = False  # so that one seed cannot give an interval

    @property
    def needs_all_words(self) -> bool:
        """Whether the embedding should also hold every word that the compared vectors share."""
        return False

    @property
    def wants_gpu(self) -> bool:
        return False

    @cached_property
    def pickled(self) -> bytes:
        """What identifies its cells, and what is sent to other processes."""
        return plainly_pickled(self)

    def words(self) -> set[str]:
        return {word for item in self.items for word in item.words}

    def references(self) -> str | None:
        """JSON that other scorers need beside a Score's `predictions`."""
        return None

    def restrict(self, known: Set[str]) -> Self:
        return replace(self, items=covered(self.items, known))

    @abstractmethod
    def shortfall(self) -> str | None:
        """What the items lack for a score to mean anything, as in "needs ..."."""

    @abstractmethod
    def score(self, embedding: Embedding, seed: int) -> list[Score]: ...


def plainly_pickled(value: object) -> bytes:
    content = io.BytesIO()
    pickler = pickle.Pickler(content, protocol=5)
    pickler.fast = True  # Otherwise the bytes depend on which equal objects are the same object.
    pickler.dump(value)
    return content.getvalue()


def covered(items: Iterable[Item], known: Set[str]) -> list[Item]:
    return [item for item in items if all(word in known for word in item.words)]


class Skipped(NamedTuple):
    name: str
    reason: str
    fetch: str | None = None  # the data set that `vico fetch` would bring


class Request(NamedTuple):
    benchmarks: BenchmarkSettings
    tasks: TaskSettings
    images: ImageTaskSettings
    models: Sequence[Model]
