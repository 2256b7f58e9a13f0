"""Images that are described more than once, as by two records, two tools or two annotators.

Their regions cannot be matched by id. So within an image, a pair counts as often as in the one
description that has it most often. The rest is a surplus, to be taken off the plain counts.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from spark_jobs.counting.pairs import ones_at
from spark_jobs.readers.hashing import numbered


class Surplus(NamedTuple):
    objects: np.ndarray  # regions, by term
    object_attribute: sparse.csr_matrix
    attribute_attribute: sparse.csr_matrix


def surplus(
    image: np.ndarray,
    description: np.ndarray,
    objects: sparse.csr_matrix,
    attributes: sparse.csr_matrix,
) -> Surplus:
    """Each argument has a row for each region. The matrices have a column for each term."""
    description = numbered(description)

    def of(scene: np.ndarray, left: sparse.csr_matrix, right: sparse.spmatrix) -> sparse.csr_matrix:
        """The surplus in left'right, where the regions of one scene may repeat each other."""
        region, term = left.nonzero()
        subject = numbered(scene[region], term)
        claim = numbered(subject, description[region])
        times = (ones_at(claim, region, (len(claim), len(scene))) @ right).tocoo()
        example = np.zeros(len(claim), np.int64)  # an entry of `left` for each claim
        example[claim] = np.arange(len(claim))
        pair = numbered(subject[example[times.row]], times.col)
        most = np.zeros(len(pair), times.dtype)
        np.maximum.at(most, pair, times.data)
        extra = times.data.copy()
        first = np.unique(pair, return_index=True)[1]
        extra[first] -= most[: len(first)]
        places = term[example[times.row]], times.col
        return sparse.csr_matrix((extra, places), (left.shape[1], right.shape[1]))

    # A red cup does not repeat a red fork, so attributes meet only those of the same object.
    first_object = np.append(objects.indices + 1, 0)[objects.indptr[:-1]] * (objects.getnnz(1) > 0)
    every_region = sparse.csr_matrix(np.ones((len(image), 1), np.int32))
    return Surplus(
        of(image, objects, every_region).toarray()[:, 0],
        of(image, objects, attributes),
        of(numbered(image, first_object), attributes, attributes),
    )
