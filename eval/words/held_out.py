"""Does a model predict the co-occurrences that were hidden from its training?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vico.model import Model
from vico_eval.harness.intervals import on_halves
from vico_eval.harness.metrics import area_under_roc
from vico_eval.task import Benchmark, Embedding, Item, Request, Score, Skipped

MOST_PAIRS = 20_000  # per type


def benchmarks(request: Request) -> Iterator[Benchmark | Skipped]:
    if not request.models:
        yield Skipped("held-out pairs", "only a model folder has them")
    for name in dict.fromkeys(name for model in request.models for name in model.types):
        hidden = [_hidden(model, name) for model in request.models if name in model.types]
        # A pair that one model hid and another trained on would flatter the second.
        shared = sorted(set.intersection(*hidden))
        if shared:
            chosen = np.random.default_rng(0).permutation(len(shared))[:MOST_PAIRS]
            yield HeldOut(name, [shared[position] for position in np.sort(chosen)])
        else:
            yield Skipped(
                name,
                "the models hid different pairs"
                if all(hidden)
                else "too few pairs to hide any (see --held-out)",
            )


def _hidden(model: Model, type_name: str) -> set[Item]:
    return {
        Item(tuple(sorted((model.words[row], model.words[column]))), count)
        for row, column, count in model.type_arrays[type_name].held_out.tolist()
    }


@dataclass(frozen=True)
class HeldOut(Benchmark):
    """Named after its co-occurrence type. An item's truth is its count, which may be 0."""

    unit = "pairs"
    needs_model = True

    def shortfall(self) -> str | None:
        return (
            None
            if sum(item.truth > 0 for item in self.items) >= 3
            else "3 non-zero pairs (see --held-out)"
        )

    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        model = embedding.model
        if model is None or self.name not in model.types:
            return []
        first, second = zip(*(item.words for item in self.items), strict=True)
        counts = np.array([item.truth for item in self.items])
        seen, size = counts > 0, len(counts)
        target = np.log(counts.clip(min=1))
        predicted = model.predict(self.name, first, second)

        frequency = np.log(model.type_arrays[self.name].frequency.clip(min=1))
        prior = sum(frequency[[model.index[word] for word in side]] for side in (first, second))
        # Fitted on the very pairs that it is scored on, which can only help the baseline.
        line = np.column_stack([prior, np.ones(size)])[seen]
        prior_errors = line @ np.linalg.lstsq(line, target[seen])[0] - target[seen]
        errors = (predicted - target)[seen]

        error = Score(
            "log-count error",
            _root_mean_square(errors),
            on_halves(_root_mean_square, errors),
            len(errors),
            lower_is_better=True,
            reference=("frequencies alone", _root_mean_square(prior_errors)),
        )
        if seen.all():
            return [error]
        ranking = Score(
            "ranking AUC",
            area_under_roc(seen, predicted),
            on_halves(area_under_roc, seen, predicted, draws=50),
            size,
            reference=("frequencies alone", area_under_roc(seen, np.asarray(prior))),
        )
        return [ranking, error]


def _root_mean_square(errors: NDArray[np.floating]) -> float:
    return float(np.sqrt(np.mean(errors**2)))
