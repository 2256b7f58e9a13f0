"""Words in categories: what clustering and partitioning are scored on."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle
from typing import Self

import numpy as np

from vico.errors import VicoError
from vico.lexicon.words import normalize
from vico_eval.harness.metrics import Ids
from vico_eval.harness.reading import absent, find_files, read_rows
from vico_eval.settings import BenchmarkSettings
from vico_eval.task import Benchmark, Item, Skipped, SplitName

log = logging.getLogger("vico")

PUBLISHED = {"vico-categories": "ViCo-495", "ap": "AP", "battig": "Battig"}
VALIDATION = ("ap", "battig")
LABELLINGS = {"fine": ["fine"], "coarse": ["coarse"], "category": ["category", "class", "label"]}
MOST_WORDS = 20_000  # Clustering holds the distance of every pair.


@dataclass(frozen=True)
class Categories(Benchmark):
    """An item is one word. Its truth is its category in each labelling."""

    labellings: tuple[str, ...]
    is_users: bool = False

    unit = "words"

    def labelled_words(self) -> list[str]:
        return [item.words[0] for item in self.items]

    def category_ids(self) -> Ids:
        """A row per labelling."""
        columns = zip(*(item.truth for item in self.items), strict=True)
        return np.array([np.unique(column, return_inverse=True)[1] for column in columns])

    def by_split(self, others: Sequence[Benchmark]) -> dict[SplitName, Self]:
        if self.is_users:  # Every other word of each category is for the test.
            turns: dict[object, Iterator[bool]] = defaultdict(lambda: cycle([False, True]))
            return self.divided([next(turns[item.truth]) for item in self.items])
        if not self.is_validation:
            return {"test": self}
        tested = {word for one in others if not one.is_validation for word in one.words()}
        return {"validation": self.restrict(self.words() - tested)}

    def shortfall(self) -> str | None:
        is_enough = len(self.items) >= 4 and len({item.truth for item in self.items}) >= 2
        return None if is_enough else "4 words in 2 categories"


def read_categories(
    kind: type[Categories], settings: BenchmarkSettings
) -> Iterator[Benchmark | Skipped]:
    if settings.labels:
        yield kind("labels", *read_labels(settings.labels), is_users=True)
        return
    for data_set, name in PUBLISHED.items():
        if files := find_files(data_set, settings.data):
            yield kind(name, *read_labels(files[0]), is_validation=data_set in VALIDATION)
        else:
            yield absent(name, data_set)


def read_labels(uri: str) -> tuple[list[Item], tuple[str, ...]]:
    """Sorted by word. A word with a blank category, or with two different ones, is left out."""
    rows = list(read_rows(uri, {"word": ["word"]}, LABELLINGS))
    columns = [name for name in LABELLINGS if name in rows[0]]
    if not columns:
        raise VicoError(f"{uri} needs a column named category, or columns named fine and coarse.")
    categories_of = defaultdict(set)
    for row in rows:
        if word := normalize(row["word"]):
            categories_of[word].add(tuple(normalize(row[name]) for name in columns))
    items = [
        Item((word,), truth)
        for word, (truth, *others) in sorted(categories_of.items())
        if all(truth) and not others
    ]
    if len(items) > MOST_WORDS:
        raise VicoError(f"{uri} has {len(items):,} words; the limit is {MOST_WORDS:,}.")
    if left_out := len(categories_of) - len(items):
        _say_once(f"{uri}: left out {left_out:,} words that have no category or several.")
    return items, tuple(columns) if len(columns) > 1 else ("",)


@lru_cache
def _say_once(message: str) -> None:
    log.info(message)
