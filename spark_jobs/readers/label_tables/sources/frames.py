"""Tables in the caller's memory, and Spark DataFrames."""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from spark_jobs.inputs import InputFile
from spark_jobs.readers import records
from spark_jobs.readers.label_tables.sources.typed import (
    ROWS_PER_BATCH,
    Column,
    TypedLayout,
    find_typed_layout,
)
from spark_jobs.readers.splits import FileSplit, Lookups
from spark_jobs.settings import ReadingSettings
from vico.errors import VicoError
from vico.io.tables.delimited import SAMPLE_ROWS


class TypedBatch(NamedTuple):
    layout: TypedLayout
    rows: pa.RecordBatch


def local_splits(file: InputFile, rows: Any, settings: ReadingSettings) -> Iterator[FileSplit]:
    layout = (
        _layout_of(file.uri, rows, settings) if isinstance(rows, pa.Table) and len(rows) else None
    )
    for start in range(0, len(rows), ROWS_PER_BATCH):
        part = rows[start : start + ROWS_PER_BATCH]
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
        if sum(map(len, waiting)) >= ROWS_PER_BATCH:
            yield pa.concat_batches(waiting)
            waiting = []
    if any(waiting):
        yield pa.concat_batches(waiting)


def _mapped(frame: Any, function: Any) -> Any:
    """An RDD of what `function` yields from each partition's Arrow batches."""

    def pickled(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (pa.record_batch({"item": [pickle.dumps(item)]}) for item in function(batches))

    return frame.mapInArrow(pickled, "item binary").rdd.map(lambda row: pickle.loads(row[0]))
