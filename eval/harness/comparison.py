"""One benchmark across all the vectors: the same items for each, and paired differences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice
from statistics import mean
from typing import Self

import numpy as np

from vico_eval.harness.cells import Cell
from vico_eval.harness.contenders import Contender
from vico_eval.harness.intervals import margin
from vico_eval.results import Difference, MeanScore, ResultRow
from vico_eval.task import Benchmark, Score, covered

MOST_SHARED_WORDS = 30_000  # as in word2vec's demo


@dataclass(frozen=True)
class Comparison:
    task: str
    benchmark: Benchmark  # cut down to the items that all the contenders cover
    total: int
    contenders: Sequence[Contender]
    covers: Mapping[str, int]
    seeds: int

    @classmethod
    def plan(
        cls, task: str, benchmark: Benchmark, contenders: Sequence[Contender], seeds: int | None
    ) -> Self:
        contenders = [
            one for one in contenders if not benchmark.needs_model or one.model is not None
        ]
        words = benchmark.words()
        known = {contender.name: contender.known(words) for contender in contenders}
        return cls(
            task,
            benchmark.restrict(words.intersection(*known.values())),
            len(benchmark.items),
            contenders,
            {name: len(covered(benchmark.items, its)) for name, its in known.items()},
            seeds or benchmark.default_seeds,
        )

    def why_unfit(self) -> str | None:
        if not (need := self.benchmark.shortfall()):
            return None
        kept, unit = len(self.benchmark.items), self.benchmark.unit
        reason = f"the vectors cover {kept:,} of {self.total:,} {unit}"
        if kept == self.total:
            reason = f"it has too few {unit}"
        return f"{reason}, and it needs {need}" if kept else reason

    def cells(self) -> Iterator[Cell]:
        words = self.benchmark.words()
        if self.benchmark.needs_all_words:
            first, *rest = (one.vectors for one in self.contenders if one.vectors is not None)
            # A file lists its frequent words first, but a model's are in alphabetical order.
            uses = np.zeros(len(first)) if first.uses is None else first.uses
            ranked = (first.words[row] for row in np.argsort(-uses, kind="stable"))
            shared = (word for word in ranked if all(word in vectors for vectors in rest))
            words.update(islice(shared, MOST_SHARED_WORDS))
        for contender in self.contenders:
            known = sorted(contender.known(words))  # A benchmark may want words beyond its items'.
            for seed in range(self.seeds):
                embedding = contender.embed(known, seed)
                if self.benchmark.needs_model:
                    embedding = replace(embedding, model=contender.model)
                yield Cell(self.task, contender.name, self.benchmark, embedding, seed)

    def rows(self, scores: Mapping[str, Sequence[Sequence[Score]]]) -> Iterator[ResultRow]:
        """From each contender's scores for each seed."""
        names = [name for name, by_seed in scores.items() if by_seed[0]]
        for across in zip(*(zip(*scores[name], strict=True) for name in names), strict=True):
            runs, first = dict(zip(names, across, strict=True)), across[0][0]
            yield ResultRow(
                self.task,
                self.benchmark.name,
                first.subset,
                first.metric,
                first.lower_is_better,
                first.headline,
                first.is_charted,
                first.subset_size or len(self.benchmark.items),
                first.subset_size or self.total,
                self.benchmark.unit,
                _mean_reference([run for by_seed in across for run in by_seed]),
                {
                    name: _mean_score(runs[name], first.subset_size or self.covers[name])
                    for name in names
                },
                [self._differ(name, baseline, runs) for baseline, name in combinations(names, 2)],
            )

    def _differ(self, name: str, baseline: str, runs: Mapping[str, Sequence[Score]]) -> Difference:
        pairs = list(zip(runs[name], runs[baseline], strict=True))
        by_seed = np.array([ours.value - theirs.value for ours, theirs in pairs])
        by_half = np.mean([ours.on_halves - theirs.on_halves for ours, theirs in pairs], axis=0)
        can_judge = len(pairs) > 1 or not self.benchmark.is_noisy
        width = margin(by_seed, by_half, runs[name][0].items) if can_judge else None
        return Difference(name, baseline, float(by_seed.mean()), width)


def _mean_reference(runs: Sequence[Score]) -> dict[str, float]:
    """One that is trained, such as a blind network, differs a little from run to run."""
    references = [run.reference for run in runs if run.reference]
    return {name: mean(value for _, value in references) for name, _ in references[:1]}


def _mean_score(runs: Sequence[Score], covers: int) -> MeanScore:
    values = [run.value for run in runs]
    curves = [run.curve for run in runs if run.curve]
    return MeanScore(
        float(np.mean(values)),
        float(np.std(values, ddof=1)) if len(values) > 1 else None,
        values,
        covers,
        {x: float(np.mean([curve[x] for curve in curves])) for x in curves[0]} if curves else None,
    )
