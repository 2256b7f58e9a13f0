"""Do cosines rank word pairs as people did?"""

import math
from collections.abc import Iterator

import numpy as np

from vico.errors import VicoError
from vico_eval.harness.metrics import cosines, spearman
from vico_eval.harness.reading import absent, find_files, read_rows
from vico_eval.registry import OwnWordSettings
from vico_eval.task import Benchmark, Embedding, Item, Score, Skipped

PUBLISHED = {"simlex": "SimLex-999", "men": "MEN", "wordsim": "WordSim-353"}
COLUMNS = {
    "first": ["word1"],
    "second": ["word2"],
    "rating": ["rating", "similarity", "score", "sim", "SimLex999", "Human (mean)"],
}


def benchmarks(settings: OwnWordSettings, _: object) -> Iterator[Benchmark | Skipped]:
    if settings.word_pairs:
        yield Similarity("word pairs", read_ratings(settings.word_pairs))
        return
    for data_set, name in PUBLISHED.items():
        if files := find_files(data_set, settings.data):
            yield Similarity(name, read_ratings(files[0]), is_validation=data_set == "men")
        else:
            yield absent(name, data_set)


class Similarity(Benchmark):
    unit = "pairs"

    def shortfall(self) -> str | None:
        is_enough = len(self.items) >= 3 and len({item.truth for item in self.items}) >= 2
        return None if is_enough else "3 pairs, not all rated alike"

    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        sides = zip(*(item.words for item in self.items), strict=True)
        found = cosines(*map(embedding.rows, sides))
        rated = np.array([item.truth for item in self.items])
        return [Score.of("Spearman", spearman, rated, found)]


def read_ratings(uri: str) -> list[Item]:
    items = []
    for row in read_rows(uri, COLUMNS, is_data=lambda cells: all(cells[:2])):
        words, rating = (row["first"], row["second"]), _number(row["rating"])
        if not all(words):
            continue
        if not math.isfinite(rating):
            raise VicoError(
                f"{uri}: the rating of {words} is {row['rating']!r}, not a number. "
                "A header, if any, names the columns word1, word2 and rating."
            )
        items.append(Item(words, rating))
    return items


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
