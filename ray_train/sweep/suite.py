"""The benchmarks of a sweep, split into those that choose the winner and those only reported."""

import logging
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ray_train.sweep.definition import Definition
from ray_train.sweep.records import Split
from vico.counts import load_counts
from vico.errors import VicoError
from vico.formats.loading import load
from vico.model import Model
from vico.vectors import Vectors
from vico_eval.evaluation import check_inputs, find_benchmarks
from vico_eval.harness.cells import fingerprint
from vico_eval.harness.contenders import name_sources
from vico_eval.report import tables
from vico_eval.settings import BenchmarkSettings, ImageTaskSettings, TaskSettings
from vico_eval.task import Benchmark, Request
from vico_eval.words import held_out
from vico_eval.words.categories import PUBLISHED

log = logging.getLogger("vico")

HELD_OUT = "held-out"
PAPERS_LABELS = PUBLISHED["vico-categories"]
VALIDATION = {PUBLISHED["ap"], PUBLISHED["battig"], "MEN", "SemEval validation"}


@dataclass(frozen=True)
class Part:
    split: Split
    task: str
    benchmark: Benchmark
    total: int  # its items before any were dropped for lack of a word

    @cached_property
    def words(self) -> list[str]:
        return sorted(self.benchmark.words())


@dataclass(frozen=True)
class Suite:
    parts: Sequence[Part]  # all but held-out pairs, which come with each model
    with_held_out: bool
    has_one_vocabulary: bool
    text: Vectors | None
    text_name: str | None

    @property
    def fingerprint(self) -> str:
        parts = [(part.split, part.task, part.benchmark.pickled) for part in self.parts]
        text = None if self.text is None else self.text.vectors.tobytes()
        return fingerprint(parts, self.with_held_out, self.has_one_vocabulary, text)

    @property
    def compares_hidden_pairs_last(self) -> bool:
        """Whether trials hide different pairs. The shared ones are then known only at the end."""
        return self.with_held_out and not self.has_one_vocabulary


def load_suite(definition: Definition, settings: BenchmarkSettings) -> Suite:
    check_inputs(settings)
    tasks = [task for task in definition.tasks if task != HELD_OUT]
    found, skipped = find_benchmarks(tasks, _request(settings))
    for line in tables.explain(skipped):
        log.info(line)
    parts = list(_split(found))
    words = load_counts(definition.counts).words
    parts = covered_by(Vectors(words, np.empty((len(words), 0), np.float32)), parts)
    _, source = name_sources([], settings.with_text)
    text = None
    if source:
        whole = load(source.uri, words=words_of(parts))
        text = Vectors(whole.words, whole.vectors)
        parts = covered_by(text, parts)
    can_choose = any(part.split == "validation" for part in parts)
    if not can_choose and HELD_OUT not in definition.tasks:
        raise VicoError(
            f"None of the tasks has validation data to choose by. Add {HELD_OUT} to them, "
            "give --labels, or run: vico fetch ap battig men semeval"
        )
    one = definition.has_one_vocabulary
    if definition.asha and not (one or can_choose):
        raise VicoError(
            "These trials hide different pairs, so asha has nothing to compare them on. "
            "Remove it, give --labels, or run: vico fetch ap battig men semeval"
        )
    with_held_out = HELD_OUT in definition.tasks and (one or not can_choose)
    return Suite(parts, with_held_out, one, text, source.name if source else None)


def words_of(parts: Iterable[Part]) -> set[str]:
    return {word for part in parts for word in part.words}


def covered_by(vectors: Vectors, parts: Sequence[Part]) -> list[Part]:
    words = words_of(parts)
    if (known := {word for word in words if vectors.rows_of(word)}) == words:
        return _usable(parts)
    return _usable(replace(part, benchmark=part.benchmark.restrict(known)) for part in parts)


def hidden_pairs(model: Model) -> list[Part]:
    """Each type's held-out pairs, in two halves."""
    parts: list[Part] = []
    for benchmark in held_out.benchmarks(_request(BenchmarkSettings(), model)):
        if isinstance(benchmark, Benchmark):
            sides = [zlib.crc32("\n".join(item.words).encode()) % 2 for item in benchmark.items]
            parts += _halves(HELD_OUT, benchmark, sides)
    return _usable(parts)


def hidden_by_all(models: Iterable[Model]) -> list[Part]:
    """Without zero pairs: they are drawn to match each model's own, so few would be shared."""
    shared: list[Part] | None = None
    for model in models:
        own = {(part.split, part.benchmark.name): part for part in hidden_pairs(model)}
        parts, shared = own.values() if shared is None else shared, []
        for part in parts:
            if its := own.get((part.split, part.benchmark.name)):
                items = set(part.benchmark.items) & set(its.benchmark.items)
                seen = sorted(item for item in items if item.truth)
                shared.append(replace(part, benchmark=replace(part.benchmark, items=seen)))
    return _usable(shared or [])


def _split(found: Sequence[tuple[str, Benchmark]]) -> Iterator[Part]:
    tested: Set[str] = {w for _, one in found if one.name == PAPERS_LABELS for w in one.words()}
    for task, benchmark in found:
        if benchmark.name == "labels":  # The user's: every other word of each category.
            met: Counter[object] = Counter()
            sides = []
            for item in benchmark.items:
                sides.append(met[item.truth] % 2)
                met[item.truth] += 1
            yield from _halves(task, benchmark, sides)
        elif benchmark.name not in VALIDATION:
            if not benchmark.needs_all_words:
                yield Part("test", task, benchmark, len(benchmark.items))
        else:
            if benchmark.name in PUBLISHED.values():
                benchmark = benchmark.restrict(benchmark.words() - tested)
            yield Part("validation", task, benchmark, len(benchmark.items))


def _halves(task: str, benchmark: Benchmark, sides: Sequence[int]) -> Iterator[Part]:
    splits: tuple[Split, Split] = "validation", "test"
    for wanted, split in enumerate(splits):
        items = [item for item, side in zip(benchmark.items, sides, strict=True) if side == wanted]
        yield Part(split, task, replace(benchmark, items=items), len(items))


def _usable(parts: Iterable[Part]) -> list[Part]:
    return [part for part in parts if not part.benchmark.shortfall()]


def _request(settings: BenchmarkSettings, *models: Model) -> Request:
    return Request(settings, TaskSettings(), ImageTaskSettings(), models)
