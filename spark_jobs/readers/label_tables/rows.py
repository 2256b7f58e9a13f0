"""The mentions in some rows of a label table."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers import captions
from spark_jobs.readers.hashing import as_region_ids, hashed, mixed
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
from spark_jobs.readers.label_tables.confidence import confidences
from spark_jobs.readers.label_tables.layout import TableLayout, distinct_cells, maybe_lists
from spark_jobs.readers.mentions import Description, Role, as_ids, flatten, mentions, normalized
from spark_jobs.readers.namesakes import Sign, signs
from spark_jobs.readers.splits import FileSplit, Lookups
from spark_jobs.settings import NONE
from vico.errors import VicoError

_CLASS_ID = r"^\s*/[mg]/\w+\s*$"  # Open Images'
_ROUNDED_ID = r"^\d[.,]\d+[Ee]\+\d+$"  # what a spreadsheet makes of a long number


@dataclass
class Rows:
    split: FileSplit
    lookups: Lookups
    layout: TableLayout
    cells: Mapping[int, pa.Array]  # of each column that has a use, by its position
    ids: pa.Array | None = None  # in place of a column
    record: np.ndarray | None = None  # where each row is one object of a record, its record

    def mentions(self) -> Iterator[pa.Table]:
        self._describe()
        ids, image = self._images()
        yield mentions(ids, np.flatnonzero(np.asarray(pc.not_equal(ids, ""))), Role.IMAGE)
        if "checked subset" in self.layout.uses:
            yield self._subsets(ids, image)
        row, objects, confidence = self._labels("object")
        self._require_ids(ids, image[row], objects)
        words, is_unnamed = self._words(objects)
        of_row, confidence = confidences(self.layout, self.cells, self.split.name, row, confidence)
        is_absent = self.lookups.screen.is_absent(confidence)
        is_blank = _are_blank(words)

        # Without a region id, the rows of an image that name one object describe one region.
        region, description = self._regions(len(image))
        has_region = description != Description.TABLES
        key = as_region_ids(hashed(words))
        if has_any_region := has_region.any():
            key = np.where(has_region[row], region[row], key)
        for role, chosen in (
            (Role.OBJECT, ~is_blank & ~is_absent & ~is_unnamed),
            (Role.ABSENT, ~is_blank & is_absent),
            (Role.UNNAMED, ~is_absent & is_unnamed),
        ):
            if chosen.any():
                kept = slice(None) if chosen.all() else np.flatnonzero(chosen)
                labels = words if chosen.all() else words.take(kept)
                detail = description[row[kept]] if has_any_region else Description.TABLES
                yield mentions(ids, image[row[kept]], role, key[kept], labels, detail)

        is_present = ~self.lookups.screen.is_absent(of_row)
        if "attribute" in self.layout.uses:
            # Each object on a row takes its attributes; a row with none is a region of its own.
            bare = np.flatnonzero(
                is_present & (np.bincount(row[~is_blank], minlength=len(image)) == 0)
            )
            own = np.where(has_region[bare], region[bare], self.split.new_regions(len(bare)))
            owners = np.concatenate([row[~is_blank & ~is_absent], bare])
            keys = np.concatenate([key[~is_blank & ~is_absent], own])
            # Nothing tells two such rows apart, so only another file can be said to repeat one.
            this_file = as_region_ids(hashed(pa.array([self.split.name])))
            description[bare[~has_region[bare]]] = this_file
            yield from self._attributes(ids, image, description, owners, keys)
        for at in self.layout.uses.get("caption", []):
            row, texts, _ = self._captions(at)
            texts, row = texts.filter(is_present[row]), row[is_present[row]]
            self._require_ids(ids, image[row], texts)
            yield from captions.mentions_in(self.split, ids, image[row], texts)

    def _attributes(
        self,
        ids: pa.Array,
        image: np.ndarray,
        description: np.ndarray,
        owners: np.ndarray,
        keys: np.ndarray,
    ) -> Iterator[pa.Table]:
        """`owners` holds the row of each region, and `keys` its id."""
        row, texts, confidence = self._labels("attribute")
        self._require_ids(ids, image[row], texts)
        words = self._words(texts)[0]
        filled = np.flatnonzero(~_are_blank(words))
        filled = filled[np.argsort(row[filled], kind="stable")]
        per_row = np.bincount(row[filled], minlength=len(image))
        owner = np.repeat(np.arange(len(owners)), per_row[owners])
        rank = np.arange(len(owner)) - np.searchsorted(owner, owner)
        chosen = filled[(np.cumsum(per_row) - per_row)[owners[owner]] + rank]
        scores = None if confidence is None else confidence[chosen]
        yield mentions(
            ids,
            image[row[chosen]],
            Role.ATTRIBUTE,
            keys[owner],
            words.take(chosen),
            description[row[chosen]],
            confidence=scores,
        )

    def _column(self, use: str) -> pa.Array:
        return self.cells[self.layout.uses[use][0]].fill_null("")

    def _images(self) -> tuple[pa.Array, np.ndarray]:
        cells = self._column("image") if self.ids is None else self.ids
        if "spare id" in self.layout.uses:
            spare = pc.utf8_trim_whitespace(self._column("spare id"))
            spare = pc.if_else(
                pc.equal(spare, ""), "", pc.binary_join_element_wise("ID", as_ids(spare), " ")
            )
            cells = pc.if_else(pc.equal(pc.utf8_trim_whitespace(cells), ""), spare, cells)
        if "subset" in self.layout.uses:
            named = pc.binary_join_element_wise(self._column("subset"), as_ids(cells), "/")
            cells = pc.if_else(pc.equal(cells, ""), "", named)
        # An image's rows are mostly adjacent, and an id that comes again later does no harm.
        starts = np.concatenate([[True], np.asarray(pc.not_equal(cells[1:], cells[:-1]))])
        ids = as_ids(cells.filter(starts))
        rounded = ids.filter(pc.match_substring_regex(ids, _ROUNDED_ID)) if holds(ids, "+") else []
        if len(rounded):
            raise VicoError(
                f"{self.split.name}: the image id {rounded[0]} was rounded by a spreadsheet, so "
                "images cannot be told apart. Export that column as text."
            )
        return ids, np.cumsum(starts, dtype=np.int32) - 1

    def _subsets(self, ids: pa.Array, image: np.ndarray) -> pa.Table:
        """No id was in two of them in the first rows, but one may be later."""
        names = self._column("checked subset").dictionary_encode()
        is_new = (np.diff(image, prepend=-1) | np.diff(names.indices.to_numpy(), prepend=-1)) != 0
        names = pa.DictionaryArray.from_arrays(names.indices, normalized(names.dictionary))
        is_new &= ~_are_blank(names) & np.asarray(pc.not_equal(ids, ""))[image]
        return signs(ids, image[is_new], Sign.SUBSET, names.filter(is_new))

    def _require_ids(self, ids: pa.Array, image: np.ndarray, labels: pa.Array) -> None:
        if (is_blank := np.asarray(pc.equal(ids, ""))).any():
            for label in distinct_cells(labels.filter(is_blank[image])):
                raise VicoError(f"{self.split.name}: a row with {label[:80]!r} has no image id.")

    def _labels(self, use: str) -> Labels:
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
        names = self._column("display name")
        is_needed = pc.equal(cells, "")
        if self.lookups.class_names is None:
            is_needed = pc.or_(is_needed, pc.match_substring_regex(cells, _CLASS_ID))
        return pc.if_else(pc.and_(is_needed, pc.not_equal(names, "")), names, cells)

    def _captions(self, at: int) -> Labels:
        cells = self.cells[at]
        if pa.types.is_string(cells.type):
            row, texts = np.arange(len(cells)), cells
            if pc.all(pc.match_substring_regex(cells, r"""(?s)^(\[['"].*['"]\]|\[\])?$""")).as_py():
                row, texts, _ = labels_in(cells, Reading(), self.layout.place(self.split.name, at))
        else:
            row, texts = flatten(cells)
        is_filled = np.asarray(pc.not_equal(pc.utf8_trim_whitespace(texts.fill_null("")), ""))
        return Labels(row[is_filled], texts.filter(is_filled))

    def _words(self, labels: pa.Array) -> tuple[pa.DictionaryArray, np.ndarray]:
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

    def _regions(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's region id and description. Under `Description.TABLES` it has no such id."""
        if "region" in self.layout.uses:
            names = as_ids(self._column("region"))
            keys = as_region_ids(mixed(hashed(names)))  # mixed again, so that ids never meet words
            is_blank = np.asarray(pc.equal(names, ""))
            return keys, np.where(is_blank, Description.TABLES, Description.TABLES_WITH_REGION_IDS)
        if self.record is not None:
            records = self.split.new_regions(int(self.record[-1]) + 1)
            return self.split.new_regions(rows), records[self.record]
        return np.zeros(rows, np.int64), np.full(rows, Description.TABLES, np.int64)

    def _describe(self) -> None:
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


def _are_blank(words: pa.DictionaryArray) -> np.ndarray:
    return np.asarray(pc.equal(words.dictionary, ""))[words.indices.to_numpy()]


def numbered_rows(name: str, first: int, count: int) -> pa.Array:
    """Image ids for a table that has none. Those of two tables never meet."""
    numbers = pa.array(np.arange(first, first + count)).cast(pa.string())
    return pc.binary_join_element_wise(f"{name}, row", numbers, " ")
