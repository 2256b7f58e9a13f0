"""Choosing how far a type's scores are trusted as log counts, on pairs hidden for that purpose.

The held-out task scores other pairs, which nothing here sees.
"""

import numpy as np
from numpy.typing import NDArray

from vico.formats.model_files import TypeArrays
from vico.queries.predicting import log_frequencies, predicted_log_counts

FEWEST_PAIRS = 3
CLEARLY_BETTER = 0.95  # times the error of frequencies alone
USUAL_TRUST, USUAL_TRUST_PAIRS = 0.7, 30  # A few pairs say little, so their estimate leans on this.
AS_FITTED = np.array([1, 0, 0], np.float32)


def calibrated(
    vectors: NDArray[np.float32],
    arrays: TypeArrays,
    validation: NDArray[np.int64],
    sample: NDArray[np.int64],
) -> TypeArrays:
    """The mildest correction that clearly beats word frequencies alone: none, then shrinking
    towards the mean, which keeps the order of pairs, and last mixing in the frequencies."""
    arrays = arrays._replace(calibration=AS_FITTED)
    if min(len(validation), len(sample)) < FEWEST_PAIRS:
        return arrays
    rows, columns, counts = validation.T
    targets, frequencies = np.log(counts), log_frequencies(arrays, rows, columns)
    fitted = predicted_log_counts(vectors, arrays, rows, columns)
    baseline = _error(np.polyval(_line(frequencies, targets), frequencies), targets)
    # With few pairs a lead may be luck, so it must be larger.
    goal = baseline * (CLEARLY_BETTER - len(targets) ** -0.5)
    if _error(fitted, targets) <= goal:
        return arrays

    # A hidden pair's own count is not in its words' totals, so leave the sample's out too.
    others = arrays.frequency[sample[:, :2]] - sample[:, 2:]
    sample_targets = np.log(sample[:, 2])
    for line in (0, sample_targets.mean()), _line(np.log(others.clip(1)).sum(1), sample_targets):
        guesses = np.polyval(line, frequencies)
        gain = fitted - guesses
        trust = np.clip(gain @ (targets - guesses) / max(gain @ gain, 1e-12), 0, 1)
        trust = np.average([trust, USUAL_TRUST], weights=[len(targets), USUAL_TRUST_PAIRS])
        if _error(guesses + trust * gain, targets) <= goal:
            break
    return arrays._replace(calibration=np.array([trust, *np.multiply(1 - trust, line)], np.float32))


def _line(x: NDArray[np.floating], y: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.linalg.lstsq(np.vander(x, 2), y)[0]


def _error(predicted: NDArray[np.floating], targets: NDArray[np.floating]) -> float:
    return float(np.sqrt(np.mean((predicted - targets) ** 2)))
