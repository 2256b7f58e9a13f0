"""Tells the layout of a file given after --annotations, and hands it to its reader."""

import codecs
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from spark_jobs.inputs import holds_annotations
from spark_jobs.readers import documents, frames, label_tables, records
from spark_jobs.readers.splits import FileSplit, Lookups
from vico.errors import VicoError
from vico.io import storage
from vico.io.arrow_memory import reader_of_copy

LINES_SUFFIXES = (".jsonl", ".ndjson")
SPLITTABLE_SUFFIXES = (*LINES_SUFFIXES, ".parquet")


def read(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    packed = storage.open_zip(split.file.uri).members if storage.is_zip(split.file.uri) else {}
    members = [*filter(holds_annotations, packed)]
    if not members:
        yield from _read_file(split, lookups)
    for member in members:
        split.member = member
        yield from _read_file(split, lookups)


def _read_file(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    name = storage.plain_name(split.member or split.file.uri)
    with storage.open_stream(split.file.uri, split.member) as stream:
        head = stream.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    is_json = not name.endswith((".csv", ".tsv")) and head.startswith((b"{", b"["))
    is_whole_list = head.startswith(b"[") and not split.start and split.end > split.file.size
    if name.endswith(".parquet") or head.startswith(b"PAR1"):
        yield from _read_parquet(split, lookups)
    elif is_json or name.endswith((".json", *LINES_SUFFIXES)):
        has_records = head.startswith(b"{") and re.search(rb'"regions"\s*:', head)
        if not is_whole_list and (has_records or name.endswith(LINES_SUFFIXES)):
            with storage.open_stream(split.file.uri, split.member) as stream:
                yield from records.read_lines(stream, split)
        else:
            yield from documents.read(_whole(split, "Split it, or save it as JSON Lines."), split)
    else:
        yield from label_tables.read_text(split, lookups)


def _read_parquet(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    with storage.open_stream(split.file.uri, split.member) as stream:
        try:
            packed = storage.is_compressed(split.file.uri)
            source = reader_of_copy(_whole(split, "Unpack it.")) if packed else stream
            file = pq.ParquetFile(source, pre_buffer=False)
            groups = [
                group
                for group in range(file.num_row_groups)
                if split.start <= group * split.file.size // file.num_row_groups < split.end
            ]
            header = file.schema_arrow.names
            names = frames.columns_to_read(split, lookups, header)
            for batch in file.iter_batches(100_000, groups, names, use_threads=False):
                yield from frames.from_batch(split, lookups, header, batch)
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, VicoError) or "AWS Error" in str(error):
                raise
            raise VicoError(f"{split.name} is cut off, damaged or not Parquet: {error}") from None


def _whole(split: FileSplit, advice: str) -> bytes:
    return storage.read_whole(split.file.uri, split.member, memory_per_byte=2, advice=advice)
