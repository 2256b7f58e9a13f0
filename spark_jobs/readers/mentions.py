"""The one schema that every reader yields: a row for each mention of a label in a region.

A reader is a function of a `FileSplit` and the `Lookups` that yields tables made by `mentions`.
What is not about one image, such as a file passed over, it tells `split.diagnostics`.

An image may be described more than once, by two records or two tools. So each label says which
description it is from, and no region is in two descriptions.

Labels are terms: a normalised word, a word and a tab and the synset that it stands for, or
SYNSET_MARK and a synset's name. No normalised word holds an underscore or a tab.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from spark_jobs.readers.hashing import hashed
from vico.lexicon.words import INVISIBLE, normalize

NO_REGION = np.iinfo(np.int64).min
SYNSET_MARK = "_"
SENSE_MARK = "\t"

_TEXT = pa.dictionary(pa.int32(), pa.string())
SCHEMA = pa.schema(
    [
        ("image", _TEXT),
        ("region", pa.int64()),  # unique within its image
        ("role", pa.int8()),
        ("label", _TEXT),
        ("detail", pa.int64()),  # a label's description; for other rows, see `Role`
    ]
)
_ROWS_PER_SHIPMENT = 1_000_000
_ANY_INVISIBLE = "|".join(rf"\x{{{code:x}}}" for code in INVISIBLE)


class Role(IntEnum):
    OBJECT = 0
    SPARE_OBJECT = 1  # counts only where its region has no better object
    ATTRIBUTE = 2
    MERGED = 3  # no label: this region is part of `detail`
    IMAGE = 4  # no label: the image exists. See `namesakes` for its region and detail.
    ABSENT = 5  # the source says that the label is not in the image
    UNNAMED = 6  # a class id that has no name
    EXCLUDED = 7  # by --exclude


class Description(IntEnum):
    """Those that span all files. Others take their ids from `FileSplit.new_regions`."""

    TABLES = 0
    TABLES_WITH_REGION_IDS = 1
    CAPTIONS = 2


def as_ids(ids: Iterable[Any]) -> pa.Array:
    """One spelling for 17, 17.0 and "17", with or without direction marks."""
    texts = ids if isinstance(ids, pa.Array) else pa.array(list(map(str, ids)), pa.string())
    if pc.string_is_ascii(texts).false_count:
        texts = pc.replace_substring_regex(texts, _ANY_INVISIBLE, "")
    texts = pc.utf8_trim_whitespace(texts)
    if pc.any(pc.match_substring(texts.filter(pc.ends_with(texts, "0")), ".")).as_py():  # seldom
        texts = pc.replace_substring_regex(texts, r"^(\d+)\.0+$", r"\1")
    return texts


def as_shares(scores: np.ndarray) -> np.ndarray:
    """If a score is above 10, those above 1 are in percent."""
    return np.where(scores > 1, scores / 100, scores) if (scores > 10).any() else scores


def normalized(labels: pa.Array) -> pa.Array:
    """`normalize` for an array. Arrow does the labels that are plain ASCII."""
    words = pc.ascii_lower(pc.utf8_trim(pc.replace_substring(labels, "_", " "), " "))
    is_other = pc.invert(pc.match_substring_regex(words, r"^([!-~]+( [!-~]+)*)?$"))
    others = pa.array(map(normalize, labels.filter(is_other).to_pylist()), pa.string())
    return pc.replace_with_mask(words, is_other, others) if len(others) else words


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
    detail: ArrayLike = 0,
    *,
    confidence: ArrayLike | None = None,
) -> pa.Table:
    """Rows of one role. `image` holds positions in `ids`; a single number fills a column.

    Labels whose `confidence` is below the job's least are absent; NaN is present. An object that
    is absent takes its region's attributes with it.
    """
    positions = np.asarray(image, np.int32)

    def column(values: ArrayLike, dtype: type) -> NDArray[Any]:
        return np.ascontiguousarray(np.broadcast_to(np.asarray(values, dtype), len(positions)))

    if label is None:
        label = pa.DictionaryArray.from_arrays(column(0, np.int32), [""])
    images = pa.DictionaryArray.from_arrays(positions, ids, safe=False)
    columns = [images, column(region, np.int64), column(role, np.int8), label]
    table = pa.table([*columns, column(detail, np.int64)], schema=SCHEMA)
    if confidence is None:
        return table
    return table.append_column("confidence", pa.array(column(confidence, np.float32)))


def flatten(lists: pa.Array) -> tuple[NDArray[np.int64], pa.Array]:
    """The items of a column of lists, and the row that each comes from."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return np.repeat(np.arange(len(lists)), lengths), lists.flatten()


def coded(column: pa.ChunkedArray) -> tuple[NDArray[np.int32], pa.Array]:
    """A text column as positions in one array of distinct texts."""
    # A reader's tables mostly share their array of ids, which is then looked up once.
    keys = [
        (chunk.dictionary.buffers()[1].address, chunk.dictionary.offset, len(chunk.dictionary))
        for chunk in column.chunks
    ]
    arrays = {key: chunk.dictionary for key, chunk in zip(keys, column.chunks, strict=True)}
    distinct = pa.concat_arrays(list(arrays.values())).dictionary_encode()
    ends = np.cumsum([*map(len, arrays.values())])
    new_codes = dict(zip(arrays, np.split(distinct.indices.to_numpy(), ends[:-1]), strict=True))
    codes = [
        new_codes[key][chunk.indices.to_numpy()]
        for key, chunk in zip(keys, column.chunks, strict=True)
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
    bucket_of_row = (hashed(ids) % np.uint64(buckets)).astype(np.min_scalar_type(buckets))[image]
    order = np.argsort(bucket_of_row, kind="stable")
    ends = np.cumsum(np.bincount(bucket_of_row))
    for bucket, rows in enumerate(np.split(order, ends[:-1])):
        if len(rows):
            columns = {name: values[rows] for name, values in numbers.items()}
            columns |= {
                name: _used(codes[rows], distinct) for name, (codes, distinct) in texts.items()
            }
            yield bucket, pa.table(columns, schema=SCHEMA)


def _used(codes: np.ndarray, distinct: pa.Array) -> pa.DictionaryArray:
    """With only those texts that the codes name."""
    is_used, new_codes = np.zeros(len(distinct), bool), np.empty(len(distinct), np.int32)
    is_used[codes] = True
    used = np.flatnonzero(is_used)
    new_codes[used] = np.arange(len(used), dtype=np.int32)
    return pa.DictionaryArray.from_arrays(new_codes[codes], distinct.take(used), safe=False)
