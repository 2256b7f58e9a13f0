"""How a model's words were used as labels."""

from itertools import chain, zip_longest

import numpy as np
from numpy.typing import NDArray

from vico.model import Model


def uses_of(model: Model) -> NDArray[np.int64]:
    """(words, 2): as an object and as an attribute. All zeros if the model's counts are gone."""
    counts = model.counts
    uses = {} if counts is None else dict(zip(counts.words, counts.roles.tolist(), strict=True))
    return np.array([uses.get(word, (0, 0)) for word in model.words])


def frequent_labels(model: Model, most: int) -> list[str]:
    """The commonest objects and attributes in turn; an object comes first."""
    columns = list(uses_of(model).T)
    if not np.any(columns):
        # Co-occurrences stand in, but not WordNet's, whose most frequent are such as "entity".
        totals = {name: arrays.frequency for name, arrays in model.type_arrays.items()}
        names = sorted(totals.keys() - {"object_hypernym", "synonym"}) or totals
        total = np.sum([totals[name] for name in names], axis=0, dtype=float)
        columns = [totals.get("context", total), total]
    orders = (np.argsort(-one, kind="stable")[: np.count_nonzero(one)] for one in columns)
    rows = dict.fromkeys(chain.from_iterable(zip_longest(*orders)))
    return [model.words[row] for row in rows if row is not None][:most]
