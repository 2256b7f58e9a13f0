"""Annotations as the jobs on a label set take them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from vico.errors import VicoError
from vico.labels.counts import Ids, LabelCounts

_CELLS_PER_BATCH = 1 << 19  # few enough to stay in the processor's cache
_IMAGES_PER_BATCH = 512


@dataclass(frozen=True, eq=False)
class Images:
    ids: pa.Array
    labels: list[str]
    objects: sparse.csr_array  # images by labels, with a one for each object
    attributes: Ids  # a row of image, object and attribute for each that is given

    def objects_in(self, counts: LabelCounts) -> tuple[sparse.csr_array, sparse.coo_array]:
        """The objects that were counted, under their numbers there, and then the others."""
        numbers = counts.ids(self.labels)
        cells = self.objects.tocoo()
        is_known = ((numbers >= 0) & (numbers < counts.objects))[cells.col]
        if not is_known.any():
            examples = ", ".join(repr(self.labels[label]) for label in np.unique(cells.col)[:3])
            raise VicoError(
                f"The model has counted none of these annotations' objects, such as {examples}."
                if examples
                else "These annotations hold no objects."
            )
        known = cells.data[is_known], (cells.row[is_known], numbers[cells.col[is_known]])
        others = cells.data[~is_known], (cells.row[~is_known], cells.col[~is_known])
        shape = len(self.ids), len(counts.labels)
        return sparse.csr_array(known, shape).sign(), sparse.coo_array(others, cells.shape)


def batches(objects: sparse.csr_array) -> Iterator[tuple[Ids, Ids]]:
    """Images that have equally many labels, and a row of those for each. Empty ones are skipped."""
    sizes = np.diff(objects.indptr)
    for size in np.unique(sizes[sizes > 0]).tolist():
        images = np.flatnonzero(sizes == size)
        step = max(1, min(_CELLS_PER_BATCH // size**2, _IMAGES_PER_BATCH))
        for batch in np.split(images, range(step, len(images), step)):
            yield batch, objects.indices[objects.indptr[batch, None] + np.arange(size)]
