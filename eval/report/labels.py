"""A model's labels: how they were used, and what the page needs to suggest some by itself."""

from itertools import chain, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vico.model import Model

MOST_LABELS, PARTNERS = 2_000, 100  # that a reader can type, and the weights kept for each


def uses_of(model: Model) -> NDArray[np.int64]:
    """(words, 2): as an object and as an attribute. All zeros if the model's counts are gone."""
    counts = model.counts
    uses = {} if counts is None else dict(zip(counts.words, counts.roles.tolist(), strict=True))
    return np.array([uses.get(word, (0, 0)) for word in model.words])


def frequent_labels(model: Model, most: int) -> list[str]:
    """The commonest objects and attributes in turn; an object comes first."""
    columns = list(uses_of(model).T)
    if not np.any(columns) and model.uses is not None:
        columns = [model.uses.astype(np.int64)]
    if not np.any(columns):
        # Co-occurrences stand in, but not WordNet's, whose most frequent are such as "entity".
        totals = {name: arrays.frequency for name, arrays in model.type_arrays.items()}
        names = sorted(totals.keys() - {"object_hypernym", "synonym"}) or totals
        total = np.sum([totals[name] for name in names], axis=0, dtype=float)
        columns = [totals.get("context", total), total]
    orders = (np.argsort(-one, kind="stable")[: np.count_nonzero(one)] for one in columns)
    rows = dict.fromkeys(chain.from_iterable(zip_longest(*orders)))
    return [model.words[row] for row in rows if row is not None][:most]


def suggestion_weights(model: Model) -> dict[str, Any]:
    """`Suggester.table` in little room: labels by number, and weights in thousandths."""
    counts = model.label_counts
    table = model.suggester.table(counts.labels[: min(counts.objects, MOST_LABELS)], PARTNERS)
    base, rows = table["base"], table["rows"]
    names = list(dict.fromkeys([*rows, *base, *(one[0] for row in rows.values() for one in row)]))
    number = {name: at for at, name in enumerate(names)}
    return {
        "labels": names,
        "total": counts.objects,
        "usual": float(table["usual"]),
        "base": [[number[name], round(1000 * score)] for name, score in base.items()],
        "weights": [
            [
                [number[name], round(1000 * weight), round(1000 * share)]
                for name, weight, share in row
            ]
            for row in rows.values()
        ],
    }
