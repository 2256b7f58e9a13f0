"""Tables of labels: CSV, TSV, Parquet or a workbook, Open Images' among them."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers.cells import labels_in
from spark_jobs.readers.hashing import as_region_ids, hashed, mixed
from spark_jobs.readers.headings import ADVICE, Uses, column_uses, named_columns, unread_columns
from spark_jobs.readers.mentions import Role, as_ids, mentions, terms
from spark_jobs.readers.splits import FileSplit, Lookups
from spark_jobs.settings import NONE
from vico.errors import VicoError
from vico.io.tables import read_columns, read_rows
from vico.lexicon.words import normalize

_CLASS_ID = re.compile(r"/[mg]/\w+")
_ROUNDED_ID = r"^\d[.,]\d+E\+\d+$"  # what a spreadsheet makes of a long number
_BATCHES_JOINED = 100


def read_class_names(uri: str, encoding: str) -> dict[str, str]:
    columns = {"id": ["label_name", "id", "class_id"], "name": ["display_name", "name"]}
    return {
        class_id.strip(): name
        for batch in read_columns(uri, columns, is_data=lambda row: True, encoding=encoding)
        for class_id, name in zip(batch["id"], batch["name"], strict=True)
    }


def read_text(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    def least_cells(header: list[str]) -> int | None:
        uses = column_uses(header, lookups.settings, split.name)
        return 1 + max(uses["image"][0], uses["object"][0]) if uses else None

    named = {"image": ["image_id"], "object": ["object"]} | named_columns(lookups.settings)
    wanted = [name for names in named.values() for name in names if name != NONE]
    skipped: list[str] = []
    batches = read_rows(
        split.file.uri,
        least_cells,
        wanted,
        skipped.append,
        advice=ADVICE,
        member=split.member,
        encoding=lookups.settings.encoding,
    )
    for header, of_sheet in groupby(batches, itemgetter(0)):
        uses = column_uses(header, lookups.settings, split.name) or {}
        read = sorted(set().union(*uses.values()))
        pieces = (
            [pa.array([row[at] for row in rows], pa.string()) for at in read]
            for _, rows in of_sheet
        )
        while group := list(islice(pieces, _BATCHES_JOINED)):
            columns = dict(zip(read, map(pa.concat_arrays, zip(*group, strict=True)), strict=True))
            yield from from_columns(split, lookups, header, uses, columns)
    for sheet in skipped:
        split.diagnostics.drop("sheets that lack the columns", f"{sheet} in {split.name}")


def from_columns(
    split: FileSplit,
    lookups: Lookups,
    header: Sequence[str],
    uses: Uses,
    cells: Mapping[int, pa.Array],
) -> Iterator[pa.Table]:
    """`cells` holds some rows of each column that has a use, by its position."""

    def labels(use: str, among: np.ndarray | None = None) -> tuple[np.ndarray, pa.Array]:
        found = [
            labels_in(
                cells[at] if among is None else cells[at].take(among),
                tuple(lookups.settings.separator),
                f"{split.name}: the column {header[at]!r}",
            )
            for at in uses[use]
        ]
        rows, texts = zip(*found, strict=True)
        return np.concatenate(rows), pa.concat_arrays(texts)

    class_names = lookups.class_names
    word_of = functools.cache(functools.partial(_word, split.name, class_names))
    columns = {use: cells[positions[0]] for use, positions in uses.items()}
    ids, image = _images(split, columns)
    yield mentions(ids, np.arange(len(ids)), Role.IMAGE)
    for use, positions in (uses | {"unread": unread_columns(header, uses)}).items():
        split.diagnostics.columns.update((use, header[at].strip()) for at in positions)

    row, objects = labels("object")
    words = lookups.screen.with_aliases(terms(objects, word_of))
    role = np.full(len(row), Role.OBJECT)
    if class_names is not None:
        role[_per_distinct(objects, lambda label: _is_class_id(word_of(label)))] = Role.UNNAMED
    is_absent = np.zeros(len(image), bool)
    if "confidence" in columns:
        is_absent = _per_distinct(
            columns["confidence"], lambda cell: _is_below(cell, lookups.screen.min_confidence)
        )
    role[is_absent[row]] = Role.ABSENT

    # Without a region id, the rows of an image that name one object describe one region.
    key = _region_keys(words.dictionary)[words.indices.to_numpy()]
    key_of_row = split.new_regions(len(image))
    if "region" in columns:
        names = pc.utf8_trim_whitespace(columns["region"].fill_null(""))
        is_given = pc.not_equal(names, "").to_numpy(zero_copy_only=False)
        given = _region_keys(pc.replace_substring_regex(names, r"\.0$", ""), is_id=True)
        key_of_row = np.where(is_given, given, key_of_row)
        key = np.where(is_given[row], given[row], key)
    for kind in (Role.OBJECT, Role.ABSENT, Role.UNNAMED):
        chosen = role == kind
        yield mentions(ids, image[row[chosen]], kind, key[chosen], words.filter(chosen))

    if "attribute" in columns:
        # Each object on a row takes its attributes; a row with none is a region of its own.
        bare = np.flatnonzero(~is_absent & (np.bincount(row, minlength=len(image)) == 0))
        owners = np.concatenate([row[role != Role.ABSENT], bare])
        keys = np.concatenate([key[role != Role.ABSENT], key_of_row[bare]])
        at, attributes = labels("attribute", owners)
        yield mentions(ids, image[owners[at]], Role.ATTRIBUTE, keys[at], terms(attributes, word_of))


def _images(split: FileSplit, columns: Mapping[str, pa.Array]) -> tuple[pa.Array, np.ndarray]:
    encoded = columns["image"].fill_null("").dictionary_encode()
    ids, image = as_ids(encoded.dictionary), encoded.indices.to_numpy()
    if (empty := pc.index(ids, "").as_py()) >= 0:
        label = columns["object"][int(np.argmax(image == empty))].as_py()
        raise VicoError(f"{split.name}: a row with the object {label!r} has no image id.")
    if len(rounded := ids.filter(pc.match_substring_regex(ids, _ROUNDED_ID))):
        raise VicoError(
            f"{split.name}: the image id {rounded[0]} was rounded by a spreadsheet, so images "
            "cannot be told apart. Export that column as text."
        )
    return ids, image


def _word(file_name: str, class_names: Mapping[str, str] | None, label: str) -> str:
    if class_names is not None and label.strip() in class_names:
        return normalize(class_names[label.strip()])
    if not _is_class_id(label):
        return normalize(label)
    if class_names is None:
        raise VicoError(
            f"{file_name} has class ids such as {label!r}. Give the table of their names "
            "(Open Images' class-descriptions.csv) with --class-names."
        )
    return label.strip()


def _per_distinct(cells: pa.Array, function: Callable[[str], int]) -> np.ndarray:
    encoded = cells.fill_null("").dictionary_encode()
    values = np.array([function(""), *map(function, encoded.dictionary.to_pylist())])
    return values[1:][encoded.indices.to_numpy()]


def _is_class_id(label: str) -> bool:
    return bool(_CLASS_ID.fullmatch(label.strip()))


def _is_below(confidence: str, least: float) -> bool:
    text = confidence.strip().lower().replace(",", ".")
    try:
        return float(text.removesuffix("%")) / (100 if "%" in text else 1) < least
    except ValueError:
        return text == "false"


def _region_keys(names: pa.Array, *, is_id: bool = False) -> np.ndarray:
    return as_region_ids(mixed(hashed(names)) if is_id else hashed(names))
