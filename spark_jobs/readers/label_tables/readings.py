"""How the cells of each column are to be read, judged by the first of them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from spark_jobs.readers.label_tables import headings
from spark_jobs.readers.label_tables.cells import printed, separators
from spark_jobs.readers.label_tables.cells.labels import (
    SCORED_LABEL,
    Reading,
    are_printed,
    holds,
    labels_in,
)
from spark_jobs.readers.label_tables.cells.numbers import number_in
from spark_jobs.readers.label_tables.layout import (
    Sample,
    TableLayout,
    distinct_cells,
    maybe_lists,
    shell_quoted,
)
from spark_jobs.settings import NONE, ReadingSettings
from vico.errors import VicoError
from vico.io.tables import plain_heading


def reading_of(
    sample: Sample, layout: TableLayout, settings: ReadingSettings, at: int, is_flag: bool
) -> Reading:
    """That of a column of objects or attributes."""
    cells = sample.cells(at)
    given = _given_separators(settings.separator, sample.header, at)
    marks = tuple(mark for mark in given if mark != NONE)
    if NONE in given:
        return Reading(marks, is_whole=not marks)
    if is_flag:
        return Reading(is_flag=True)
    distinct = sample.distinct(at)
    bracketed = sum(bool(re.match(printed.BRACKETED, cell)) for cell in distinct)
    reading = Reading(marks, is_bracketed=2 * bracketed > len(distinct))
    is_object = at in layout.uses.get("object", [])
    if reading.is_bracketed or pa.types.is_list(cells.type):
        if is_object:
            _refuse_vectors_of_flags(cells, reading, layout.place(sample.name, at))
            labels = labels_in(cells, reading, layout.place(sample.name, at)).texts
            _refuse_sentences(distinct_cells(labels), (), sample.name, layout, settings, at)
        return reading

    plain = distinct_cells(cells.filter(~are_printed(cells, reading)))
    is_plural = headings.is_plural(sample.header[at])
    is_long = is_object and _is_long(sample, layout, at)
    is_settled = holds(cells, *marks)
    found, doubt = ((), None) if is_settled else separators.judge(plain, is_plural, is_long)
    if is_object and " " not in found:
        _refuse_sentences(plain, (*marks, *found), sample.name, layout, settings, at)
    if doubt:
        raise maybe_lists(layout, sample.name, at, *doubt)
    if not is_settled and "," not in found and holds(cells, "\\,"):  # escaped, so others separate
        found = (*found, ",")
    if is_object and _have_scores(plain, (*marks, *found)):
        reading = replace(reading, has_scores=True)
    if is_settled or found:
        return replace(reading, separators=(*marks, *found))
    unseen = "".join(mark for mark in separators.MARKS if not holds(cells, mark))
    if is_plural and not is_long and "," in unseen and not marks:  # later rows may have several
        marks = (",",)
    unseen = "".join(mark for mark in unseen if mark not in marks)
    return replace(reading, separators=marks, unseen=unseen)


def _have_scores(cells: list[str], marks: tuple[str, ...]) -> bool:
    """Whether every label ends in a confidence. Whole numbers alone, as in `size:1`, are none."""
    items = labels_in(pa.array(cells, pa.string()), Reading(marks, is_whole=True), "").texts
    found = [re.match(SCORED_LABEL, item[-300:]) for item in distinct_cells(items)]
    return all(found) and any(one and not one["score"].isdigit() for one in found)


def _refuse_sentences(
    cells: list[str],
    marks: Sequence[str],
    name: str,
    layout: TableLayout,
    settings: ReadingSettings,
    at: int,
) -> None:
    if (sentence := separators.sentence_among(cells)) and not _are_phrases(cells, marks):
        instead = " in place of --object-column" if settings.object_column else ""
        raise VicoError(
            f"{layout.place(name, at)} holds sentences, such as {sentence[:80]!r}. Give "
            f"--caption-column {shell_quoted(layout.header[at].strip())}{instead} to count their "
            f"nouns, or {layout.separator_flag(at, NONE)} if each cell is one label."
        )


def _are_phrases(cells: list[str], marks: Sequence[str]) -> bool:
    """Whether what reads as sentences is lists, of which only a few items are long."""
    pattern = "|".join(re.escape(mark) for mark in marks if mark.strip(" "))
    lists = [re.split(pattern, cell) for cell in cells] if pattern else []
    items = [item for items in lists for item in items]
    return len(items) > 2 * len(lists) and not separators.sentence_among(items)


def _given_separators(given: Sequence[str], header: Sequence[str], at: int) -> list[str]:
    """Those given for this column, as HEADING=TEXT, or else those given for all."""
    own, general = [], []
    for value in given:
        heading, _, text = value.partition("=")
        if not (text and re.search(r"\w", heading)):
            general.append(value)
        elif plain_heading(heading) == plain_heading(header[at]):
            own.append(text)
    return [text.replace(r"\n", "\n").replace(r"\t", "\t") for text in own or general if text]


def _is_long(sample: Sample, layout: TableLayout, at: int) -> bool:
    """Whether images have their labels on several rows. Such a table has no need of lists."""
    if "image" not in layout.uses:
        return False
    rows = zip(
        sample.cells(layout.uses["image"][0]).to_pylist(), sample.cells(at).to_pylist(), strict=True
    )
    pairs = {row for row in rows if row[1] and row[1].strip()}
    return len(pairs) > 1.25 * len({image for image, _ in pairs})


def _refuse_vectors_of_flags(cells: pa.Array, reading: Reading, place: str) -> None:
    row, texts, _ = labels_in(cells, reading, place)
    lengths = np.unique(np.unique(row, return_counts=True)[1])
    values = set(map(number_in, distinct_cells(texts)))
    if len(lengths) == 1 and lengths[0] > 2 and values in ({0, 1}, {-1, 1}):
        raise VicoError(
            f"{place} holds {lengths[0]} flags in each cell, and does not say what they stand "
            "for. Give each a column with its label as the heading."
        )
