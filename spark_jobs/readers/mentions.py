"""The one schema that every reader yields: a row for each mention of a label in a region.

Labels are terms: a normalised word, a word and a tab and the synset that it stands for, or
SYNSET_MARK and a synset's name. No normalised word holds an underscore or a tab.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from vico.errors import VicoError

MAX_LABEL_CHARACTERS = 256  # an exported .npz pads every word to the longest
SYNSET_MARK = "_"
SENSE_MARK = "\t"

_TEXT = pa.dictionary(pa.int32(), pa.string())
SCHEMA = pa.schema(
    [
        ("image", _TEXT),
        ("region", pa.int64()),  # unique within its image
        ("role", pa.int8()),
        ("label", _TEXT),
        ("merged_into", pa.int64()),
    ]
)
_ROWS_PER_SHIPMENT = 1_000_000
_WHOLE_NUMBER = re.compile(r"(\d+)\.0+")


class Role(IntEnum):
    OBJECT = 0
    SPARE_OBJECT = 1  # counts only where its region has no better object
    ATTRIBUTE = 2
    MERGED = 3  # no label: this region is part of `merged_into`
    IMAGE = 4  # no label: the image exists
    ABSENT = 5  # the source says that the label is not in the image
    UNNAMED = 6  # a class id that has no name
    COLUMN = 7  # no mention: the label is a use, a tab, and the heading of a table's column
    SKIPPED_SHEET = 8  # no mention: the label names a workbook's sheet, and the image id is empty


def as_ids(ids: Iterable[Any]) -> pa.Array:
    """One spelling for 17, 17.0 and "17"."""
    texts = (str(value).strip() for value in ids)
    return pa.array(
        [whole[1] if "." in t and (whole := _WHOLE_NUMBER.fullmatch(t)) else t for t in texts],
        pa.string(),
    )


def terms(labels: pa.Array | Sequence[str], term_of: Callable[[str], str]) -> pa.DictionaryArray:
    """Apply `term_of` once to each distinct label."""
    array = labels if isinstance(labels, pa.Array) else pa.array(labels, pa.string())
    encoded = array.fill_null("").dictionary_encode()
    distinct = pa.array(map(term_of, encoded.dictionary.to_pylist()), pa.string())
    return pa.DictionaryArray.from_arrays(encoded.indices, distinct, safe=False)


def mentions(
    ids: pa.Array,
    image: ArrayLike,
    role: Role,
    region: ArrayLike = 0,
    label: pa.DictionaryArray | None = None,
    merged_into: ArrayLike = 0,
) -> pa.Table:
    """Rows of one role. `image` holds positions in `ids`; a single number fills a column."""
    positions = np.asarray(image, np.int32)

    def column(values: ArrayLike, dtype: type) -> NDArray[Any]:
        return np.ascontiguousarray(np.broadcast_to(np.asarray(values, dtype), len(positions)))

    if label is None:
        label = pa.DictionaryArray.from_arrays(column(0, np.int32), [""])
    images = pa.DictionaryArray.from_arrays(positions, ids, safe=False)
    columns = [images, column(region, np.int64), column(role, np.int8), label]
    return pa.table([*columns, column(merged_into, np.int64)], schema=SCHEMA)


def require_short(label: str, place: str) -> None:
    if len(label) > MAX_LABEL_CHARACTERS:
        raise VicoError(
            f"{place}: the label that starts {label[:60]!r} has {len(label):,} characters, and the "
            f"limit is {MAX_LABEL_CHARACTERS}."
        )


def with_short_labels(table: pa.Table, place: str) -> pa.Table:
    if len(table) and table["role"][0].as_py() <= Role.ATTRIBUTE:
        label = table["label"].chunk(0)
        lengths = pc.utf8_length(label.dictionary).to_numpy()
        if lengths.max() > MAX_LABEL_CHARACTERS:
            row = int(lengths[label.indices.to_numpy()].argmax())
            word = label[row].as_py().partition(SENSE_MARK)[0]
            require_short(word, f"{place}, image {table['image'][row].as_py()!r}")
    return table


def flatten(lists: pa.Array) -> tuple[NDArray[np.int64], pa.Array]:
    """The items of a column of lists, and the row that each comes from."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return np.repeat(np.arange(len(lists)), lengths), lists.flatten()


def coded(column: pa.ChunkedArray) -> tuple[NDArray[np.int32], pa.Array]:
    """A text column as positions in one array of distinct texts."""
    distinct = pa.concat_arrays([chunk.dictionary for chunk in column.chunks]).dictionary_encode()
    ends = np.cumsum([len(chunk.dictionary) for chunk in column.chunks])
    new_codes = np.split(distinct.indices.to_numpy(), ends[:-1])
    codes = [
        new[chunk.indices.to_numpy()] for new, chunk in zip(new_codes, column.chunks, strict=True)
    ]
    return np.concatenate(codes), distinct.dictionary


def by_image(tables: Iterable[pa.Table], buckets: int) -> Iterator[tuple[int, pa.Table]]:
    """Deal rows into buckets so that all the rows of an image meet in one."""
    waiting, rows = [], 0
    for table in tables:
        waiting.append(table)
        rows += len(table)
        if rows >= _ROWS_PER_SHIPMENT:
            yield from _deal(pa.concat_tables(waiting), buckets)
            waiting, rows = [], 0
    if rows:
        yield from _deal(pa.concat_tables(waiting), buckets)


def _deal(table: pa.Table, buckets: int) -> Iterator[tuple[int, pa.Table]]:
    texts = {name: coded(table[name]) for name in ("image", "label")}
    numbers = {name: table[name].to_numpy() for name in SCHEMA.names if name not in texts}
    image, ids = texts["image"]
    hashes = np.fromiter(map(zlib.crc32, ids.cast(pa.binary()).to_pylist()), np.int64, len(ids))
    bucket_of_row = (hashes % buckets)[image]
    order = np.argsort(bucket_of_row, kind="stable")
    ends = np.cumsum(np.bincount(bucket_of_row))
    for bucket, rows in enumerate(np.split(order, ends[:-1])):
        if len(rows):
            columns = {name: values[rows] for name, values in numbers.items()}
            for name, (codes, distinct) in texts.items():
                used = pa.array(codes[rows]).dictionary_encode()
                columns[name] = pa.DictionaryArray.from_arrays(
                    used.indices, distinct.take(used.dictionary), safe=False
                )
            yield bucket, pa.table(columns, schema=SCHEMA)
