"""JSON Lines whose fields are a table's columns, as in Hugging Face's metadata.jsonl."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec
import pyarrow as pa

from spark_jobs.readers import records
from spark_jobs.readers.label_tables.headings import RANKS, key_of
from spark_jobs.readers.label_tables.sources.typed import find_typed_layout
from spark_jobs.readers.splits import FileSplit, Lookups
from vico.errors import VicoError
from vico.io import storage
from vico.io.tables.delimited import SAMPLE_ROWS

Row = dict[str, Any]

_DECODER = msgspec.json.Decoder(Row)
_SAMPLE_BYTES = 256 << 10
_READ = set().union(*RANKS["object"], *RANKS["attribute"], *RANKS["confidence"], {"regions"})


def read(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    """As a table, unless the lines are ViCo's records."""
    first = chain.from_iterable(_blocks(replace(split, start=0, end=_SAMPLE_BYTES)))
    head = list(first)[:SAMPLE_ROWS]
    if not (keys := dict.fromkeys(chain.from_iterable(head))) or "regions" in keys:
        with storage.open_stream(split.file.uri, split.member) as stream:
            yield from records.read_lines(stream, split)
        return
    sample = _batch(head, keys)
    typed = find_typed_layout(split.name, sample.schema, lambda _: sample, lookups.settings)
    part, rows_read = split, 0
    if typed.layout and "image" not in typed.layout.uses:
        if split.start:  # Rows are numbered, so the first task reads them all.
            return
        part = replace(split, end=math.inf)
    for rows in filter(None, _blocks(part)):
        for key in sorted(set().union(*rows) - keys.keys()):
            if key_of(key) in _READ:
                raise VicoError(
                    f"{split.name}: the field {key!r} begins only after the first lines. Move a "
                    "line that has it to the top."
                )
        # After the first rows, so that a block has at least their types and nested fields.
        batch = _batch(head + rows, (column.name for column in typed.needed))[len(head) :]
        yield from typed.mentions(split, lookups, batch, rows_read)
        rows_read += len(rows)


def _blocks(split: FileSplit) -> Iterator[list[Row]]:
    with storage.open_stream(split.file.uri, split.member) as stream:
        yield from records.decoded_lines(stream, split, _DECODER)


def _batch(rows: list[Row], keys: Iterable[str]) -> pa.RecordBatch:
    return pa.record_batch({key: _column([row.get(key) for row in rows]) for key in keys})


def _column(values: list[Any]) -> pa.Array:
    """Values of several types become text, as in a CSV file."""
    try:
        # Arrow would take a string among lists for a list of its characters.
        if not {str, list} <= set(map(type, values)):
            return pa.array(values)
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array(map(_as_text, values), pa.string())


def _as_text(value: Any) -> str | None:
    if isinstance(value, list):  # with its ids in quotes, by which it is known for a list
        value = [str(item) if isinstance(item, int) else item for item in value]
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
