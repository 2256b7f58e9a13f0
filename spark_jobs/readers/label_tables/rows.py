"""The mentions in some rows of a label table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers import captions
from spark_jobs.readers.hashing import as_region_ids, hashed, mixed
from spark_jobs.readers.label_tables.cells.labels import holds
from spark_jobs.readers.label_tables.columns import Columns
from spark_jobs.readers.label_tables.confidence import confidences
from spark_jobs.readers.label_tables.layout import distinct_cells
from spark_jobs.readers.mentions import Description, Role, as_ids, mentions, normalized
from spark_jobs.readers.namesakes import Sign, signs
from vico.errors import VicoError

_ROUNDED_ID = r"^\d[.,]\d+[Ee]\+\d+$"  # what a spreadsheet makes of a long number


@dataclass
class Rows(Columns):
    ids: pa.Array | None = None  # in place of a column
    record: np.ndarray | None = None  # where each row is one object of a record, its record

    def mentions(self) -> Iterator[pa.Table]:
        self.describe()
        ids, image = self._images()
        yield mentions(ids, np.flatnonzero(np.asarray(pc.not_equal(ids, ""))), Role.IMAGE)
        if "checked subset" in self.layout.uses:
            yield self._subsets(ids, image)
        row, objects, confidence = self.labels("object")
        self._require_ids(ids, image[row], objects)
        words, is_unnamed = self.words(objects)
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
            row, texts, _ = self.captions(at)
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
        row, texts, confidence = self.labels("attribute")
        self._require_ids(ids, image[row], texts)
        words = self.words(texts)[0]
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

    def _images(self) -> tuple[pa.Array, np.ndarray]:
        cells = self.text("image") if self.ids is None else self.ids
        if "spare id" in self.layout.uses:
            spare = pc.utf8_trim_whitespace(self.text("spare id"))
            spare = pc.if_else(
                pc.equal(spare, ""), "", pc.binary_join_element_wise("ID", as_ids(spare), " ")
            )
            cells = pc.if_else(pc.equal(pc.utf8_trim_whitespace(cells), ""), spare, cells)
        if "subset" in self.layout.uses:
            named = pc.binary_join_element_wise(self.text("subset"), as_ids(cells), "/")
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
        names = self.text("checked subset").dictionary_encode()
        is_new = (np.diff(image, prepend=-1) | np.diff(names.indices.to_numpy(), prepend=-1)) != 0
        names = pa.DictionaryArray.from_arrays(names.indices, normalized(names.dictionary))
        is_new &= ~_are_blank(names) & np.asarray(pc.not_equal(ids, ""))[image]
        return signs(ids, image[is_new], Sign.SUBSET, names.filter(is_new))

    def _require_ids(self, ids: pa.Array, image: np.ndarray, labels: pa.Array) -> None:
        if (is_blank := np.asarray(pc.equal(ids, ""))).any():
            for label in distinct_cells(labels.filter(is_blank[image])):
                raise VicoError(f"{self.split.name}: a row with {label[:80]!r} has no image id.")

    def _regions(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's region id and description. Under `Description.TABLES` it has no such id."""
        if "region" in self.layout.uses:
            names = as_ids(self.text("region"))
            keys = as_region_ids(mixed(hashed(names)))  # mixed again, so that ids never meet words
            is_blank = np.asarray(pc.equal(names, ""))
            return keys, np.where(is_blank, Description.TABLES, Description.TABLES_WITH_REGION_IDS)
        if self.record is not None:
            records = self.split.new_regions(int(self.record[-1]) + 1)
            return self.split.new_regions(rows), records[self.record]
        return np.zeros(rows, np.int64), np.full(rows, Description.TABLES, np.int64)


def _are_blank(words: pa.DictionaryArray) -> np.ndarray:
    return np.asarray(pc.equal(words.dictionary, ""))[words.indices.to_numpy()]


def numbered_rows(name: str, first: int, count: int) -> pa.Array:
    """Image ids for a table that has none. Those of two tables never meet."""
    numbers = pa.array(np.arange(first, first + count)).cast(pa.string())
    return pc.binary_join_element_wise(f"{name}, row", numbers, " ")
