"""The benchmarks of a sweep, split into those that choose the winner and those only reported."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ray_train.sweep.definition import Definition
from vico.counts import load_counts
from vico.errors import VicoError
from vico.model import Model
from vico.text.joining import examples, main_labels
from vico.text.text_vectors import centred, tabulated
from vico.vectors import Vectors
from vico_eval.evaluation import DEFAULTS, check_inputs, find_benchmarks, widened
from vico_eval.harness.cells import fingerprint
from vico_eval.registry import TASKS
from vico_eval.report import tables
from vico_eval.settings import BenchmarkSettings
from vico_eval.task import Benchmark, SplitName

log = logging.getLogger("vico")

HELD_OUT = "held-out"
FETCH = "vico fetch ap battig men semeval"


@dataclass(frozen=True)
class SweepBenchmark:
    split: SplitName
    task: str
    benchmark: Benchmark
    total: int  # its items before any were dropped for lack of a word

    @cached_property
    def words(self) -> list[str]:
        return sorted(self.benchmark.words())


@dataclass(frozen=True)
class Suite:
    parts: Sequence[SweepBenchmark]  # all but held-out pairs, which come with each model
    with_held_out: bool
    has_one_vocabulary: bool
    text: Vectors | None
    text_alone: Vectors | None  # centred, as a join would
    text_name: str | None

    @property
    def fingerprint(self) -> str:
        parts = [(part.split, part.task, part.benchmark.pickled) for part in self.parts]
        text = None if self.text is None else self.text.vectors.tobytes()
        tasks = sorted({HELD_OUT, *(part.task for part in self.parts)})
        versions = [TASKS[task].version for task in tasks]
        return fingerprint(parts, versions, self.with_held_out, self.has_one_vocabulary, text)

    @property
    def compares_hidden_pairs_last(self) -> bool:
        """Whether trials hide different pairs. The shared ones are then known only at the end."""
        return self.with_held_out and not self.has_one_vocabulary


def load_suite(definition: Definition, settings: BenchmarkSettings) -> Suite:
    _, source = check_inputs(settings)
    tasks = [task for task in definition.tasks if task != HELD_OUT]
    found, skipped = find_benchmarks(tasks, widened(settings))
    for line in tables.explain(skipped):
        log.info(line)
    parts = _split(found)
    counts = load_counts(definition.counts)
    vocabulary = Vectors(
        counts.words, np.empty((len(counts.words), 0), np.float32), uses=counts.roles.sum(axis=1)
    )
    parts = covered_by(vocabulary, parts)
    text = text_alone = None
    if source:
        words = words_of(parts).union(examples(vocabulary))
        text = tabulated(source.load(words), sorted(words))  # Trials then need no encoder.
        text_alone = centred(text, main_labels(vocabulary))
        parts = covered_by(text, parts)
    can_choose = any(part.split == "validation" for part in parts)
    if not can_choose and HELD_OUT not in definition.tasks:
        raise VicoError(
            f"None of the tasks has validation data to choose by. Add {HELD_OUT} to them, "
            f"give --labels, or run: {FETCH}"
        )
    one = definition.has_one_vocabulary
    if definition.asha and not (one or can_choose):
        raise VicoError(
            "These trials hide different pairs, so asha has nothing to compare them on. "
            f"Remove it, give --labels, or run: {FETCH}"
        )
    with_held_out = HELD_OUT in definition.tasks and (one or not can_choose)
    return Suite(parts, with_held_out, one, text, text_alone, source.name if source else None)


def words_of(parts: Iterable[SweepBenchmark]) -> set[str]:
    return {word for part in parts for word in part.words}


def covered_by(vectors: Vectors, parts: Sequence[SweepBenchmark]) -> list[SweepBenchmark]:
    words = words_of(parts)
    if (known := {word for word in words if vectors.rows_of(word)}) == words:
        return _usable(parts)
    return _usable(replace(part, benchmark=part.benchmark.restrict(known)) for part in parts)


def hidden_pairs(model: Model) -> list[SweepBenchmark]:
    """Each type's held-out pairs, in two halves."""
    found, _ = find_benchmarks([HELD_OUT], DEFAULTS, [model])
    return _usable(_split(found))


def hidden_by_all(models: Iterable[Model]) -> list[SweepBenchmark]:
    """Without zero pairs: they are drawn to match each model's own, so few would be shared."""
    shared: list[SweepBenchmark] | None = None
    for model in models:
        own = {(part.split, part.benchmark.name): part for part in hidden_pairs(model)}
        parts, shared = own.values() if shared is None else shared, []
        for part in parts:
            if its := own.get((part.split, part.benchmark.name)):
                items = set(part.benchmark.items) & set(its.benchmark.items)
                seen = sorted(item for item in items if item.truth)
                shared.append(replace(part, benchmark=replace(part.benchmark, items=seen)))
    return _usable(shared or [])


def _split(found: Sequence[tuple[str, Benchmark]]) -> list[SweepBenchmark]:
    return [
        SweepBenchmark(split, task, its, len(its.items))
        for task, benchmark in found
        if not benchmark.needs_all_words  # Trials are given only the benchmarks' own words.
        for split, its in benchmark.by_split([one for name, one in found if name == task]).items()
    ]


def _usable(parts: Iterable[SweepBenchmark]) -> list[SweepBenchmark]:
    return [part for part in parts if not part.benchmark.shortfall()]
