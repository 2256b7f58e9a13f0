"""Label tables whose columns have types, as in Parquet, a DataFrame or a Hugging Face Dataset.

Lists, structs and class ids are brought to columns of text. Pictures are never read.
"""

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers import records
from spark_jobs.readers.label_tables.headings import ADVICE, RANKS, key_of, named_columns
from spark_jobs.readers.label_tables.layout import Sample, TableLayout
from spark_jobs.readers.label_tables.recognition import find_layout
from spark_jobs.readers.label_tables.rows import Rows, numbered_rows
from spark_jobs.readers.splits import FileSplit, Lookups
from spark_jobs.settings import NONE, ReadingSettings
from vico.errors import VicoError
from vico.io.tables import plain_heading

ROWS_PER_BATCH = 250_000
_OBJECT_FIELDS = set().union(*RANKS["object"])
_READ_FIELDS = _OBJECT_FIELDS.union(*RANKS["attribute"], *RANKS["confidence"], *RANKS["presence"])


class Column(NamedTuple):
    name: str
    field: str | None = None  # of a struct, or of a list of structs
    class_names: Sequence[str] | None = None
    is_multi_hot: bool = False  # each cell has a 0 or a 1 for every class

    @property
    def path(self) -> str:
        return f"{self.name}.{self.field}" if self.field else self.name


@dataclass(frozen=True)
class TypedLayout:
    columns: list[Column]
    layout: TableLayout | None  # None for ViCo's records
    picture: Column | None = None  # its path, which tells apart the splits' equal image ids

    @property
    def needed(self) -> list[Column]:
        read = [self.columns[at] for at in self.layout.positions] if self.layout else self.columns
        return read + ([self.picture] if self.picture else [])

    def mentions(
        self, split: FileSplit, lookups: Lookups, batch: pa.RecordBatch, first_row: int
    ) -> Iterator[pa.Table]:
        if not (layout := self.layout):
            if "image_id" not in batch.column_names:
                batch = batch.append_column(
                    "image_id", numbered_rows(split.name, first_row, len(batch))
                )
            return records.from_arrow(split, batch)
        cells, row, is_nested = _unnested(
            batch, {at: self.columns[at] for at in layout.positions}, split.name
        )
        ids = None
        if "image" not in layout.uses:
            ids = numbered_rows(split.name, first_row, len(batch)).take(row)
        elif self.picture:
            paths = _as_text(_values(batch, self.picture), self.picture, split.name).take(row)
            given = cells[layout.uses["image"][0]]
            ids = pc.binary_join_element_wise(given, paths, " ")
        return Rows(split, lookups, layout, cells, ids, row if is_nested else None).mentions()


def find_typed_layout(
    name: str,
    schema: pa.Schema,
    first_rows: Callable[[list[Column]], pa.RecordBatch],
    settings: ReadingSettings,
) -> TypedLayout:
    if "regions" in schema.names and (_fields(schema.field("regions").type) or len(schema) <= 2):
        return TypedLayout(
            [Column(key) for key in ("image_id", "regions") if key in schema.names], None
        )
    if repeated := [key for key in schema.names if schema.names.count(key) > 1]:
        raise VicoError(f"{name} has two columns called {repeated[0]!r}. Rename one.")
    pictures = [field for field in schema if _is_picture(field.type)]
    columns = _columns(schema, settings)
    for at, column in enumerate(columns):
        # A struct's lists have an item for each object, and with two classes, flags look like ids.
        if not column.field and len(column.class_names or ()) > 2:
            columns[at] = column._replace(
                is_multi_hot=_is_list(schema.field(column.name).type)
                and _are_multi_hot(first_rows([column])[column.name], column)
            )
    nested = [column for column in columns if column.field]

    @functools.cache
    def cells(at: int) -> pa.Array:
        # With the nested columns, whose lists decide how often a row is repeated.
        wanted = dict(enumerate([columns[at], *nested]))
        return _unnested(first_rows(list(wanted.values())), wanted, name)[0][0]

    header = [column.path for column in columns]
    index = _metadata(schema, b"pandas").get("index_columns", [])
    sample = Sample(
        name,
        header,
        cells,
        [column.field or column.name for column in columns],
        [at for at, heading in enumerate(header) if heading in index],
        is_typed=True,
        has_row_per_image=bool(pictures or nested),
    )
    if settings.image_column in (field.name for field in pictures):
        settings = replace(settings, image_column=NONE)
    if not (layout := columns and find_layout(sample, settings)):
        raise VicoError(
            f"{name} has the columns {', '.join(header or schema.names)}, and neither 'regions' "
            f"nor those of a label table. {ADVICE}"
        )
    paths = [Column(field.name, "path") for field in pictures if "path" in _fields(field.type)]
    has_ids = any(key_of(header[at]).endswith("id") for at in layout.uses.get("image", []))
    ids_may_restart = has_ids and not (settings.image_column or settings.same_images)
    return TypedLayout(columns, layout, paths[0] if paths and ids_may_restart else None)


def _columns(schema: pa.Schema, settings: ReadingSettings) -> list[Column]:
    """Those that can be read as text, with the fields of the one struct that holds objects."""
    info = _metadata(schema, b"huggingface").get("info")
    features = info.get("features") if isinstance(info, dict) else None
    named = {plain_heading(name) for names in named_columns(settings).values() for name in names}
    columns = []
    structs: list[tuple[bool, bool, int, list[Column]]] = []  # the least is the likeliest
    for field in schema:
        if _is_readable(field.type):
            columns.append(Column(field.name, None, _class_names(features, field.name)))
        elif not _is_picture(field.type):
            inner = [
                Column(field.name, key, _class_names(features, field.name, key))
                for key, kind in _fields(field.type).items()
                if _is_readable(kind)
            ]
            is_named = [plain_heading(column.path) in named for column in inner]
            if any(is_named) or any(
                key_of(column.field or "") in _OBJECT_FIELDS for column in inner
            ):
                read = [
                    c
                    for c, asked in zip(inner, is_named, strict=True)
                    if asked or key_of(c.field or "") in _READ_FIELDS
                ]
                is_likely = key_of(field.name) in {*_OBJECT_FIELDS, "annotations", "detections"}
                if any(is_named) or is_likely or _is_list(field.type):
                    structs.append((not any(is_named), not is_likely, len(structs), read))
    return columns + (min(structs)[-1] if structs else [])


def _metadata(schema: pa.Schema, key: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := json.loads((schema.metadata or {}).get(key, b"{}")), dict):
            return found
    return {}


def _class_names(feature: Any, *path: str) -> list[str] | None:
    """Of a Hugging Face ClassLabel, within any of the ways in which its lists are described."""
    if isinstance(feature, list) and feature:
        return _class_names(feature[0], *path)
    if not isinstance(feature, dict):
        return None
    if isinstance(feature.get("_type"), str) and "feature" in feature:
        return _class_names(feature["feature"], *path)
    if path:
        return _class_names(feature.get(path[0]), *path[1:])
    names = feature.get("names") if feature.get("_type") == "ClassLabel" else None
    return list(map(str, names)) if isinstance(names, list) else None


def _are_multi_hot(lists: pa.Array, column: Column) -> bool:
    lengths = pc.unique(pc.list_value_length(lists).drop_null()).to_pylist()
    are_whole = lengths == [len(column.class_names or ())] and not _is_list(lists.type.value_type)
    return are_whole and set(pc.unique(lists.flatten()).to_pylist()) <= {0, 1}


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_nested(kind) and hasattr(kind, "value_type")


def _fields(kind: pa.DataType) -> dict[str, pa.DataType]:
    kind = kind.value_type if _is_list(kind) else kind
    return {field.name: field.type for field in kind} if pa.types.is_struct(kind) else {}


def _is_picture(kind: pa.DataType) -> bool:
    return "bytes" in _fields(kind) or _is_binary(kind)


def _is_binary(kind: pa.DataType) -> bool:
    return "binary" in str(kind) and not pa.types.is_nested(kind)


def _is_readable(kind: pa.DataType) -> bool:
    if _is_list(kind) and not pa.types.is_map(kind):
        return _is_readable(kind.value_type)
    return not (
        pa.types.is_nested(kind) or _is_binary(kind) or isinstance(kind, pa.BaseExtensionType)
    )


def _values(batch: pa.RecordBatch, column: Column) -> pa.Array:
    values = batch[column.name]
    if column.field is None:
        return values
    if _is_list(values.type):
        return _relisted(values, pc.struct_field(values.flatten(), [column.field]))
    return pc.struct_field(values, [column.field])


def _relisted(lists: pa.Array, items: pa.Array) -> pa.Array:
    ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy(), dtype=np.int32)
    return pa.ListArray.from_arrays(np.insert(ends, 0, 0), items)


def _unnested(
    batch: pa.RecordBatch, columns: dict[int, Column], name: str
) -> tuple[dict[int, pa.Array], np.ndarray, bool]:
    """Text columns with a row for each object, each row's source, and whether any were nested."""
    values = {at: _values(batch, column) for at, column in columns.items()}
    lengths = {
        at: pc.list_value_length(cells).fill_null(0).to_numpy()
        for at, cells in values.items()
        if columns[at].field and _is_list(cells.type)
    }
    row = np.arange(len(batch))
    if lengths:
        objects = np.max([*lengths.values()], axis=0)
        row = np.repeat(row, objects.clip(min=1))  # An image with none stays.
        rank = np.arange(len(row)) - np.searchsorted(row, row)
        for at, cells in values.items():
            if (length := lengths.get(at)) is None:
                values[at] = _plain(cells).take(row)
            else:
                item = (np.cumsum(length) - length)[row] + rank
                values[at] = _plain(cells.flatten()).take(pa.array(item, mask=rank >= length[row]))
    texts = {at: _as_text(cells, columns[at], name) for at, cells in values.items()}
    return texts, row, bool(lengths)


def _plain(cells: pa.Array) -> pa.Array:
    """Arrow cannot yet take rows of the string views that Polars makes."""
    if _is_list(cells.type):
        return _relisted(cells, _plain(cells.flatten()))
    return cells.cast(pa.string()) if pa.types.is_string_view(cells.type) else cells


def _as_text(cells: pa.Array, column: Column, name: str) -> pa.Array:
    kind, names = cells.type, column.class_names or ()
    if column.is_multi_hot and _is_list(kind) and cells.null_count < len(cells):
        if not _are_multi_hot(cells, column):
            raise VicoError(
                f"{name}: the column {column.path!r} starts with a 0 or a 1 for every class, and "
                "later holds other lists. Save all its rows in one way."
            )
        classes = np.nonzero(is_set := np.asarray(cells.flatten()).reshape(-1, len(names)))[1]
        sizes = np.zeros(len(cells) + 1, np.int32)
        sizes[1:][np.asarray(cells.is_valid())] = is_set.sum(axis=1)
        return pa.ListArray.from_arrays(sizes.cumsum(dtype=np.int32), pa.array(names).take(classes))
    if _is_list(kind):
        lists = _relisted(cells, _as_text(cells.flatten(), column, name))
        if _is_list(kind.value_type):  # a list of lists is one list
            return pa.ListArray.from_arrays(
                lists.values.offsets.take(lists.offsets), lists.values.values
            )
        return lists
    if pa.types.is_dictionary(kind):
        return _as_text(cells.dictionary, column, name).take(cells.indices).fill_null("")
    if pa.types.is_floating(kind):
        numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        is_null = np.isnan(numbers)
        is_exact = np.abs(numbers) < 2 ** (53 if kind.bit_width > 32 else 24)
        # pandas holds integers with gaps as floats.
        if (is_null | (is_exact & (numbers == np.floor(numbers)))).all():
            whole = pa.array(np.nan_to_num(numbers).astype(np.int64), mask=is_null)
            return _as_text(whole, column, name)
        return pc.if_else(is_null, "", cells.cast(pa.string()))
    if column.class_names is not None and pa.types.is_integer(kind):
        if (most := pc.max(cells).as_py() or 0) >= len(column.class_names):
            raise VicoError(f"{name}: the column {column.path!r} has no name for the class {most}.")
        known = pc.if_else(pc.less(cells, 0), None, cells)  # -1 is no label
        return pa.array(column.class_names, pa.string()).take(known).fill_null("")
    return cells.cast(pa.string()).fill_null("")
