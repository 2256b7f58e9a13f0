"""The labels in a table's column, whose cells may each hold several."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers.label_tables.cells import printed
from spark_jobs.readers.label_tables.cells.numbers import numbers_in
from spark_jobs.readers.mentions import flatten
from vico.errors import VicoError

# As Chinese, Japanese and Arabic are typed.
WIDE_FORMS = {",": "\uff0c\u3001\u060c", ";": "\uff1b", "|": "\uff5c"}
_KEPT = "\x1f"  # stands in for a separator that is escaped or quoted
SCORED_LABEL = r"^\s*(?P<label>.*?\S)\s*[:=(]\s*(?P<score>[01]?\.\d+|[01]|[\d.]+%)\)?\s*$"
_QUOTED_ITEM = r'(^|,\s*)"([^"]*)"'


@dataclass(frozen=True)
class Reading:
    """How the cells of one column become labels."""

    separators: tuple[str, ...] = ()
    is_whole: bool = False  # each cell is one label, whatever it looks like
    is_bracketed: bool = False  # [a, b] is a list even with no quotes
    is_flag: bool = False  # the heading is the label, and cells say yes or no
    has_scores: bool = False  # as in `cup:0.9` or `cup (90%)`
    unseen: str = ""  # separators that the first rows lacked, and so could not judge


class Labels(NamedTuple):
    row: np.ndarray  # in order
    texts: pa.Array
    confidence: np.ndarray | None = None  # where the cells themselves give it


def holds(cells: pa.Array, *texts: str) -> bool:
    """Whether any of these is in the cells. Quick, and may say so wrongly across two cells."""
    if not len(cells):
        return False
    _, offsets, content = cells.buffers()
    edges = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    joined = content[edges[0] : edges[-1]].to_pybytes()
    # Single bytes are found many times faster, and one that is missing settles it.
    return any(all(b in joined for b in text) and text in joined for text in map(str.encode, texts))


def are_printed(cells: pa.Array, reading: Reading) -> np.ndarray:
    if reading.is_whole or not (reading.is_bracketed or holds(cells, "[", "{", "(")):
        return np.zeros(len(cells), bool)
    pattern = printed.QUOTED_LIST + (f"|{printed.BRACKETED}" if reading.is_bracketed else "")
    return np.asarray(pc.match_substring_regex(cells, pattern))


def labels_in(cells: pa.Array, reading: Reading, place: str) -> Labels:
    """Blank ones too, so that they stay in step with a list of scores."""
    if pa.types.is_list(cells.type):
        return Labels(*flatten(cells))
    cells = cells.fill_null("")
    if reading.has_scores:
        row, texts = _split(cells, reading.separators)
        parts = pc.extract_regex(texts, SCORED_LABEL).flatten()
        return Labels(row, pc.coalesce(parts[0], texts), numbers_in(parts[1]))
    if reading.is_bracketed:  # Among lists, these stand for a missing one.
        cells = pc.if_else(pc.is_in(cells, pa.array(printed.NULLS)), "", cells)
    return _listed(cells, reading, place)


def _listed(cells: pa.Array, reading: Reading, place: str) -> Labels:
    left = are_printed(cells, reading)
    if not left.any():
        return Labels(*_split(cells, reading.separators))

    parts = []

    def add(rows: np.ndarray, found: Labels) -> None:
        scores = np.full(len(found.row), np.nan) if found.confidence is None else found.confidence
        parts.append((np.flatnonzero(rows)[found.row], found.texts, scores))

    add(~left, Labels(*_split(cells.filter(~left), reading.separators)))
    for quote in "'\"":  # In most lists, the labels are every second piece between quotes.
        simple = rf"^\[(\s*{quote}[^{quote}\\]*{quote},?)*\s*\]$"
        rows = left & np.asarray(pc.match_substring_regex(cells, simple))
        row, pieces = flatten(pc.split_pattern(cells.filter(rows), quote))
        is_label = (np.arange(len(row)) - row) % 2 == 1  # each row has an odd number of pieces
        add(rows, Labels(row[is_label], pieces.filter(is_label)))
        left = left & ~rows
    add(left, _parsed(cells.filter(left), place))
    owners, texts, scores = zip(*parts, strict=True)
    row, confidence = np.concatenate(owners), np.concatenate(scores)
    order = np.argsort(row, kind="stable")
    given = None if np.isnan(confidence).all() else confidence[order]
    return Labels(row[order], pa.concat_arrays(texts).take(order), given)


def _parsed(cells: pa.Array, place: str) -> Labels:
    encoded, lists = cells.dictionary_encode(), []
    for cell in encoded.dictionary.to_pylist():
        try:
            items = printed.items_of(cell)
        except ValueError as error:
            raise VicoError(f"{place}: the list {cell[:80]!r} {error}.") from None
        lists.append([(cell, np.nan)] if items is None else items)
    texts = pa.array([[text for text, _ in items] for items in lists], pa.list_(pa.string()))
    scores = pa.array([[float(s) for _, s in items] for items in lists], pa.list_(pa.float64()))
    return Labels(
        *flatten(texts.take(encoded.indices)), scores.take(encoded.indices).flatten().to_numpy()
    )


def _split(cells: pa.Array, separators: tuple[str, ...]) -> tuple[np.ndarray, pa.Array]:
    row = np.arange(len(cells))
    for separator in separators:
        mark = separator.strip(" ") or separator
        for wide in WIDE_FORMS.get(mark, ""):
            if holds(cells, wide):
                cells = pc.replace_substring(cells, wide, separator)
        if has_escapes := holds(cells, f"\\{mark}"):
            cells = pc.replace_substring(cells, f"\\{mark}", _KEPT)
        if has_quotes := mark == "," and holds(cells, '"'):
            is_quoted = pc.match_substring_regex(cells, _QUOTED_ITEM)
            kept = pa.array(
                map(_with_quoted_commas_kept, cells.filter(is_quoted).to_pylist()), pa.string()
            )
            cells = pc.replace_with_mask(cells, is_quoted, kept)
        at, cells = flatten(pc.split_pattern(cells, separator))
        row = row[at]
        if has_escapes or has_quotes:
            cells = pc.replace_substring(cells, _KEPT, mark)
    return row, cells


def _with_quoted_commas_kept(cell: str) -> str:
    return re.sub(
        _QUOTED_ITEM + r"(?=\s*(,|$))", lambda item: item[1] + item[2].replace(",", _KEPT), cell
    )
