"""EASE (Steck 2019): each label is regressed on all the others, from the context counts alone.

With the counts G and a diagonal penalty L, let P = (G + L)^-1. Label i then adds -P[i, j] / P[j, j]
to the expectation of label j. That is exact for the head. A pair with a label of the tail gets
part of the weight that it would have if the given label were the only one.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import lapack

from vico.labels.counts import Ids, LabelCounts, look_up
from vico.labels.ranking import Ranker, tail_pairs
from vico.vectors import Floats

PENALTIES = (2, 5, 12, 30, 80, 200, 600)
PENALTY_PER_IMAGE = 0.02  # as if a fiftieth of the given labels were dropped at random
_LABELS_TO_CHOOSE_ON = 768


class Ease:
    def __init__(self, counts: LabelCounts) -> None:
        self.counts = counts
        # The last row and column are the intercept's: a label that every image has.
        uses = counts.as_object[: counts.head]
        gram = np.pad(counts.head_context, (0, 1), constant_values=counts.images)
        gram[-1, :-1] = gram[:-1, -1] = uses
        self.penalty = max(PENALTIES, key=partial(_evidence, counts))
        # Only counts that no set of images could give, such as rounded ones, need a larger one.
        while not (found := _inverted(gram, _penalties(np.pad(uses, (0, 1)), self.penalty))):
            self.penalty *= 4
        self.precision: Floats = np.ascontiguousarray(found[0] + np.tril(found[0], -1).T)

    def ranker(self) -> Ranker:
        """Its scores are the expectations."""
        weights = self.precision[:, :-1] / -self.precision.diagonal()[:-1]
        np.fill_diagonal(weights, 0)
        pairs = tail_pairs(self.counts)
        uses = self.counts.as_object[pairs.row]
        pairs.data = self._tail_weights(pairs.row, pairs.data, uses)
        return Ranker(weights[-1], weights[:-1], sparse.csr_array(pairs))

    def left_out(
        self, given: Ids, is_own: NDArray[np.bool_], targets: Ids, together: Floats
    ) -> Floats:
        """Each target's expectation given the image's other labels, had the image not been counted.

        A row of `targets` starts with that row of `given`. `is_own` marks the given labels that
        the image put into the counts, and `together` (image, target, given) is already less those.
        Taking one image out changes G by rank one, so the Sherman-Morrison formula gives the new P.
        """
        size, width = self.counts.head, given.shape[1]
        present = (given < size).astype(np.float32)
        own, was_counted = present * is_own, is_own.any(axis=1, keepdims=True)
        block = look_up(self.precision, targets[:, :, None], given[:, None, :])
        intercept = self.precision[-1].take(targets, mode="clip")
        of_given = np.einsum("itg,ig->it", block, present) + intercept
        of_own = (np.einsum("itg,ig->it", block, own) + intercept) * was_counted

        def dot(labels: Floats, values: Floats) -> Floats:
            return np.asarray((labels * values[:, :width]).sum(axis=1, keepdims=True))

        for_intercept = (dot(own, intercept) + self.precision[-1, -1]) * was_counted
        slack = 1 - dot(own, of_own) - for_intercept
        slack[slack <= 0] = np.inf  # No counted image gives that, so there is none to take out.
        product = of_given + of_own * (dot(present, of_own) + for_intercept) / slack
        diagonal = self.precision.diagonal().take(targets, mode="clip") + of_own**2 / slack
        expected = (np.arange(targets.shape[1]) < width) - product / diagonal
        expected[targets >= size] = 0

        rows = np.flatnonzero(targets.max(axis=1) >= size)
        first, second = given[rows, None, :], targets[rows, :, None]
        uses = self.counts.as_object[first] - is_own[rows, None, :]
        weights = self._tail_weights(first, together[rows], uses)
        in_tail = ((first >= size) | (second >= size)) & (first != second)
        expected[rows] += (weights * in_tail).sum(axis=2)
        return np.asarray(expected)

    def _tail_weights(self, given: Ids, together: Floats, uses: Floats) -> Floats:
        """Scaled down, since an image's labels say much the same. Its common ones most of all."""
        from_head = np.float32(min(1.5 / self.counts.usual, 0.5))
        share = np.where(given < self.counts.head, from_head, 0.5)
        return np.asarray(share * together / (uses + _penalties(uses, self.penalty)))


def _penalties(uses: Floats, penalty: float) -> Floats:
    return np.asarray(penalty + PENALTY_PER_IMAGE * uses)


def _inverted(gram: Floats, penalties: Floats) -> tuple[Floats, float] | None:
    """The lower triangle of (gram + L)^-1, and log det (gram + L); None if that is singular."""
    penalised = gram.copy()
    penalised[np.diag_indices(len(gram))] += penalties
    factor, failed = lapack.spotrf(penalised.T, lower=True, overwrite_a=True)
    if failed:
        return None
    log_determinant = 2 * float(np.log(factor.diagonal(), dtype=np.float64).sum())
    return lapack.spotri(factor, lower=True, overwrite_c=True)[0], log_determinant


def _evidence(counts: LabelCounts, penalty: float) -> float:
    """The regressions' log marginal likelihood, which needs no held-out images.

    Each label weighs as much as it is used, as it does in recall. There is no intercept here,
    since it would reward learning that all images have equally many labels.
    """
    gram = counts.head_context[:_LABELS_TO_CHOOSE_ON, :_LABELS_TO_CHOOSE_ON]
    penalties = _penalties(gram.diagonal(), penalty)
    if (inverted := _inverted(gram, penalties)) is None:
        return -np.inf
    diagonal = inverted[0].diagonal().astype(np.float64)
    residuals = np.maximum(1 / diagonal - penalties, 1e-6)
    complexity = inverted[1] - np.log(penalties).sum() + np.log(diagonal * penalties)
    return float(gram.diagonal() @ (-counts.images * np.log(residuals) - complexity))
