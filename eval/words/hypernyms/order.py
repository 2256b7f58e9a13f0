"""Order embeddings (Vendrov et al. 2016): a concept lies above its hypernyms in every dimension.

The loss is the energy of each true edge, plus what a corrupted copy's energy lacks of the margin.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from vico._runtime.compiling import compiled
from vico.vectors import Floats
from vico_eval.words.hypernyms.edges import Edges, Questions, corrupt

DIM = 50
MARGIN = 1.0
LEARNING_RATE = 0.7  # It falls in a line to zero.
EPOCHS = 40
START_SCALE = 0.1


class Order(NamedTuple):
    points: Floats
    threshold: float  # An edge of less energy is taken for true.

    def holds(self, edges: Edges) -> NDArray[np.bool_]:
        return energy(self.points, edges) < self.threshold


def energy(points: Floats, edges: Edges) -> Floats:
    return np.square(np.maximum(points[edges[:, 1]] - points[edges[:, 0]], 0)).sum(axis=1)


def starting_points(concepts: int, known: NDArray[np.intp], vectors: Floats, seed: int) -> Floats:
    """Random, except that the `known` concepts start from their vectors' principal components."""
    start = np.random.default_rng(seed).standard_normal((concepts, DIM), np.float32)
    if len(known) > 1 and (centred := vectors - vectors.mean(axis=0)).any():
        components = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, -DIM:]
        start[known, : components.shape[1]] = components / components.std()
    return np.maximum(START_SCALE * (start + 2), 0)


def fit(start: Floats, training: Edges, validation: Questions, seed: int) -> Order:
    """Keep the epoch, and the threshold, that do best on the validation edges."""
    random, points = np.random.default_rng(seed), start.copy()
    best_accuracy, best = -1.0, Order(start, 0)
    for epoch in range(EPOCHS):
        edges = training.take(random.permutation(len(training)), axis=0)
        rate = LEARNING_RATE * (1 - epoch / EPOCHS)
        descend(points, edges, corrupt(edges, len(points), random), rate)
        accuracy, threshold = best_threshold(*(energy(points, side) for side in validation))
        if accuracy >= best_accuracy:
            best_accuracy, best = accuracy, Order(points.copy(), threshold)
    return best


def best_threshold(true: Floats, corrupted: Floats) -> tuple[float, float]:
    """The highest accuracy that a threshold on the energy reaches, and that threshold."""
    levels = np.unique(np.concatenate([true, corrupted])).astype(float)
    cuts = np.append((levels[1:] + levels[:-1]) / 2, np.inf)
    accepted, mistaken = (np.searchsorted(np.sort(side), cuts) for side in (true, corrupted))
    right = accepted + len(corrupted) - mistaken
    return float(right.max() / (len(true) + len(corrupted))), float(cuts[right.argmax()])


@compiled(fastmath=True, nogil=True)
def descend(points: Any, edges: Any, corrupted: Any, rate: float) -> float:
    """A step for each edge, then for its corrupted copy. Returns the sum of their losses.

    No step is longer than `rate`, and a corrupted edge's is always that long: its gradient
    vanishes with its energy, so plain descent would stall just where it is most wrong.
    """
    gap, loss = np.empty(points.shape[1], np.float32), 0.0
    for at in range(len(edges)):
        own = _fill_gap(points, edges[at, 0], edges[at, 1], gap)
        if own > 0:
            _close_gap(points, edges[at, 0], edges[at, 1], gap, rate / max(1.0, np.sqrt(own)))
        other = _fill_gap(points, corrupted[at, 0], corrupted[at, 1], gap)
        if 0 < other < MARGIN:
            _close_gap(points, corrupted[at, 0], corrupted[at, 1], gap, -rate / np.sqrt(other))
        loss += own + max(0.0, MARGIN - other)
    return loss


@numba.njit(inline="always")
def _fill_gap(points: Any, specific: Any, general: Any, gap: Any) -> Any:
    total = np.float32(0)
    for column in range(len(gap)):
        gap[column] = max(points[general, column] - points[specific, column], np.float32(0))
        total += gap[column] * gap[column]
    return total


@numba.njit(inline="always")
def _close_gap(points: Any, specific: Any, general: Any, gap: Any, share: float) -> None:
    # Reflected at zero, not clipped: a hypernym that sticks there is above everything for good.
    for row, step in ((specific, np.float32(share)), (general, np.float32(-share))):
        for column in range(len(gap)):
            points[row, column] = abs(points[row, column] + step * gap[column])
