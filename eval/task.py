"""The interface between tasks and everything else.

A task is an entry in the registry, and a module with a function `benchmarks(settings, models)`.
That yields a Benchmark for each data set that it has, and a Skipped for each that it lacks.
One call of `Benchmark.score` is a cell. It may run on another machine, so it keeps no state, and
it, its arguments and its result can all be pickled.
"""

import io
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from vico.model import Model
from vico.vectors import Floats
from vico_eval.harness.intervals import DRAWS, on_halves

SplitName = Literal["validation", "test"]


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
    verdict: str  # such as "IoU 0.52" or "hit"
    jpeg: str  # in Base64


@dataclass(frozen=True)
class Score:
    """One metric, for one set of vectors and one seed."""

    metric: str
    value: float
    on_halves: NDArray[np.float64]  # the metric again on each of `intervals.halves(items)`
    items: int
    _: KW_ONLY
    subset: str = ""  # where a benchmark has several, such as fine and coarse categories
    subset_size: int | None = None  # if the subset has only some of the benchmark's items
    lower_is_better: bool = False
    headline: bool = True  # the others are left out of the terminal
    is_charted: bool = False  # in the task's section of the report
    reference: tuple[str, float] | None = None  # a baseline's name and score, such as chance
    curve: dict[int, float] | None = None  # what `value` is the mean of
    predictions: str | None = None  # JSON for other scorers, to be kept as a file
    overlays: list[Overlay] | None = None

    @classmethod
    def of(
        cls,
        metric: str,
        compute: Callable[..., Any],
        *columns: Any,
        draws: int = DRAWS,
        **more: Any,
    ) -> Self:
        """`compute(*columns)`, where each column is an array with a row per item."""
        halves = on_halves(compute, *columns, draws=draws)
        return cls(metric, float(compute(*columns)), halves, len(columns[0]), **more)

    @classmethod
    def mean(cls, metric: str, values: NDArray[Any], groups: NDArray[Any], **more: Any) -> Self:
        """For values that are not independent within a group, such as one image's sentences."""
        _, members = np.unique(groups, return_inverse=True)
        totals, sizes = np.bincount(members, values), np.bincount(members)
        return cls.of(metric, lambda total, size: total.sum() / size.sum(), totals, sizes, **more)


class Item(NamedTuple):
    """What is kept or dropped as one: a labelled word, a rated pair, a question, a class."""

    words: tuple[str, ...]
    truth: Any


@dataclass(frozen=True)
class Benchmark(ABC):
    """One data set under one protocol."""

    name: str
    items: Sequence[Item]
    is_validation: bool = field(default=False, kw_only=True)  # whether a sweep chooses by it

    unit: ClassVar[str]  # what the items are, in the plural
    needs_model: ClassVar[bool] = False
    default_seeds: ClassVar[int] = 1
    is_noisy: ClassVar[bool] = False  # Seeds differ so much that an interval needs several.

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

    def by_split(self, others: Sequence["Benchmark"]) -> dict[SplitName, Self]:
        """What a sweep chooses by, and what it only reports. `others` are of the same task."""
        return {"validation" if self.is_validation else "test": self}

    def divided(self, is_test: Sequence[bool]) -> dict[SplitName, Self]:
        validation, test = (
            replace(
                self,
                items=[one for one, its in zip(self.items, is_test, strict=True) if its == side],
            )
            for side in (False, True)
        )
        return {"validation": validation, "test": test}

    def shortfall(self) -> str | None:
        """What the items lack for a score to mean anything, to follow "it needs"."""
        return None if self.items else "one"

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


@dataclass(frozen=True)
class Skipped:
    benchmark: str
    reason: str
    fetch: str | None = None  # the data set that `vico fetch` would bring
    task: str = ""  # The harness fills it in.
