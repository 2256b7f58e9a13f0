"""Tells the layout of a file given after --annotations, and hands it to its reader."""

import codecs
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from spark_jobs.listing.documents import Document
from spark_jobs.readers import frames, label_tables, records
from spark_jobs.readers.exports import documents, label_studio
from spark_jobs.readers.exports.joining import as_exports_know_them
from spark_jobs.readers.splits import FileSplit, Lookups
from vico.errors import VicoError
from vico.io import storage
from vico.io.arrow_memory import reader_of_copy

LINES_SUFFIXES = (".jsonl", ".ndjson")
SPLITTABLE_SUFFIXES = (*LINES_SUFFIXES, ".parquet")


def read(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    file = split.file
    if not split.start:
        split.diagnostics.dropped.update(file.passed_over)
    if file.exports:
        return documents.read(file.exports, split, lookups)
    split.member = next(iter(file.members), None)  # A split has at most one.
    return _read_file(split, lookups)


def _read_file(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    name = storage.plain_name(split.member or split.file.uri)
    with storage.open_stream(split.file.uri, split.member) as stream:
        head = stream.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    is_json = not name.endswith((".csv", ".tsv")) and head.startswith((b"{", b"["))
    is_whole_list = head.startswith(b"[") and not split.start and split.end > split.file.size
    has_records = head.startswith(b"{") and re.search(rb'"regions"\s*:', head)
    if name.endswith(".parquet") or head.startswith(b"PAR1"):
        tables = _read_parquet(split, lookups)
    elif not is_whole_list and (name.endswith(LINES_SUFFIXES) or (is_json and has_records)):
        tables = _read_lines(split)
    elif is_json:
        document = Document(split.file.uri, split.member, split.file.size, 0, is_named=True)
        return documents.read([document], split, lookups)
    elif label_studio.is_csv(head, lookups.settings):
        return label_studio.read_csv(split, lookups)
    else:
        tables = label_tables.read_text(split, lookups)
    return as_exports_know_them(tables, lookups.image_keys, split.name)


def _read_lines(split: FileSplit) -> Iterator[pa.Table]:
    with storage.open_stream(split.file.uri, split.member) as stream:
        yield from records.read_lines(stream, split)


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
