"""The labels and captions in a table's columns, whichever images they belong to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers.label_tables import headings
from spark_jobs.readers.label_tables.cells import separators
from spark_jobs.readers.label_tables.cells.labels import (
    WIDE_FORMS,
    Labels,
    Reading,
    are_printed,
    holds,
    labels_in,
)
from spark_jobs.readers.label_tables.cells.numbers import numbers_in
from spark_jobs.readers.label_tables.layout import TableLayout, distinct_cells, maybe_lists
from spark_jobs.readers.mentions import flatten, normalized
from spark_jobs.readers.splits import FileSplit, Lookups
from spark_jobs.settings import NONE
from vico.errors import VicoError

_CLASS_ID = r"^\s*/[mg]/\w+\s*$"  # Open Images'


@dataclass
class Columns:
    """Those of some rows of a table."""

    split: FileSplit
    lookups: Lookups
    layout: TableLayout
    cells: Mapping[int, pa.Array]  # of each column that has a use, by its position

    def text(self, use: str) -> pa.Array:
        return self.cells[self.layout.uses[use][0]].fill_null("")

    def labels(self, use: str) -> Labels:
        found = [self._labels_of(at) for at in self.layout.uses.get(use, [])]
        if len(found) == 1:
            return found[0]
        row = np.concatenate([np.zeros(0, np.int64), *(part.row for part in found)])
        texts = pa.concat_arrays([pa.array([], pa.string()), *(part.texts for part in found)])
        if all(part.confidence is None for part in found):
            return Labels(row, texts)
        scores = [
            np.full(len(p.row), np.nan) if p.confidence is None else p.confidence for p in found
        ]
        return Labels(row, texts, np.concatenate(scores))

    def _labels_of(self, at: int) -> Labels:
        cells, reading = self.cells[at], self.layout.readings[at]
        place, heading = self.layout.place(self.split.name, at), self.layout.header[at].strip()
        if reading.is_flag:
            return self._flagged(at)
        if pa.types.is_string(cells.type):
            cells = self._with_display_names(at, cells.fill_null(""))
            self._refuse_late_lists(at, cells)
            self._describe_lists(heading, cells, reading)
        row, texts, confidence = labels_in(cells, reading, place)
        if confidence is not None and np.nanmax(confidence) > 10:
            confidence = confidence / 100
        return Labels(row, texts.fill_null(""), confidence)

    def _flagged(self, at: int) -> Labels:
        settings = self.lookups.settings
        is_named = bool(settings.object_column) or at not in self.layout.uses.get("object", [])
        try:
            values = numbers_in(self.cells[at])
            if (is_stray := values > 1 if is_named else np.isinf(values)).any():
                raise ValueError(f"{values[is_stray][0]:g}")
        except ValueError as error:
            flag = self.layout.separator_flag(at, NONE)
            remedy = f", or add {flag} if the cells themselves are the labels" * is_named
            raise VicoError(
                f"{self.layout.place(self.split.name, at)} holds flags, but also "
                f"{str(error)[:80]!r}. Correct that cell{remedy}."
            ) from None
        row = np.flatnonzero(~np.isnan(values) & ~self.lookups.screen.is_absent(values))
        return Labels(row, pa.repeat(self.layout.header[at], len(row)))

    def _refuse_late_lists(self, at: int, cells: pa.Array) -> None:
        """Earlier rows, perhaps another task's, have been read as single labels."""
        reading = self.layout.readings[at]
        if reading.unseen and holds(cells, *reading.unseen):
            plain = distinct_cells(cells.filter(~are_printed(cells, reading))[::-1])
            verdict = separators.judge(
                plain, headings.is_plural(self.layout.header[at]), is_long=True
            )
            for mark in verdict.separators:
                if mark[0] in reading.unseen:
                    cell = next((cell for cell in plain if mark in cell), plain[0])
                    raise maybe_lists(self.layout, self.split.name, at, mark, cell)

    def _with_display_names(self, at: int, cells: pa.Array) -> pa.Array:
        """Open Images' point labels give some classes by name alone."""
        if "display name" not in self.layout.uses or at not in self.layout.uses.get("object", []):
            return cells
        names = self.text("display name")
        is_needed = pc.equal(cells, "")
        if self.lookups.class_names is None:
            is_needed = pc.or_(is_needed, pc.match_substring_regex(cells, _CLASS_ID))
        return pc.if_else(pc.and_(is_needed, pc.not_equal(names, "")), names, cells)

    def captions(self, at: int) -> Labels:
        cells = self.cells[at]
        if pa.types.is_string(cells.type):
            row, texts = np.arange(len(cells)), cells
            if pc.all(pc.match_substring_regex(cells, r"""(?s)^(\[['"].*['"]\]|\[\])?$""")).as_py():
                row, texts, _ = labels_in(cells, Reading(), self.layout.place(self.split.name, at))
        else:
            row, texts = flatten(cells)
        is_filled = np.asarray(pc.not_equal(pc.utf8_trim_whitespace(texts.fill_null("")), ""))
        return Labels(row[is_filled], texts.filter(is_filled))

    def words(self, labels: pa.Array) -> tuple[pa.DictionaryArray, np.ndarray]:
        """Also which of them are class ids with no name."""
        encoded, class_names = labels.dictionary_encode(), self.lookups.class_names
        distinct, is_id = encoded.dictionary, np.zeros(len(encoded.dictionary), bool)
        if class_names is not None:
            names = (
                class_names.get(re.sub(r"^(\d+)\.0$", r"\1", c.strip()), c)
                for c in distinct.to_pylist()
            )
            distinct = pa.array(names, pa.string())
        if holds(distinct, "/m/", "/g/"):
            is_id = np.asarray(pc.match_substring_regex(distinct, _CLASS_ID))
        if is_id.any() and class_names is None:
            raise VicoError(
                f"{self.split.name} has class ids such as {distinct.filter(is_id)[0].as_py()!r}. "
                "Give the table of their names (Open Images' class-descriptions.csv) with "
                "--class-names."
            )
        names = pc.if_else(is_id, pc.utf8_trim_whitespace(distinct), normalized(distinct))
        words = pa.DictionaryArray.from_arrays(encoded.indices, names, safe=False)
        return self.lookups.screen.with_aliases(words), is_id[encoded.indices.to_numpy()]

    def describe(self) -> None:
        header, uses, readings = self.layout.header, self.layout.uses, self.layout.readings
        for use, positions in (uses | {"unread": headings.unread_columns(header, uses)}).items():
            for at in positions:
                kind = f"{use} flag" if at in readings and readings[at].is_flag else use
                self.split.diagnostics.columns.add((kind, header[at].strip()))
        if "image" not in uses:
            self.split.diagnostics.columns.add(("row per image", ""))

    def _describe_lists(self, heading: str, cells: pa.Array, reading: Reading) -> None:
        said = self.split.diagnostics.columns
        if (is_printed := are_printed(cells, reading)).any():
            said.add(("printed lists", heading))
            cells = cells.filter(~is_printed)
        for mark in reading.separators:
            if holds(cells, mark, *WIDE_FORMS.get(mark.strip(" "), "")):
                said.add((f"split at {mark!r}", heading))
        if not {",", ", "}.intersection(reading.separators) and holds(cells, ","):
            said.add(("commas kept", heading))
