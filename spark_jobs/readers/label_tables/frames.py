"""Where typed tables come from: a Parquet file, the caller's memory, or a Spark DataFrame."""

import codecs
import pickle
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from spark_jobs.inputs import InputFile
from spark_jobs.readers import records
from spark_jobs.readers.label_tables.typed import (
    Column,
    TypedLayout,
    find_typed_layout,
)
from spark_jobs.readers.splits import FileSplit, Lookups
from spark_jobs.settings import ReadingSettings
from vico.errors import VicoError
from vico.io import storage
from vico.io.arrow_memory import reader_of_copy
from vico.io.tables.delimited import SAMPLE_ROWS

_ROWS_PER_BATCH = 250_000


class TypedBatch(NamedTuple):
    layout: TypedLayout
    rows: pa.RecordBatch


def read_parquet(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    uri = split.file.uri
    try:
        if storage.is_compressed(uri):
            source = reader_of_copy(
                storage.read_whole(uri, split.member, memory_per_byte=2, advice="Unpack it.")
            )
        else:  # Not through a buffer, which would read ahead into the pictures.
            filesystem, path = storage.locate(uri)
            source = filesystem.open_input_file(path)
        with source:
            yield from _read_groups(pq.ParquetFile(source, pre_buffer=False), split, lookups)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        with storage.located(uri):  # which explains the errors of the disk
            if isinstance(error, (VicoError, FileNotFoundError)) or getattr(error, "errno", None):
                raise
        raise VicoError(f"{split.name} is cut off, damaged or not Parquet: {error}") from None


def _read_groups(file: pq.ParquetFile, split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    leaves = [file.schema.column(at).path for at in range(len(file.schema))]

    def batches(
        columns: list[Column], size: int, groups: list[int] | None = None
    ) -> Iterator[pa.RecordBatch]:
        paths = [
            leaf
            for leaf in leaves
            for name, field, *_ in columns
            if f"{leaf}.".startswith(f"{name}.")
            and (not field or f".{field}." in f"{leaf[len(name) :]}.")
        ]
        for batch in file.iter_batches(size, groups, list(dict.fromkeys(paths)), use_threads=False):
            batch.validate(full=True)
            yield batch

    def first_rows(columns: list[Column]) -> pa.RecordBatch:
        for batch in batches(columns, SAMPLE_ROWS):
            return batch
        raise pa.ArrowInvalid("it lacks the rows that it lists")

    if not file.metadata.num_rows:
        return
    layout = find_typed_layout(
        split.name,
        file.schema_arrow if lookups.class_names else _with_dataset_info(file.schema_arrow, split),
        first_rows,
        lookups.settings,
    )
    count = file.num_row_groups
    groups = [at for at in range(count) if split.start <= at * split.file.size // count < split.end]
    first_row = sum(file.metadata.row_group(at).num_rows for at in range(min(groups, default=0)))
    size = _ROWS_PER_BATCH if layout.layout else 10_000
    for batch in batches(layout.needed, size, groups) if groups else ():
        yield from layout.mentions(split, lookups, batch, first_row)
        first_row += len(batch)


def _with_dataset_info(schema: pa.Schema, split: FileSplit) -> pa.Schema:
    """Hugging Face's names of classes may be only in a dataset_info.json beside the file."""
    metadata = schema.metadata or {}
    if b"ClassLabel" not in metadata.get(b"huggingface", b""):
        beside = re.sub(r"[^/\\]+$", "dataset_info.json", split.member or split.file.uri)
        place = (split.file.uri, beside) if split.member else (beside, None)
        with suppress(VicoError, OSError, KeyError), storage.open_stream(*place) as stream:
            info = stream.read().removeprefix(codecs.BOM_UTF8)
            return schema.with_metadata(metadata | {b"huggingface": b'{"info": %s}' % info})
    return schema


def local_splits(file: InputFile, rows: Any, settings: ReadingSettings) -> Iterator[FileSplit]:
    layout = (
        _layout_of(file.uri, rows, settings) if isinstance(rows, pa.Table) and len(rows) else None
    )
    for start in range(0, len(rows), _ROWS_PER_BATCH):
        part = rows[start : start + _ROWS_PER_BATCH]
        yield FileSplit(
            file,
            start=start,
            rows=TypedBatch(layout, _copied(part, layout.needed)) if layout else part,
        )


def spark_splits(
    file: InputFile, frame: Any, settings: ReadingSettings, first: int, step: int
) -> Any:
    """An RDD of splits, made where the rows are. Their numbers are `first` plus some `step`s."""

    def find_layout(batches: Iterable[pa.RecordBatch]) -> Iterator[TypedLayout | VicoError]:
        try:
            if head := list(batches):
                yield _layout_of(file.uri, pa.Table.from_batches(head), settings)
        except VicoError as error:
            yield error

    def split(numbered: tuple[pa.RecordBatch, int]) -> FileSplit:
        batch, number = numbered
        return FileSplit(file, first + number * step, number << 32, rows=TypedBatch(layout, batch))

    layouts = _mapped(frame.limit(SAMPLE_ROWS), find_layout)
    if not (found := layouts.collect()):
        return layouts
    if isinstance(layout := found[0], VicoError):
        raise layout
    names = dict.fromkeys("`{}`".format(column.name.replace("`", "``")) for column in layout.needed)
    return _mapped(frame.select(*names), _joined).zipWithUniqueId().map(split)


def read(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    if isinstance(split.rows, TypedBatch):
        return split.rows.layout.mentions(split, lookups, split.rows.rows, split.start)
    return records.from_records(split, split.rows)


def _layout_of(name: str, table: pa.Table, settings: ReadingSettings) -> TypedLayout:
    head = table[:SAMPLE_ROWS]
    return find_typed_layout(name, table.schema, lambda columns: _copied(head, columns), settings)


def _copied(table: pa.Table, columns: list[Column]) -> pa.RecordBatch:
    """These columns in one piece each, less a struct's other fields, such as a picture's bytes."""
    arrays = {}
    for name in dict.fromkeys(column.name for column in columns):
        cells, fields = (
            table[name],
            sorted({c.field for c in columns if c.name == name and c.field}),
        )
        if fields and pa.types.is_struct(cells.type):
            parts = [
                pa.concat_arrays([chunk.field(field) for chunk in cells.chunks]) for field in fields
            ]
            arrays[name] = pa.StructArray.from_arrays(
                parts, fields, mask=cells.is_null().combine_chunks()
            )
        else:
            arrays[name] = pa.concat_arrays(cells.chunks)
    return pa.record_batch(arrays)


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= _ROWS_PER_BATCH:
            yield pa.concat_batches(waiting)
            waiting = []
    if any(waiting):
        yield pa.concat_batches(waiting)


def _mapped(frame: Any, function: Any) -> Any:
    """An RDD of what `function` yields from each partition's Arrow batches."""

    def pickled(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (pa.record_batch({"item": [pickle.dumps(item)]}) for item in function(batches))

    return frame.mapInArrow(pickled, "item binary").rdd.map(lambda row: pickle.loads(row[0]))
