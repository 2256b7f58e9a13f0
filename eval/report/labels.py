"""How a model's words were used as labels."""

import numpy as np
from numpy.typing import NDArray

from vico.counts import load_counts
from vico.errors import VicoError
from vico.model import Model


def uses_of(model: Model) -> NDArray[np.int64]:
    """(words, 2): as an object and as an attribute. All zeros if the model's counts are gone."""
    try:
        counts = load_counts(model.manifest.statistics["counts"]["uri"])
        uses = dict(zip(counts.words, counts.roles.tolist(), strict=True))
    except (KeyError, OSError, VicoError):
        uses = {}
    return np.array([uses.get(word, (0, 0)) for word in model.words])


def frequent_labels(model: Model, most: int) -> list[str]:
    """The commonest object, and then the other labels by their uses."""
    uses = uses_of(model)
    as_object, frequency = uses[:, 0], uses.sum(axis=1)
    if not uses.any():
        # Co-occurrences stand in, but not WordNet's, whose most frequent are such as "entity".
        totals = {name: arrays.frequency for name, arrays in model.type_arrays.items()}
        names = sorted(totals.keys() - {"object_hypernym", "synonym"}) or totals
        frequency = np.sum([totals[name] for name in names], axis=0, dtype=float)
        as_object = totals.get("context", frequency)
    rows = dict.fromkeys([as_object.argmax(), *np.argsort(-frequency, kind="stable")[:most]])
    return [model.words[row] for row in rows if frequency[row]][:most]
