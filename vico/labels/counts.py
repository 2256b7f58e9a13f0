"""The counts of whole labels, numbered from the commonest object down."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from vico.vectors import Floats, spellings

Ids = NDArray[np.integer]

# The objects on MIN_IMAGES or more are the head, within these bounds. Its pairs are held densely.
# The other objects are the tail.
MIN_HEAD, MAX_HEAD = 32, 4096
MIN_IMAGES = 5  # on fewer, a label's company says little


@dataclass(frozen=True, eq=False)
class LabelCounts:
    """The matrices are symmetric. The diagonal of `context` holds each object's images."""

    labels: list[str]
    images: int
    context: sparse.csr_array
    object_attribute: sparse.csr_array
    attribute_attribute: sparse.csr_array

    @classmethod
    def of(cls, words: Sequence[str], images: int, upper: Mapping[str, sparse.coo_array]) -> Self:
        """From each type's upper triangle. Words that no annotator used are left out."""
        as_object, as_attribute = (upper[t].diagonal() for t in ("context", "attribute_attribute"))
        order = np.lexsort((-as_attribute, -as_object))[
            : np.count_nonzero(as_object + as_attribute)
        ]
        new_id = np.full(len(words), -1, np.int32)
        new_id[order] = np.arange(len(order))

        def symmetric(pairs: sparse.coo_array) -> sparse.csr_array:
            rows, columns = new_id[pairs.row], new_id[pairs.col]
            kept = (rows >= 0) & (columns >= 0)
            counts = np.where(rows == columns, np.float32(0.5), 1) * pairs.data.astype(np.float32)
            half = sparse.csr_array((counts[kept], (rows[kept], columns[kept])), (len(order),) * 2)
            return half + half.T

        matrices = {name: symmetric(pairs) for name, pairs in upper.items()}
        return cls([words[row] for row in order.tolist()], images, **matrices)

    def without(self, images: sparse.csr_array) -> Self:
        """As if these images' objects had not been counted."""
        upper = {
            "context": sparse.triu((self.context - images.T @ images).maximum(0)),
            "object_attribute": sparse.triu(self.object_attribute),
            "attribute_attribute": sparse.triu(self.attribute_attribute),
        }
        return self.of(self.labels, self.images - images.shape[0], upper)

    @cached_property
    def as_object(self) -> Floats:
        """How many images have each label as an object."""
        return np.asarray(self.context.diagonal())

    @cached_property
    def as_attribute(self) -> Floats:
        """How many regions have each label as an attribute."""
        return np.asarray(self.attribute_attribute.diagonal())

    @cached_property
    def head(self) -> int:
        common, objects = np.count_nonzero(self.as_object >= MIN_IMAGES), self.objects
        return min(max(int(common), MIN_HEAD), MAX_HEAD, objects)

    @cached_property
    def objects(self) -> int:
        return int(np.count_nonzero(self.as_object))

    @cached_property
    def usual(self) -> float:
        """The mean number of objects on an image."""
        return float(self.as_object.sum()) / self.images

    @cached_property
    def head_context(self) -> Floats:
        return np.asarray(self.context[: self.head, : self.head].toarray())

    @cached_property
    def names(self) -> pa.Array:
        return pa.array(self.labels, pa.string())

    @cached_property
    def index(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.labels)}

    def ids(self, labels: Iterable[str]) -> Ids:
        """Each label's number, or -1 where it was never counted."""
        index = self.index
        found = (next((index[s] for s in spellings(label) if s in index), -1) for label in labels)
        return np.fromiter(found, np.int32)

    def together(self, first: Ids, second: Ids) -> Floats:
        """How many images have both labels. The two arrays broadcast."""
        counts = look_up(self.head_context, first, second)
        in_tail = (first >= self.head) | (second >= self.head)
        if in_tail.any():
            first, second = (np.broadcast_to(ids, counts.shape)[in_tail] for ids in (first, second))
            # SciPy scans the row, and the rarer label's is the shorter.
            counts[in_tail] = self.context[np.maximum(first, second), np.minimum(first, second)]
        return counts


def look_up(square: Floats, rows: Ids, columns: Ids) -> Floats:
    """`square[rows, columns]`, but faster. A number past the end reads the last row or column."""
    last = len(square) - 1
    return square.take(
        np.minimum(rows, last, dtype=np.intp) * len(square) + np.minimum(columns, last)
    )
