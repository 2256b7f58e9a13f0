"""Suggesting the attributes of an object."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from vico.labels.counts import Ids, LabelCounts
from vico.labels.images import Images
from vico.labels.suggestions import Suggestion, suggestion_table
from vico.queries.nearest import nearest, unit_length
from vico.vectors import Floats

NEIGHBORS = 100
BORROWED = 10  # An object's neighbours together count as much as this many of its own attributes.


class AttributeSuggester:
    """An attribute scores its share of those that the object, and similar ones, were given."""

    def __init__(self, counts: LabelCounts, object_vectors: Floats) -> None:
        self.counts = counts
        # The counts are symmetric, so a word in both roles is split by how often it has each.
        is_attribute = counts.as_attribute / (counts.as_attribute + counts.as_object)
        pairs = counts.object_attribute.tocoo()
        forward = (1 - is_attribute[pairs.row]) * is_attribute[pairs.col]
        backward = is_attribute[pairs.row] * (1 - is_attribute[pairs.col])
        pairs.data = pairs.data * forward / np.maximum(forward + backward, 1e-12)
        self._given = sparse.csr_array(pairs)[: counts.objects]
        self._given.eliminate_zeros()
        self._totals = self._given.sum(axis=1)
        self._described = np.flatnonzero(self._totals)
        self._directions = unit_length(object_vectors)
        self._described_directions = self._directions[self._described]

    def for_labels(self, given: Ids, topn: int) -> list[Suggestion]:
        """Of the given labels, the objects are described and the attributes are not repeated."""
        objects = given[given < self.counts.objects]
        shares = np.array([self._shares(number) for number in objects])
        shares[:, given] = 0
        scores, names = shares.mean(axis=0), self.counts.labels
        return [
            Suggestion(names[best], float(scores[best]), names[objects[shares[:, best].argmax()]])
            for best in _largest(scores, topn)
        ]

    def for_images(self, images: Images, topn: int) -> pa.Table:
        """`topn` for each object of each image, less the attributes that it has there."""
        objects = images.objects_in(self.counts)[0].tocsc()
        image, described, attribute = images.attributes.T
        numbers = self.counts.ids(images.labels)
        described, attribute = numbers[described], numbers[attribute]
        by_object = np.argsort(described, kind="stable")
        starts = np.searchsorted(described[by_object], np.arange(objects.shape[1] + 1))
        found = []
        for number in np.flatnonzero(np.diff(objects.indptr)).tolist():
            holders = objects.indices[slice(*objects.indptr[number : number + 2])]
            own = by_object[starts[number] : starts[number + 1]]
            shares = self._shares(number)
            best = _largest(shares, topn + np.bincount(image[own]).max(initial=0))
            cells = holders[:, None].astype(np.int64) << 32 | best
            is_new = ~np.isin(cells, image[own].astype(np.int64) << 32 | attribute[own])
            rows, ranks = np.nonzero(is_new & (is_new.cumsum(axis=1) <= topn))
            found.append(
                (holders[rows], best[ranks], shares[best[ranks]], np.full(len(rows), number))
            )
        return suggestion_table(images, self.counts, *map(np.concatenate, zip(*found, strict=True)))

    def _shares(self, number: int) -> Floats:
        direction = self._directions[[number]]
        rows, cosines = next(nearest(self._described_directions, direction, NEIGHBORS, [[]]))
        others = self._described[rows]
        weights = (np.maximum(cosines, 0.01) * (others != number)) ** 2 / (
            self._totals[others] + BORROWED
        )
        borrowed = weights @ self._given[others]
        borrowed *= BORROWED / (borrowed.sum() or 1)
        shares = (self._given[[number]].toarray()[0] + borrowed) / (
            self._totals[number] + borrowed.sum() or 1
        )
        shares[number] = 0
        return np.asarray(shares, np.float32)


def _largest(scores: Floats, topn: int) -> Ids:
    positive = np.flatnonzero(scores)
    return positive[np.argsort(-scores[positive], kind="stable")[:topn]]
