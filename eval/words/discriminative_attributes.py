"""Does an attribute tell one concept from another? Red does for an apple and a banana."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vico.errors import VicoError
from vico.vectors import Floats
from vico_eval.harness.metrics import cosines, mean_f1
from vico_eval.harness.reading import absent, find_files, read_rows
from vico_eval.settings import BenchmarkSettings
from vico_eval.task import Benchmark, Embedding, Item, Score, Skipped, covered

COLUMNS = {name: [name] for name in ("word1", "word2", "attribute", "label")}


def benchmarks(settings: BenchmarkSettings, _: object) -> Iterator[Benchmark | Skipped]:
    if files := find_files("semeval", settings.data):
        training, validation, test = map(read_triples, files)
        yield Attributes("SemEval test", test, training)
        yield Attributes("SemEval validation", validation, training, is_validation=True)
    else:
        yield absent("SemEval", "semeval")


@dataclass(frozen=True)
class Attributes(Benchmark):
    training: Sequence[Item]

    unit = "triples"

    def words(self) -> set[str]:
        return super().words() | {word for item in self.training for word in item.words}

    def restrict(self, known: Set[str]) -> Self:
        return replace(super().restrict(known), training=covered(self.training, known))

    def shortfall(self) -> str | None:
        answers = ({item.truth for item in items} for items in (self.training, self.items))
        return None if all(len(some) == 2 for some in answers) else "both answers in each split"

    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        from sklearn.svm import LinearSVC  # Slow to import, and only scoring needs it.

        # Without balanced weights, the SVM answers "no" to nearly everything.
        svm = LinearSVC(class_weight="balanced", random_state=seed)
        svm.fit(*_examples(self.training, embedding))
        features, truth = _examples(self.items, embedding)
        return [Score.of("mean F1", mean_f1, truth, svm.predict(features))]


def _examples(items: Sequence[Item], embedding: Embedding) -> tuple[Floats, NDArray[np.bool_]]:
    """Per part of the vectors, how much nearer the attribute is to the first concept."""
    columns = map(embedding.rows_by_part, zip(*(item.words for item in items), strict=True))
    features = [
        cosines(attribute, first) - cosines(attribute, second)
        for first, second, attribute in zip(*columns, strict=True)
    ]
    return np.column_stack(features), np.array([item.truth for item in items])


def read_triples(uri: str) -> list[Item]:
    items = []
    for row in read_rows(uri, COLUMNS, is_data=lambda cells: cells[3] in ("0", "1")):
        *words, label = (row[name] for name in COLUMNS)
        if label not in ("0", "1"):
            raise VicoError(f"{uri}: the label of {', '.join(words)} is {label!r}, not 0 or 1.")
        items.append(Item(tuple(words), label == "1"))
    return items
