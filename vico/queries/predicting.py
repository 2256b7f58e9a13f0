"""From a model's score for a pair to a log count that is possible."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vico.formats.model_files import TypeArrays

NEVER = -1000.0  # the log count of any pair with a word that the type lacks
# Two words that meet do so at least once, so a score below 0 says only how unlikely that is.
SLOPE_BELOW_ZERO = 0.05
FADE = 2


def predicted_log_counts(
    vectors: NDArray[np.float32], arrays: TypeArrays, rows: ArrayLike, columns: ArrayLike
) -> NDArray[np.float32]:
    rows, columns = np.asarray(rows, np.intp), np.asarray(columns, np.intp)
    left, right = vectors[rows] @ arrays.head.T, vectors[columns] @ arrays.head.T
    scores = (left * right).sum(axis=1) + arrays.bias[rows] + arrays.bias[columns]
    ceiling = np.minimum(log_ceiling(arrays, rows), log_ceiling(arrays, columns))
    if arrays.calibration is not None:
        trust, slope, intercept = arrays.calibration
        guesses = (slope * log_frequencies(arrays, rows, columns) + intercept).clip(min=0)
        # The guess fades as the score says more clearly that the two words never meet.
        guesses *= np.exp(FADE * trust * scores.clip(max=0))
        scores = (
            trust * np.minimum(np.maximum(scores, SLOPE_BELOW_ZERO * scores), ceiling) + guesses
        )
    return np.where(ceiling > NEVER, np.minimum(scores, ceiling), NEVER).astype(np.float32)


def log_frequencies(
    arrays: TypeArrays, rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> NDArray[np.float64]:
    return np.log(arrays.frequency[rows].clip(1)) + np.log(arrays.frequency[columns].clip(1))


def log_ceiling(arrays: TypeArrays, rows: NDArray[np.intp]) -> NDArray[np.float32]:
    """No pair passes either word's total, nor, where the model knows it, its largest count."""
    totals = arrays.frequency[rows]
    # Rounded down, so that the count itself does not pass the total by a rounding error.
    ceiling = np.nextafter(np.log(totals.clip(1)).astype(np.float32), np.float32(0))
    if arrays.log_largest is not None:
        ceiling = np.minimum(ceiling, arrays.log_largest[rows])
    return np.where(totals > 0, ceiling, np.float32(NEVER))
