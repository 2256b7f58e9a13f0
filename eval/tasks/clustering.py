"""Do words of one category cluster together? Average linkage on cosine distance."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from eval.metrics import Ids, adjusted_rand, contingency, unit_rows, v_measure

CLUSTER_COUNTS = (1, 4, 8, 16, 24, 32, 40, 48, 56, 64, 72, 80)


def mean_v_measure(vectors: NDArray[np.float32], categories: Sequence[str]) -> float:
    """The task's headline score for a bare array, whose row i belongs to `categories[i]`."""
    truth = np.unique(categories, return_inverse=True)[1]
    counts = [count for count in CLUSTER_COUNTS if count <= len(truth)]
    return float(_agreement(vectors, [truth], counts)[0, 0].mean())


def _agreement(
    vectors: NDArray[np.float32], truths: Sequence[Ids], counts: Sequence[int]
) -> NDArray[np.float64]:
    """Indexed by metric (V-measure, ARI), labelling and number of clusters."""
    unit = unit_rows(vectors)
    tree = linkage(squareform(1 - unit @ unit.T, checks=False).clip(min=0), "average")
    tree[:, 2] = np.arange(len(tree))  # Cut by order of merging, so that ties keep the count.
    cuts = [fcluster(tree, count, "maxclust") for count in counts]
    tables = [[contingency(truth, cut) for cut in cuts] for truth in truths]
    return np.array(
        [[list(map(metric, row)) for row in tables] for metric in (v_measure, adjusted_rand)]
    )
