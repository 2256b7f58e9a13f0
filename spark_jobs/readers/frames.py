"""Tables whose columns have types: Parquet, and DataFrames in memory or on Spark."""

import pickle
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from spark_jobs.inputs import InputFile
from spark_jobs.readers import label_tables, records
from spark_jobs.readers.headings import ADVICE, column_uses
from spark_jobs.readers.splits import FileSplit, Lookups
from vico.errors import VicoError

_ROWS_PER_SPLIT = 500_000


def local_splits(file: InputFile, rows: Any) -> Iterator[FileSplit]:
    for start in range(0, len(rows), _ROWS_PER_SPLIT):
        yield FileSplit(file, start=start, rows=rows[start : start + _ROWS_PER_SPLIT])


def spark_splits(file: InputFile, frame: Any, first: int, step: int) -> Any:
    """An RDD of splits, made where the rows are. Their numbers are `first` plus some `step`s."""

    def pickled(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.record_batch({"rows": [pickle.dumps(pa.table(batch))]})

    def split(numbered: tuple[Any, int]) -> FileSplit:
        (content,), number = numbered
        return FileSplit(file, first + number * step, number << 32, rows=pickle.loads(content))

    return frame.mapInArrow(pickled, "rows binary").rdd.zipWithUniqueId().map(split)


def read(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    if isinstance(rows := split.rows, list):
        return records.from_records(split, rows)
    if rows.column_names == ["labels"]:  # label lists: each row is an image
        ids = [f"{split.name}, row {split.start + row}" for row in range(len(rows))]
        rows = rows.append_column("image_id", [ids])
    names = columns_to_read(split, lookups, rows.column_names)
    (batch,) = rows.select(names).combine_chunks().to_batches()
    return from_batch(split, lookups, rows.column_names, batch)


def columns_to_read(split: FileSplit, lookups: Lookups, header: list[str]) -> list[str]:
    if "regions" in header:
        return [name for name in header if name in ("image_id", "regions")]
    if not (uses := column_uses(header, lookups.settings, split.name)):
        raise VicoError(
            f"{split.name} has the columns {', '.join(header)}, and neither 'regions' nor "
            f"those of a label table. {ADVICE}"
        )
    return [header[at] for at in set().union(*uses.values())]


def from_batch(
    split: FileSplit, lookups: Lookups, header: list[str], batch: pa.RecordBatch
) -> Iterator[pa.Table]:
    if "regions" in header:
        return records.from_arrow(split, batch)
    uses = column_uses(header, lookups.settings, split.name) or {}
    cells = {header.index(name): _as_text(batch[name]) for name in batch.column_names}
    return label_tables.from_columns(split, lookups, header, uses, cells)


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _as_text(column.dictionary).take(column.indices)
    return column.cast(pa.list_(pa.string()) if pa.types.is_nested(column.type) else pa.string())
