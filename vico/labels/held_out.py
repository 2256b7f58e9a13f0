"""Scoring suggestion on images that are taken out of the counts for the purpose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from vico.labels.counts import MIN_IMAGES, Ids, LabelCounts
from vico.labels.ease import Ease
from vico.labels.images import batches
from vico.labels.ranking import Ranker, tail_pairs
from vico.labels.suggestions import Suggester

TOPN = 5
MOST_IMAGES = 2_000
FEWEST_IMAGES = 10
MOST_HIDDEN = 8  # labels of one image, each in its turn
VICO, PLAIN_COUNTS, MOST_POPULAR = "ViCo", "plain counts", "most popular"


@dataclass(frozen=True)
class SuggestionScores:
    """For each method and held-out image, the share of hidden labels that were in the top five."""

    hits: dict[str, NDArray[np.float64]]

    @property
    def images(self) -> int:
        return len(self.hits[VICO])

    @property
    def recall(self) -> dict[str, float]:
        return {method: float(hits.mean()) for method, hits in self.hits.items()}


def score_suggestions(counts: LabelCounts, held_out: sparse.csr_array) -> SuggestionScores | None:
    """`held_out` has a row for each of some counted images. None if too few can be scored."""
    held_out = held_out[np.diff(held_out.indptr) > 0]
    rest = counts.without(held_out)
    common = rest.labels[: np.count_nonzero(rest.as_object >= MIN_IMAGES)]
    images = held_out[:, [counts.index[label] for label in common]]
    images = images[np.diff(images.indptr) > 1]
    if images.shape[0] < FEWEST_IMAGES or len(common) <= TOPN + 1:
        return None
    images.sort_indices()
    rankers = {VICO: Suggester(Ease(rest)).ranker, **baselines(rest)}
    hits = {method: np.zeros(images.shape[0]) for method in rankers}
    random = np.random.default_rng(0)
    for batch, labels in batches(images):
        shuffled, turns = random.permuted(labels, axis=1), min(labels.shape[1], MOST_HIDDEN)
        for turn in range(turns):
            for method, ranker in rankers.items():
                hits[method][batch] += _is_found(ranker, shuffled, turn) / turns
    return SuggestionScores(hits)


def baselines(counts: LabelCounts) -> dict[str, Ranker]:
    """Plain counts add up, over the given labels, the share of each one's images with the label."""
    uses, tail = counts.as_object[: counts.head], tail_pairs(counts)
    tail.data /= counts.as_object[tail.row]
    shares = counts.head_context / uses[:, None]
    return {
        PLAIN_COUNTS: Ranker(np.zeros_like(uses), shares, sparse.csr_array(tail)),
        MOST_POPULAR: Ranker(uses, np.zeros_like(shares), sparse.csr_array(tail.shape, dtype="f")),
    }


def _is_found(ranker: Ranker, labels: Ids, hidden: int) -> NDArray[np.bool_]:
    best, scores = ranker.top(np.delete(labels, hidden, axis=1), TOPN)
    return np.asarray(((best == labels[:, [hidden]]) & np.isfinite(scores)).any(axis=1))
