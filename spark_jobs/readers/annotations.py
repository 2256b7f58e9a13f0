"""Tells the layout of a file given after --annotations, and hands it to its reader."""

import codecs
import re
from collections.abc import Iterator

import pyarrow as pa

from spark_jobs.listing.documents import Document
from spark_jobs.readers import records
from spark_jobs.readers.exports import documents
from spark_jobs.readers.exports.joining import as_exports_know_them, within_scope
from spark_jobs.readers.exports.tools import label_studio
from spark_jobs.readers.label_tables.sources import json_lines, parquet, sheets
from spark_jobs.readers.splits import FileSplit, Lookups
from vico.io import storage

LINES_SUFFIXES = (".jsonl", ".ndjson")
SPLITTABLE_SUFFIXES = (*LINES_SUFFIXES, ".parquet", ".csv", ".tsv")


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
        tables = parquet.read(split, lookups)
    elif not is_whole_list and (name.endswith(LINES_SUFFIXES) or (is_json and has_records)):
        tables = _read_lines(split) if has_records else json_lines.read(split, lookups)
    elif is_json:
        document = Document(split.file.uri, split.member, split.file.size, 0, is_named=True)
        return documents.read([document], split, lookups)
    elif label_studio.is_csv(head, lookups.settings):
        return label_studio.read_csv(split, lookups)
    else:
        tables = sheets.read(split, lookups)
    tables = within_scope(tables, split.file.scopes.get(split.member, ""))
    return as_exports_know_them(tables, lookups.image_keys, split.name)


def _read_lines(split: FileSplit) -> Iterator[pa.Table]:
    with storage.open_stream(split.file.uri, split.member) as stream:
        yield from records.read_lines(stream, split)
