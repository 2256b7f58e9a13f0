"""What the report's search box needs. The browser finds the neighbours itself, since a table of
them for every word and type would take longer to make than all the tasks together."""

import base64
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vico.lexicon.inflections import spelling_key
from vico.model import Model
from vico.queries.label_lists import most_asked, uses_asked
from vico.text.computed import ComputedVectors
from vico.text.joining import main_labels
from vico.text.text_vectors import tabulated
from vico.vectors import Vectors
from vico_eval.harness.contenders import Contender
from vico_eval.report.labels import frequent_labels

MOST_NUMBERS = 8_000_000  # a byte each, over all the vectors
COMMONEST = 12
_REGULAR = re.compile(r"(.+) \1(|e?s|ing|ed)|(.+)e \3(ing|ed)|(.+)y \5(ies|ied)")  # lemma and form


def search_tables(contenders: Sequence[Contender]) -> list[dict[str, Any]]:
    given = [one for one in contenders if one.kind == "given" and one.vectors]
    given += [one for one in contenders if one.kind == "text" and one.vectors]
    given = [one for one in given if one.vectors and not one.vectors.why_no_neighbors]
    most_words = MOST_NUMBERS // max(1, sum(one.dim for one in given))
    return [_table(one.name, one.vectors, most_words) for one in given if one.vectors]


def _table(name: str, vectors: Vectors, most_words: int) -> dict[str, Any]:
    total = len(vectors) if isinstance(vectors, Model | ComputedVectors) else None
    if isinstance(vectors, ComputedVectors):  # Encoding every word could take minutes.
        vectors = tabulated(vectors, main_labels(vectors))
    types = vectors.type_arrays if isinstance(vectors, Model) else {}
    usage = np.zeros(len(vectors))  # With no types, a file's own order stands.
    for arrays in types.values():
        usage += arrays.frequency / max(1, arrays.frequency.sum())
    uses = vectors.uses if vectors.uses is not None and vectors.uses.any() else None
    rows = np.lexsort([-usage, *([] if uses is None else [-uses.astype(float)])])[:most_words]
    table = vectors.vectors[rows]
    scales = np.abs(table).max(axis=1, keepdims=True).clip(min=1e-30) / 127
    words = [vectors.words[row] for row in rows]
    labels = frequent_labels(vectors, COMMONEST) if isinstance(vectors, Model) else []
    counted = np.ones(len(vectors)) if uses is None else uses
    return {
        "name": name,
        "words": words,
        "commonest": [label for label in labels if label in words],
        "total": total,
        "vectors": _encode((table / scales).round().astype(np.int8)),
        "scales": _encode(scales.astype("<f4")),
        "spellings": _encode(
            np.arange(len(rows), dtype="<i4") if uses is None else _spellings(words, uses[rows])
        ),
        "uses": _encode(counted[rows].astype("<f4")),
        "asked": _encode(uses_asked(counted[rows]).astype("<f4")),
        "mostAsked": most_asked(counted),
        "types": [
            {
                "name": type_name,
                "head": _encode(arrays.head.astype("<f4")),
                "present": _encode(arrays.frequency[rows] > 0),
                "mostAsked": most_asked(counted[arrays.frequency > 0]),
            }
            for type_name, arrays in types.items()
        ],
    }


def _spellings(words: Sequence[str], uses: NDArray[Any]) -> NDArray[np.int32]:
    """A number that the spellings of one label share, and -1 for a word that is no label."""
    numbers: dict[str, int] = {}
    return np.array(
        [
            numbers.setdefault(spelling_key(word), len(numbers)) if used else -1
            for word, used in zip(words, uses, strict=True)
        ],
        "<i4",
    )


def irregular_forms(words: Iterable[str]) -> list[tuple[str, str]]:
    """Such as mice and mouse. The page undoes the regular endings itself."""
    from simplemma.strategies import DefaultDictionaryFactory

    lasts = {word.rpartition(" ")[2] for word in words}
    return [
        (form, lemma)
        for form, lemma in DefaultDictionaryFactory().get_dictionary("en").items()
        if lemma in lasts and form.islower() and not _REGULAR.fullmatch(f"{lemma} {form}")
    ]


def _encode(array: NDArray[Any]) -> str:
    return base64.b64encode(array.tobytes()).decode()
