"""A model's loss on all of its counts, computed apart from the trainer's own code."""

import numpy as np
from scipy import sparse

from vico.counts import Counts
from vico.formats.model_files import ModelArrays

CHUNK = 200_000
MOST_ZERO_PAIRS = 3_000_000


def error_and_hinge(model: ModelArrays, counts: Counts) -> tuple[float, float]:
    """Summed over types: mean squared error on all non-zero entries, held-out ones too, and mean
    hinge on a sample of the paper recipe's zero pairs."""
    if list(model.words) != counts.words:
        raise ValueError("The model must have all the words of the counts.")
    matrices = {name: counts.matrix(name) for name in model.types}
    in_any_type = sparse.triu(sum(matrix > 0 for matrix in matrices.values()), k=1).tocsr()
    error = hinge = 0.0
    for name, matrix in matrices.items():
        seen = sparse.triu(matrix).tocoo()
        misses = _scores(model, name, seen.row, seen.col) - np.log(seen.data)
        error += np.average(misses**2, weights=1 + (seen.row != seen.col))
        rows, columns = (in_any_type > (matrix > 0)).nonzero()
        stride = len(rows) // MOST_ZERO_PAIRS + 1
        hinge += _scores(model, name, rows[::stride], columns[::stride]).clip(0).mean(dtype=float)
    return float(error), float(hinge)


def _scores(model: ModelArrays, name: str, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    space, bias = model.vectors @ model.types[name].head.T, model.types[name].bias
    chunks = (slice(start, start + CHUNK) for start in range(0, len(rows), CHUNK))
    dots = [np.einsum("ij,ij->i", space[rows[chunk]], space[columns[chunk]]) for chunk in chunks]
    return np.concatenate(dots) + bias[rows] + bias[columns]
