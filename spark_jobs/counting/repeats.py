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


def one_of_each(numbers: np.ndarray) -> np.ndarray:
    """A place where each number stands, for numbers that run from 0 without a gap."""
    places = np.zeros(numbers.max(initial=-1) + 1, np.int64)
    places[numbers] = np.arange(len(numbers))
    return places


def surplus(
    image: np.ndarray,
    description: np.ndarray,
    objects: sparse.csr_matrix,
    attributes: sparse.csr_matrix,
) -> Surplus:
    """Each argument has a row for each region. The matrices have a column for each term."""
    description = numbered(description)

    def of(scene: np.ndarray, left: sparse.csr_matrix, right: sparse.spmatrix) -> sparse.csr_matrix:
        """The surplus in left'right, where the descriptions of one scene repeat each other."""
        region, term = left.nonzero()
        term_in_scene = numbered(scene[region], term)
        term_in_description = numbered(term_in_scene, description[region])
        entry = one_of_each(term_in_description)
        times = (ones_at(term_in_description, region, (len(entry), len(scene))) @ right).tocoo()
        entry = entry[times.row]

        pair_in_scene = numbered(term_in_scene[entry], times.col)
        chosen = one_of_each(pair_in_scene)
        most = np.zeros(len(chosen), times.dtype)
        np.maximum.at(most, pair_in_scene, times.data)
        times.data[chosen] -= most  # which leaves the sum less its largest part
        shape = left.shape[1], right.shape[1]
        return sparse.csr_matrix((times.data, (term[entry], times.col)), shape)

    # A red cup does not repeat a red fork, so attributes meet only those of the same object.
    first_object = np.append(objects.indices + 1, 0)[objects.indptr[:-1]] * (objects.getnnz(1) > 0)
    every_region = sparse.csr_matrix(np.ones((len(image), 1), np.int32))
    return Surplus(
        of(image, objects, every_region).toarray()[:, 0],
        of(image, objects, attributes),
        of(numbered(image, first_object), attributes, attributes),
    )
