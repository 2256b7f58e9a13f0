"""How sure a table is of its labels: by a confidence, a list of them, or a yes or no."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from spark_jobs.readers.label_tables.cells.labels import Reading, labels_in
from spark_jobs.readers.label_tables.cells.numbers import numbers_in
from spark_jobs.readers.label_tables.headings import key_of
from spark_jobs.readers.label_tables.layout import Sample, TableLayout, shell_quoted
from spark_jobs.settings import NONE, ReadingSettings
from vico.errors import VicoError


def scores_in(sample: Sample, at: int, reading: Reading) -> tuple[np.ndarray, bool]:
    """The first confidences that are given, and whether cells hold lists of them."""
    cells = sample.cells(at)
    are_lists = pa.types.is_list(cells.type) or sample.numbers(at) is None
    values = numbers_in(labels_in(cells, reading, sample.name).texts if are_lists else cells)
    return values[~np.isnan(values)], are_lists


def with_confidence(sample: Sample, layout: TableLayout, settings: ReadingSettings) -> TableLayout:
    (at,), objects = layout.uses["confidence"], layout.uses.get("object", [])
    marks = layout.readings[objects[0]].separators if objects else ()
    reading = Reading(marks, is_bracketed=True)
    try:
        values, are_lists = scores_in(sample, at, reading)
    except ValueError as error:
        raise _no_confidence(layout, sample.name, str(error)) from None
    if are_lists:
        layout.readings[at] = reading
    elif not settings.confidence_column and _may_be_ratings(sample, layout, at, values):
        raise VicoError(
            f"{layout.place(sample.name, at)} holds whole numbers up to {values.max():g}. Add "
            f"--confidence-column {shell_quoted(layout.header[at].strip())} if they are the "
            f"labels' confidence in percent, or --confidence-column {NONE} if they are ratings."
        )
    return replace(layout, full_confidence=100 if values.max(initial=0) > 10 else 1)


def _may_be_ratings(sample: Sample, layout: TableLayout, at: int, values: np.ndarray) -> bool:
    """A rating is of the picture, so it is the same on all of an image's rows."""
    is_plain = key_of(layout.header[at]) in ("score", "scores")
    if not is_plain or values.max(initial=0) <= 10 or (values % 1).any():
        return False
    if "image" not in layout.uses:
        return True
    ids, scores = (sample.cells(column).to_pylist() for column in (layout.uses["image"][0], at))
    pairs = {pair for pair in zip(ids, scores, strict=True) if all(pair)}
    return len(pairs) == len({image for image, _ in pairs})


def confidences(
    layout: TableLayout,
    cells: Mapping[int, pa.Array],
    name: str,
    row: np.ndarray,
    own: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """That of each row, and of each object, whose rows are `row`. NaN where none is given.

    `own` is what the objects' cells say themselves.
    """
    of_row = np.full(len(cells[layout.positions[0]]), np.nan, np.float32)
    for at in layout.uses.get("confidence", []):
        texts, scored = cells[at], None
        if reading := layout.readings.get(at):
            scored, texts, _ = labels_in(texts, reading, layout.place(name, at))
        try:
            values = numbers_in(texts) / layout.full_confidence
            if (values > 1.001).any():
                raise ValueError(texts[int(np.nanargmax(values))].as_py())
        except ValueError as error:
            raise _no_confidence(layout, name, str(error)) from None
        if scored is None:
            of_row[:] = values
            continue
        labels, scores = (np.bincount(owner, minlength=len(of_row)) for owner in (row, scored))
        if ((labels != scores) & (scores > 1)).any() or len(layout.uses.get("object", [])) != 1:
            place = layout.place(name, at)
            raise VicoError(f"{place} does not hold one score for each label of its row.")
        # Each object takes its entry in the row's list. A single score serves the whole row.
        rank = (np.arange(len(row)) - np.searchsorted(row, row)) * (scores[row] > 1)
        entry = (np.cumsum(scores) - scores)[row] + rank
        own = np.append(values, np.nan)[np.where(scores[row] > 0, entry, -1)]
    for at in layout.uses.get("presence", []):
        try:
            of_row[numbers_in(cells[at]) <= 0] = 0
        except ValueError as error:
            place = layout.place(name, at)
            raise VicoError(f"{place} holds {str(error)[:80]!r}, not yes or no.") from None
    return of_row, of_row[row] if own is None else np.fmin(of_row[row], own)


def _no_confidence(layout: TableLayout, name: str, cell: str) -> VicoError:
    return VicoError(
        f"{layout.place(name, layout.uses['confidence'][0])} holds {cell[:80]!r}, where a "
        f"confidence from 0 to {layout.full_confidence} is expected. Correct the column, or add "
        f"--confidence-column {NONE} to count every row."
    )
