"""Order embeddings (Vendrov et al. 2016): a concept lies above its hypernyms in every dimension."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from eval.tasks.hypernyms.edges import Edges, Questions, as_matrix, corrupt
from vico.vectors import Floats

DIM = 50
MARGIN = 1.0
LEARNING_RATE = 0.1
EPOCHS = 30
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
    squares = np.full(len(points), 1e-6, np.float32)
    known = as_matrix(training, len(points))
    best_accuracy, best = -1.0, Order(start, 0)
    for _ in range(EPOCHS):
        edges = training.take(random.permutation(len(training)), axis=0)
        corrupted = corrupt(edges, len(points), random)
        descend(points, squares, edges, corrupted, known.indptr, known.indices, LEARNING_RATE)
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


@numba.njit(cache=True, fastmath=True, nogil=True)
def descend(
    points: Any, squares: Any, edges: Any, corrupted: Any, starts: Any, ancestors: Any, rate: float
) -> float:
    """A step for each edge, then for its corrupted copy unless that is a training edge too, as
    the sparse rows `starts` and `ancestors` tell. Returns the sum of their losses."""
    gap, loss = np.empty(points.shape[1], np.float32), 0.0
    for at in range(len(edges)):
        specific, general = edges[at, 0], edges[at, 1]
        own = _fill_gap(points, specific, general, gap)
        loss += own
        if own > 0:
            _move(points, squares, specific, gap, own, rate)
            _move(points, squares, general, gap, own, -rate)

        specific, general = corrupted[at, 0], corrupted[at, 1]
        if general in ancestors[starts[specific] : starts[specific + 1]]:
            continue
        other = _fill_gap(points, specific, general, gap)
        loss += max(0.0, MARGIN - other)
        if 0 < other < MARGIN:
            _move(points, squares, specific, gap, other, -rate)
            _move(points, squares, general, gap, other, rate)
    return loss


@numba.njit(inline="always")
def _fill_gap(points: Any, specific: Any, general: Any, gap: Any) -> Any:
    total = np.float32(0)
    for column in range(len(gap)):
        gap[column] = max(points[general, column] - points[specific, column], np.float32(0))
        total += gap[column] * gap[column]
    return total


@numba.njit(inline="always")
def _move(points: Any, squares: Any, row: Any, gap: Any, gap_squared: Any, rate: float) -> None:
    """Adagrad with one sum of squares a concept, kept non-negative."""
    squares[row] += gap_squared
    step = np.float32(rate / np.sqrt(squares[row]))
    for column in range(len(gap)):
        points[row, column] = max(points[row, column] + step * gap[column], np.float32(0))
