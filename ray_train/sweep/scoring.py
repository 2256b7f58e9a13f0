"""Scoring one model of a sweep, on the same items as every other."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ray_train.sweep.records import HALVES, Measure, Run
from ray_train.sweep.suite import Part, Suite, covered_by, hidden_pairs, words_of
from vico.model import Model
from vico.queries.joining import join
from vico.vectors import Vectors
from vico_eval.harness.cells import Cell, Runner, score_cells
from vico_eval.harness.contenders import Contender
from vico_eval.task import Embedding, Score, covered

LOSS = "training loss"


class Scored(NamedTuple):
    run: Run
    errors: list[str]
    seconds: float


def score_model(
    model: Model, suite: Suite, out: str, runner: Runner, *, validation_only: bool = False
) -> Scored:
    parts = covered_by(model, suite.parts) if suite.has_one_vocabulary else list(suite.parts)
    parts += hidden_pairs(model) if suite.with_held_out else []
    if validation_only:
        parts = [part for part in parts if part.split == "validation"]
    scored = score_parts(model, parts, out, runner, None if validation_only else suite.text)
    if suite.has_one_vocabulary and not any(part.split == "validation" for part in parts):
        scored.run.measures.append(_last_resort(model))
    return scored


def score_parts(
    vectors: Vectors, parts: Sequence[Part], out: str, runner: Runner, text: Vectors | None = None
) -> Scored:
    """With `text`, also score the two joined. The vectors alone decide."""
    words = sorted(words_of(part for part in parts if not part.benchmark.needs_model))
    rows = [vectors.rows_of(word) for word in words]
    known = {word for word, found in zip(words, rows, strict=True) if found}
    embeddings = {False: _filled_in(vectors, words, rows)}
    jobs = [(part, False) for part in parts]
    if text is not None:
        embeddings[True] = Contender("", "joined", join(text, vectors)).embed(words, seed=0)
        jobs += [(part, True) for part in parts if not part.benchmark.needs_model]
    cells = [_cell(part, embeddings[joined], vectors) for part, joined in jobs]
    outcomes = score_cells(cells, out, runner)

    run, errors = Run("", []), []
    for (part, joined), outcome in zip(jobs, outcomes, strict=True):
        benchmark = part.benchmark
        if outcome.error:
            errors.append(f"{part.task} on {benchmark.name} failed: {outcome.error}")
            run.is_comparable &= part.split == "test" or joined
        is_covered = benchmark.needs_model or len(known) == len(words)
        items = benchmark.items if is_covered else covered(benchmark.items, known)
        run.measures += _measures(part, outcome.scores, len(items), joined)
    return Scored(run, errors, sum(outcome.seconds for outcome in outcomes))


def _filled_in(vectors: Vectors, words: list[str], rows: list[list[int]]) -> Embedding:
    """A word that the model lacks gets a random vector: dropping hard words must not pay."""
    table = np.random.default_rng(0).standard_normal((len(words), vectors.dim), np.float32)
    whole = {row: found[0] for row, found in enumerate(rows) if len(found) == 1}
    table[list(whole)] = vectors.vectors[list(whole.values())]
    phrases = [row for row, found in enumerate(rows) if len(found) > 1]
    table[phrases] = vectors[[words[row] for row in phrases]]
    return Embedding(_numbered(words), [table])


def _cell(part: Part, whole: Embedding, vectors: Vectors) -> Cell:
    if part.benchmark.needs_model:
        assert isinstance(vectors, Model)
        return Cell("", part.benchmark, Embedding({}, [], vectors), seed=0)
    embedding = Embedding(_numbered(part.words), whole.rows_by_part(part.words))
    return Cell("", part.benchmark, embedding, seed=0)


def _numbered(words: Sequence[str]) -> dict[str, int]:
    return {word: row for row, word in enumerate(words)}


def _measures(part: Part, scores: Sequence[Score], items: int, joined: bool) -> Iterator[Measure]:
    for score in scores:
        if not score.headline:
            continue
        decides = part.split == "validation" and not joined and score.metric == scores[0].metric
        yield Measure(
            part.split,
            part.task,
            f"{part.benchmark.name} {score.subset}".strip(),
            score.metric,
            score.value,
            items,
            part.total,
            joined,
            _merits(score) if decides else [],
        )


def _merits(score: Score) -> list[float]:
    merits = np.full(1 + HALVES, score.value)  # Too few items to halve add nothing to a margin.
    on_halves = score.on_halves[:HALVES]
    merits[1 : 1 + len(on_halves)] = np.where(np.isfinite(on_halves), on_halves, score.value)
    return (-merits if score.lower_is_better else merits).tolist()


def _last_resort(model: Model) -> Measure:
    """For counts so small that they can spare no pairs."""
    curves = model.manifest.statistics["losses"]["types"].values()
    loss = sum(values[-1] for curve in curves for values in curve.values())
    return Measure("validation", LOSS, "all types", LOSS, loss, 0, 0, merits=[-loss] * (1 + HALVES))
