"""Metrics that run thousands of times for an interval, where scikit-learn's input checks would
take most of the time. Tests hold them to scikit-learn's."""

import numpy as np
import scipy  # which loads scipy.stats, a slow import, only when it is used
from numpy.typing import NDArray
from scipy.special import entr

from vico.queries.nearest import unit_length

Ids = NDArray[np.integer]


def cosines(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    return (unit_length(first) * unit_length(second)).sum(axis=-1)


def contingency(truth: Ids, found: Ids) -> NDArray[np.int64]:
    height, width = int(truth.max()) + 1, int(found.max()) + 1
    return np.bincount(truth * width + found, minlength=height * width).reshape(height, width)


def v_measure(table: NDArray[np.int64]) -> float:
    shares = table / table.sum()
    apart = (
        entr(table.sum(axis=0) / table.sum()).sum() + entr(table.sum(axis=1) / table.sum()).sum()
    )
    return float(2 * (1 - entr(shares).sum() / apart)) if apart else 1.0


def adjusted_rand(table: NDArray[np.int64]) -> float:
    both, in_found, in_truth, total = (
        float((sizes * (sizes - 1)).sum())
        for sizes in (table, table.sum(axis=0), table.sum(axis=1), table.sum())
    )
    if both == in_found == in_truth:
        return 1.0
    expected = in_found * in_truth / total
    return (both - expected) / ((in_found + in_truth) / 2 - expected)


def mean_f1(truth: NDArray[np.bool_], predicted: NDArray[np.bool_]) -> float:
    """The mean of the two classes' F1 scores."""
    wrong = (truth != predicted).sum()
    right = np.array([(truth & predicted).sum(), (~truth & ~predicted).sum()])
    return float(np.mean(2 * right / np.maximum(2 * right + wrong, 1)))


def area_under_roc(truth: NDArray[np.bool_], scores: NDArray[np.floating]) -> float:
    """How often a true item scores above a false one, a tie counting half."""
    true, false = scores[truth], np.sort(scores[~truth])
    if not len(true) or not len(false):
        return np.nan
    beaten = np.searchsorted(false, true, "left") + np.searchsorted(false, true, "right")
    return float(beaten.mean() / 2 / len(false))


def spearman(first: NDArray[np.floating], second: NDArray[np.floating]) -> float:
    """Rank correlation; 0 if either side is constant."""
    ranks = scipy.stats.rankdata([first, second], axis=1) - (len(first) + 1) / 2
    return float(cosines(*ranks))
