"""Why two words are alike: their similarity in each type, and the partners that they share."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vico.counts import Counts, load_counts
from vico.errors import VicoError
from vico.io.storage import Uri
from vico.model import Model
from vico.queries.predicting import SLOPE_BELOW_ZERO, predicted_log_counts
from vico.vectors import Vectors


@dataclass(frozen=True)
class Partner:
    word: str
    counts: tuple[int, int]  # with the first word, and with the second


@dataclass(frozen=True)
class TypeExplanation:
    similarity: float | None  # None when a word is absent from the type
    absent: list[str]
    partners: list[Partner]


@dataclass(frozen=True)
class Explanation:
    similarity: float
    types: dict[str, TypeExplanation]
    partner_counts: Literal["observed", "predicted"]


def explain(
    model: Vectors, first: str, second: str, topn: int = 5, counts: Uri | None = None
) -> Explanation:
    """Partners come from the counts that the model was trained on, else from its predictions."""
    if not isinstance(model, Model):
        raise VicoError("Explaining needs a model folder: a vector file has no types.")
    similarity = model.similarity(first, second)
    observed = model.counts if counts is None else load_counts(counts)
    if observed and not model.was_trained_on(observed):
        raise VicoError(f"{counts} is not the counts that this model was trained on.")
    ids = [model.rows_of(word) for word in (first, second)]
    types = {}
    for name in model.types:
        if absent := [word for word in (first, second) if not model.space(name).rows_of(word)]:
            types[name] = TypeExplanation(None, absent, [])
            continue
        own = sorted({*ids[0], *ids[1]})
        rows = (
            _observed_rows(model, observed, name, own)
            if observed
            else _predicted_rows(model, name, own)
        )
        rows[:, own] = 0
        # A phrase has the mean counts of its words.
        pair = np.stack([rows[np.searchsorted(own, word_ids)].mean(axis=0) for word_ids in ids])
        partners = _shared_partners(model, name, pair, topn)
        types[name] = TypeExplanation(model.similarity(first, second, name), [], partners)
    return Explanation(similarity, types, "observed" if observed else "predicted")


def _shared_partners(
    model: Model, name: str, pair: NDArray[np.float64], topn: int
) -> list[Partner]:
    """Rank by local mutual information with whichever of the two words it is lower for.

    That favours partners that are both frequent with the two words and particular to them.
    """
    frequency = model.type_arrays[name].frequency
    shared = np.flatnonzero((pair > 0).all(axis=0) & (frequency > 0))
    given_word = pair[:, shared] / pair.sum(axis=1, keepdims=True)
    scores = (given_word * np.log1p(given_word * frequency.sum() / frequency[shared])).min(axis=0)
    best = shared[np.argsort(-scores, kind="stable")[:topn]]
    first, second = np.ceil(pair[:, best]).astype(np.int64).tolist()
    return [
        Partner(model.words[row], (a, b)) for row, a, b in zip(best, first, second, strict=True)
    ]


def _observed_rows(model: Model, counts: Counts, name: str, own: list[int]) -> NDArray[np.float64]:
    """Rows of the count matrix in the model's word ids; training may have pruned the counts'."""
    model_id = np.array([model.index.get(word, -1) for word in counts.words])
    is_own = np.isin(model_id, own)
    rows = np.zeros((len(own), len(model) + 1))  # Pruned words land in the last column.
    for pairs in counts.pairs(name):
        for ends, others in ((pairs.rows, pairs.columns), (pairs.columns, pairs.rows)):
            hits = np.flatnonzero(is_own[ends])
            positions = np.searchsorted(own, model_id[ends[hits]])
            rows[positions, model_id[others[hits]]] = pairs.counts[hits]
    return rows[:, :-1]


def _predicted_rows(model: Model, name: str, own: list[int]) -> NDArray[np.float64]:
    arrays, every_word = model.type_arrays[name], np.arange(len(model))
    rows = [predicted_log_counts(model.vectors, arrays, [row], every_word) for row in own]
    logs = np.array(rows, np.float64)
    return np.where(logs > SLOPE_BELOW_ZERO * np.log(0.5), np.exp(logs).round(), 0)
