"""What the report's search box needs. The browser finds the neighbours itself, since a table of
them for every word and type would take longer to make than all the tasks together."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vico.model import Model
from vico.vectors import Vectors
from vico_eval.harness.contenders import Contender
from vico_eval.report.labels import frequent_labels

MOST_NUMBERS = 8_000_000  # a byte each, over all the vectors
SUGGESTIONS = 20


def search_tables(contenders: Sequence[Contender]) -> list[dict[str, Any]]:
    given = [one for one in contenders if one.kind == "given" and one.vectors]
    given += [one for one in contenders if one.kind == "text" and one.vectors]
    most_words = MOST_NUMBERS // max(1, sum(one.dim for one in given))
    return [_table(one.name, one.vectors, most_words) for one in given if one.vectors]


def _table(name: str, vectors: Vectors, most_words: int) -> dict[str, Any]:
    types = vectors.type_arrays if isinstance(vectors, Model) else {}
    usage = np.zeros(len(vectors))  # With no types, a file's own order stands.
    for arrays in types.values():
        usage += arrays.frequency / max(1, arrays.frequency.sum())
    rows = np.argsort(-usage, kind="stable")[:most_words]
    table = vectors.vectors[rows]
    # Cosines do not depend on a row's length, so each row can use the whole range of a byte.
    largest = np.abs(table).max(axis=1, keepdims=True).clip(min=1e-30)
    words = [vectors.words[row] for row in rows]
    labels = frequent_labels(vectors, SUGGESTIONS) if isinstance(vectors, Model) else []
    return {
        "name": name,
        "words": words,
        "suggestions": [label for label in labels if label in words],
        "total": len(vectors) if types else None,
        "vectors": _encode((127 * table / largest).round().astype(np.int8)),
        "types": [
            {
                "name": type_name,
                "head": _encode(arrays.head.astype("<f4")),
                "present": _encode(arrays.frequency[rows] > 0),
            }
            for type_name, arrays in types.items()
        ],
    }


def _encode(array: NDArray[Any]) -> str:
    return base64.b64encode(array.tobytes()).decode()
