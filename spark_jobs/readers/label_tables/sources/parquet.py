"""Parquet files, of which only the columns that are needed are read."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from spark_jobs.readers.label_tables.sources.typed import (
    ROWS_PER_BATCH,
    Column,
    find_typed_layout,
)
from spark_jobs.readers.splits import FileSplit, Lookups
from vico.errors import VicoError
from vico.io import storage
from vico.io.arrow_memory import reader_of_copy
from vico.io.tables.delimited import SAMPLE_ROWS


def read(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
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
    size = ROWS_PER_BATCH if layout.layout else 10_000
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
