"""Tables with a row per label: CSV, TSV or Parquet, Open Images' among them."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

from spark_jobs.mentions import Role, as_ids, flatten, mentions, terms
from spark_jobs.readers.splits import Lookups, Split
from spark_jobs.settings import KEEP_CELLS_WHOLE, CountSettings
from vico.errors import VicoError
from vico.tables import Names, read_columns
from vico.words import normalize

HEADINGS = {
    "image": ["image_id", "image", "img_id", "img", "image_name", "file_name", "file", "path"],
    "object": ["object", "objects", "label_name", "label", "labels", "tag", "tags", "class",
               "class_name", "category", "object_name", "name", "names"],
    "attribute": ["attribute", "attributes"],
    "region": ["region_id", "region", "object_id"],
    "confidence": ["confidence"],
}  # fmt: skip
ADVICE = "Name its columns with --image-column and --object-column."

_CLASS_ID = re.compile(r"/[mg]/\w+")
_ROUNDED_ID = r"^\d[.,]\d+E\+\d+$"  # what a spreadsheet makes of a long number

Columns = Mapping[str, pa.Array]


def wanted_columns(settings: CountSettings) -> tuple[Names, Names]:
    """The required and the optional columns. One that the user names is required."""
    named = {key: [name] for key in HEADINGS if (name := getattr(settings, f"{key}_column", None))}
    required = {key: HEADINGS[key] for key in ("image", "object")} | named
    return required, {key: names for key, names in HEADINGS.items() if key not in required}


def read_class_names(uri: str) -> dict[str, str]:
    columns = {"id": ["label_name", "id", "class_id"], "name": ["display_name", "name"]}
    return {
        class_id.strip(): name
        for batch in read_columns(uri, columns, is_data=lambda row: True)
        for class_id, name in zip(batch["id"], batch["name"], strict=True)
    }


def read_text(split: Split, lookups: Lookups) -> Iterator[pa.Table]:
    required, optional = wanted_columns(lookups.settings)
    batches = read_columns(split.file.uri, required, optional, advice=ADVICE, member=split.member)
    pieces = (
        pa.table({key: pa.array(cells, pa.string()) for key, cells in batch.items()})
        for batch in batches
    )

    def joined() -> Iterator[Columns]:
        while group := list(islice(pieces, 100)):
            table = pa.concat_tables(group)
            yield {key: table[key].combine_chunks() for key in table.column_names}

    return from_columns(split, lookups, joined())


def from_columns(split: Split, lookups: Lookups, batches: Iterable[Columns]) -> Iterator[pa.Table]:
    separator, class_names = lookups.settings.separator, lookups.class_names
    word_of = functools.cache(functools.partial(_word, split.name, class_names))
    for columns in batches:
        ids, image = _images(split, columns)
        yield mentions(ids, np.arange(len(ids)), Role.IMAGE)

        row, objects = _labels(split, columns["object"], "object", separator)
        words = terms(objects, word_of)
        role = np.full(len(row), Role.OBJECT)
        if class_names is not None:
            role[_per_distinct(objects, lambda label: _is_class_id(word_of(label)))] = Role.UNNAMED
        is_absent = np.zeros(len(image), bool)
        if "confidence" in columns:
            is_absent = _per_distinct(columns["confidence"], _is_zero)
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
            at, labels = _labels(split, columns["attribute"].take(owners), "attribute", separator)
            yield mentions(ids, image[owners[at]], Role.ATTRIBUTE, keys[at], terms(labels, word_of))


def _images(split: Split, columns: Columns) -> tuple[pa.Array, np.ndarray]:
    encoded = columns["image"].fill_null("").dictionary_encode()
    ids, image = as_ids(encoded.dictionary.to_pylist()), encoded.indices.to_numpy()
    if (empty := pc.index(ids, "").as_py()) >= 0:
        label = columns["object"][int(np.argmax(image == empty))].as_py()
        raise VicoError(f"{split.name}: a row with the object {label!r} has no image id.")
    if len(rounded := ids.filter(pc.match_substring_regex(ids, _ROUNDED_ID))):
        raise VicoError(
            f"{split.name}: the image id {rounded[0]} was rounded by a spreadsheet, so images "
            "cannot be told apart. Export that column as text."
        )
    return ids, image


def _labels(
    split: Split, cells: pa.Array, what: str, separator: str | None
) -> tuple[np.ndarray, pa.Array]:
    """The labels in a column, and the row of each. A blank is no label."""
    is_text = pa.types.is_string(cells.type)
    row, labels = _split(split, cells.fill_null(""), what, separator) if is_text else flatten(cells)
    is_filled = pc.not_equal(pc.utf8_trim_whitespace(labels), "").fill_null(False)
    return row[is_filled.to_numpy(zero_copy_only=False)], labels.filter(is_filled)


def _split(
    split: Split, cells: pa.Array, what: str, separator: str | None
) -> tuple[np.ndarray, pa.Array]:
    if not separator and (found := _plain_list(cells)):
        raise VicoError(
            f"{split.name}: the {what} column holds lists, such as {found[1]!r}. Add "
            f"--separator '{found[0]}' to split them, or --separator {KEEP_CELLS_WHOLE} if each "
            "cell is one label."
        )
    if not separator or separator == KEEP_CELLS_WHOLE:
        return np.arange(len(cells)), cells
    is_printed_list = pc.match_substring_regex(cells, r"^\s*\[.*\]\s*$")  # ['bowl', 'orange']
    row, labels = flatten(pc.split_pattern(cells, separator))
    return row, pc.if_else(is_printed_list.take(row), pc.utf8_trim(labels, "[]'\" "), labels)


def _plain_list(cells: pa.Array) -> tuple[str, str] | None:
    """A separator and a cell that it splits, if the column plainly holds lists."""
    distinct = [cell for cell in pc.unique(cells)[:2000].to_pylist() if cell.strip()]
    if printed := [cell for cell in distinct if re.fullmatch(r"\s*\[['\"].*['\"]\]\s*", cell)]:
        return ",", printed[0]
    for separator in ",;|":
        joined = [cell for cell in distinct if separator in cell.strip().strip(separator)]
        if not joined or len(joined) < 0.1 * len(distinct):
            continue
        # A name such as "tench, Tinca tinca" has a space after its comma, and parts of its own.
        seen = Counter(
            part for cell in distinct for part in {*map(normalize, cell.split(separator))}
        )
        lists = [
            cell
            for cell in joined
            if separator != ","
            or re.search(r",[^\s\d]", cell)
            or all(seen[normalize(part)] > 1 for part in cell.split(separator))
            or len(joined) > max(1, len(distinct) / 2)
        ]
        if 2 * len(lists) > len(joined):
            return separator, lists[0]
    return None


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


def _is_zero(confidence: str) -> bool:
    return bool(re.fullmatch(r"\s*(0+([.,]0*)?%?|false)\s*", confidence, re.IGNORECASE))


def _region_keys(names: pa.Array, *, is_id: bool = False) -> np.ndarray:
    """62 bits of a hash, to tell apart the regions of one image; ids never meet words."""
    hashes = hash_array(names.to_numpy(zero_copy_only=False), categorize=False)
    return np.asarray(hashes >> 2, np.int64) * 2 + is_id
