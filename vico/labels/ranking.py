"""Ranking labels by the sum of the weights that an image's own labels give them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from vico.labels.counts import Ids, LabelCounts, look_up
from vico.vectors import Floats

MIN_SHARE = 0.01  # of a label's images: a rarer partner in the tail gets no weight from it


@dataclass(frozen=True, eq=False)
class Ranker:
    """Entry (i, j) of either matrix is what having label i adds to the score of label j."""

    base: Floats  # the head's scores before any label is given
    head: Floats
    tail: sparse.csr_array  # all labels by all labels; empty where both are in the head

    def top(self, given: Ids, topn: int) -> tuple[Ids, Floats]:
        """For each row of labels, the best others and their scores; -inf fills a short row."""
        size, everyone = len(self.head), np.arange(len(given))
        images = incidence(given, self.tail.shape[0])
        from_tail = images @ self.tail
        rare = from_tail[:, size:]
        lengths = np.diff(rare.indptr)
        is_filled = np.arange(lengths.max(initial=0) + 1) < lengths[:, None]

        # A row of scores has the whole head, then only those of the tail that got a weight.
        common = self._head_scores(images[:, :size], given.shape[1])
        crossing = from_tail[:, :size].tocoo()
        common[crossing.row, crossing.col] += crossing.data
        common[np.nonzero(given < size)[0], given[given < size]] = -np.inf
        rare.data[np.isin(_cells(rare, size), _cells(images, 0))] = -np.inf
        scores = np.hstack([common, np.full(is_filled.shape, -np.inf, np.float32)])
        scores[:, size:][is_filled] = rare.data
        rare_labels = np.zeros(is_filled.shape, np.int32)
        rare_labels[is_filled] = rare.indices + size

        best = np.empty((len(given), min(topn, scores.shape[1])), np.intp)
        best_scores = np.empty(best.shape, np.float32)
        for rank in range(best.shape[1]):  # For a few, this is faster than partitioning.
            best[:, rank] = column = scores.argmax(axis=1)
            best_scores[:, rank] = scores[everyone, column]
            scores[everyone, column] = -np.inf
        in_tail = np.take_along_axis(rare_labels, np.maximum(best - size, 0), axis=1)
        return np.where(best < size, best, in_tail), best_scores

    def weights(self, given: Ids, labels: Ids) -> Floats:
        """What each given label adds to each label's score. The two arrays broadcast."""
        weights = look_up(self.head, given, labels)
        in_tail = np.maximum(given, labels) >= len(self.head)
        if in_tail.any():
            given, labels = np.broadcast_arrays(given, labels)
            weights[in_tail] = self.tail[given[in_tail], labels[in_tail]]
        return weights

    def _head_scores(self, images: sparse.csr_array, labels: int) -> Floats:
        return np.asarray(images @ self.head + self.base)


@dataclass(frozen=True, eq=False)
class BlendedRanker(Ranker):
    """For images with fewer labels than usual, the mean of plain shares takes the base's place.

    Regression weights assume that every other label is absent, and not merely yet to be given.
    """

    shares: Floats  # of each head label's images, that have each other one
    usual: float  # labels of an image

    def weights(self, given: Ids, labels: Ids) -> Floats:
        """The last axis of `given` holds one image's labels."""
        in_head, width = np.maximum(given, labels) < len(self.head), given.shape[-1]
        shares = look_up(self.shares, given, labels) * in_head
        return np.asarray(super().weights(given, labels) + self._blend(width) / width * shares)

    def _head_scores(self, images: sparse.csr_array, labels: int) -> Floats:
        scores = super()._head_scores(images, labels)
        if blend := self._blend(labels):
            scores += blend * (images @ self.shares / labels - self.base)
        return scores

    def _blend(self, labels: int) -> float:
        return max(0, 1 - (labels + 1) / self.usual) ** 2


def tail_pairs(counts: LabelCounts) -> sparse.coo_array:
    """The counts that a Ranker's tail is made from."""
    pairs = counts.context.tocoo()
    kept = pairs.data >= (MIN_SHARE * counts.as_object)[pairs.row]
    kept &= (np.maximum(pairs.row, pairs.col) >= counts.head) & (pairs.row != pairs.col)
    return sparse.coo_array((pairs.data[kept], (pairs.row[kept], pairs.col[kept])), pairs.shape)


def incidence(given: Ids, labels: int) -> sparse.csr_array:
    """A row of zeros and ones for each row of label numbers."""
    starts = np.arange(len(given) + 1, dtype=np.int32) * given.shape[1]
    entries = np.ones(given.size, np.float32), given.ravel().astype(np.int32), starts
    return sparse.csr_array(entries, (len(given), labels))


def _cells(matrix: sparse.csr_array, first_column: int) -> Ids:
    rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int64), np.diff(matrix.indptr))
    return rows << 32 | matrix.indices + first_column
