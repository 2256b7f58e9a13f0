"""Does a model predict the co-occurrences that were hidden from its training?"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vico.model import Model
from vico_eval.harness.metrics import area_under_roc
from vico_eval.settings import BenchmarkSettings
from vico_eval.task import Benchmark, Embedding, Item, Score, Skipped, SplitName

MOST_PAIRS = 20_000  # per type
BASELINE = "frequencies alone"


def benchmarks(
    settings: BenchmarkSettings, models: Sequence[Model]
) -> Iterator[Benchmark | Skipped]:
    if not models:
        yield Skipped("held-out pairs", "only a model folder has them")
    for name in dict.fromkeys(name for model in models for name in model.types):
        hidden = [_hidden(model, name) for model in models if name in model.types]
        # A pair that one model hid and another trained on would flatter the second.
        shared = sorted(set.intersection(*hidden))
        if shared:
            chosen = np.random.default_rng(0).permutation(len(shared))[:MOST_PAIRS]
            yield HeldOutPairs(name, [shared[position] for position in np.sort(chosen)])
        elif all(hidden):
            yield Skipped(name, "the models hid different pairs")
        else:
            yield Skipped(name, "too few pairs to hide any (see --held-out)")


def _hidden(model: Model, type_name: str) -> set[Item]:
    return {
        Item(tuple(sorted((model.words[row], model.words[column]))), count)
        for row, column, count in model.type_arrays[type_name].held_out.tolist()
    }


@dataclass(frozen=True)
class HeldOutPairs(Benchmark):
    """Named after its co-occurrence type. An item's truth is its count, which may be 0."""

    unit = "pairs"
    needs_model = True

    def by_split(self, others: Sequence[Benchmark]) -> dict[SplitName, Self]:
        """By a hash of its words, so that a pair is on the same side for every model."""
        return self.divided(
            [zlib.crc32("\n".join(one.words).encode()) % 2 == 1 for one in self.items]
        )

    def shortfall(self) -> str | None:
        is_enough = sum(item.truth > 0 for item in self.items) >= 3
        return None if is_enough else "3 non-zero pairs (see --held-out)"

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
        errors, baseline = (predicted - target)[seen], (BASELINE, _rms(prior_errors))
        error = Score.of("log-count error", _rms, errors, lower_is_better=True, reference=baseline)
        if seen.all():
            return [error]
        baseline = BASELINE, area_under_roc(seen, np.asarray(prior))
        auc = Score.of("ranking AUC", area_under_roc, seen, predicted, draws=50, reference=baseline)
        return [auc, error]


def _rms(errors: NDArray[np.floating]) -> float:
    return float(np.sqrt(np.mean(errors**2)))
