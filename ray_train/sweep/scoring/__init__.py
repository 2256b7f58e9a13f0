"""Scoring one model of a sweep, on the same items as every other."""

from collections.abc import Sequence

import numpy as np

from ray_train.sweep.records import HALVES, ScoredModel, Trial, TrialScore
from ray_train.sweep.scoring.suite import (
    HELD_OUT,
    Suite,
    SweepBenchmark,
    covered_by,
    hidden_by_all,
    hidden_pairs,
    words_of,
)
from vico.formats.manifest import read_manifest
from vico.formats.model_files import ModelManifest
from vico.model import Model
from vico.text.joining import join
from vico.vectors import Vectors
from vico_eval.harness.cells import Cell, Runner, in_this_process, score_cells
from vico_eval.harness.contenders import Contender
from vico_eval.registry import LOSS
from vico_eval.task import Embedding, Score, covered


def score_model(
    model: Model, suite: Suite, out: str, runner: Runner, *, validation_only: bool = False
) -> ScoredModel:
    parts = covered_by(model, suite.parts) if suite.has_one_vocabulary else list(suite.parts)
    parts += hidden_pairs(model) if suite.with_held_out else []
    if validation_only:
        parts = [part for part in parts if part.split == "validation"]
    scored = score_parts(model, parts, out, runner, None if validation_only else suite.text)
    if suite.has_one_vocabulary and not any(part.split == "validation" for part in parts):
        _decide_by_loss(scored, model)
    return scored


def rescore_on_shared_pairs(trials: Sequence[Trial], out: str) -> None:
    """Replace each finished trial's held-out scores by those on the pairs that all of them hid."""

    def load(trial: Trial, scored: ScoredModel) -> Model:
        return Model(read_manifest(trial.folder(out, scored.folder), ModelManifest))

    finished = [trial for trial in trials if trial.status == "finished"]
    parts = hidden_by_all(load(trial, trial.models[0]) for trial in finished)
    for trial in finished:
        for scored in trial.models:
            again = score_parts(load(trial, scored), parts, trial.folder(out))
            scored.scores = [one for one in scored.scores if one.task != HELD_OUT] + again.scores
            scored.deciding, scored.is_comparable = again.deciding, again.is_comparable
            trial.errors += again.errors


def score_parts(
    vectors: Vectors,
    parts: Sequence[SweepBenchmark],
    out: str,
    runner: Runner = in_this_process,
    text: Vectors | None = None,
) -> ScoredModel:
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
    scored = ScoredModel()
    for (part, joined), result in zip(jobs, score_cells(cells, out, runner), strict=True):
        benchmark, decides = part.benchmark, part.split == "validation" and not joined
        scored.seconds += result.seconds
        if result.error:
            scored.errors.append(f"{part.task} on {benchmark.name} failed: {result.error}")
            scored.is_comparable &= not decides
        is_covered = benchmark.needs_model or len(known) == len(words)
        sizes = len(benchmark.items if is_covered else covered(benchmark.items, known)), part.total
        for one in (score for score in result.scores if score.headline):
            names = part.split, part.task, f"{benchmark.name} {one.subset}".strip(), one.metric
            scored.scores.append(
                TrialScore(*names, joined, one.value, [one.value], *sizes, one.lower_is_better)
            )
            if decides and one.metric == result.scores[0].metric:
                scored.deciding.setdefault(part.task, []).append(_deciding_row(one))
    return scored


def _filled_in(vectors: Vectors, words: list[str], rows: list[list[int]]) -> Embedding:
    """A missing word gets a random vector, or a trial could win by dropping hard words."""
    table = np.random.default_rng(0).standard_normal((len(words), vectors.dim), np.float32)
    whole = {row: found[0] for row, found in enumerate(rows) if len(found) == 1}
    table[list(whole)] = vectors.vectors[list(whole.values())]
    phrases = [row for row, found in enumerate(rows) if len(found) > 1]
    table[phrases] = vectors[[words[row] for row in phrases]]
    return Embedding(_numbered(words), [table])


def _cell(part: SweepBenchmark, whole: Embedding, vectors: Vectors) -> Cell:
    if part.benchmark.needs_model:
        assert isinstance(vectors, Model)
        return Cell(part.task, "", part.benchmark, Embedding({}, [], vectors), seed=0)
    embedding = Embedding(_numbered(part.words), whole.rows_by_part(part.words))
    return Cell(part.task, "", part.benchmark, embedding, seed=0)


def _numbered(words: Sequence[str]) -> dict[str, int]:
    return {word: row for row, word in enumerate(words)}


def _deciding_row(score: Score) -> list[float]:
    row = np.full(1 + HALVES, score.value)  # It stands in for halves that have no score.
    on_halves = score.on_halves[:HALVES]
    row[1 : 1 + len(on_halves)] = np.where(np.isfinite(on_halves), on_halves, score.value)
    return (-row if score.lower_is_better else row).tolist()


def _decide_by_loss(scored: ScoredModel, model: Model) -> None:
    """For counts so small that they can spare no pairs."""
    curves = model.manifest.statistics["losses"]["types"].values()
    loss = sum(values[-1] for curve in curves for values in curve.values())
    scored.scores.append(
        TrialScore("validation", LOSS, "all types", LOSS, False, loss, [loss], 0, 0, True)
    )
    scored.deciding[LOSS] = [[-loss] * (1 + HALVES)]
