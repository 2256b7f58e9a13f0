"""Cells that hold a confidence, or say yes or no."""

import math
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "x", "✓", "✔", "present", "wahr", "vrai"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "unsure", "absent", "falsch", "faux"], 0.0),
    **dict.fromkeys(["", "-", "na", "n/a", "#n/a", "null", "none", "\\n"], math.nan),
}


def number_in(cell: str) -> float | None:
    """Yes is 1, no is 0 and a blank is NaN. None for any other text."""
    text = cell.strip().lower()
    if text in _WORDS:
        return _WORDS[text]
    try:
        digits = text.removeprefix("'").removesuffix("%").replace(",", ".").replace("\u2212", "-")
        return float(digits) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None


def numbers_in(cells: pa.Array) -> NDArray[np.float64]:
    """`number_in` for a column. Raises ValueError with the first cell that holds other text."""
    with suppress(pa.ArrowInvalid):
        return np.asarray(pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False))
    encoded = cells.fill_null("").dictionary_encode()
    values = []
    for cell in encoded.dictionary.to_pylist():
        if (value := number_in(cell)) is None:
            raise ValueError(cell)
        values.append(value)
    return np.array(values, np.float64)[encoded.indices.to_numpy()]
