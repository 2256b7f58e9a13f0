"""From a split of any source to the mentions that count."""

from collections.abc import Iterator

import pyarrow as pa

from spark_jobs.inputs import InputKind
from spark_jobs.readers import annotations, imagenet, visual_genome
from spark_jobs.readers.exports.joining import as_exports_know_them, within_scope
from spark_jobs.readers.label_tables.sources import frames
from spark_jobs.readers.splits import FileSplit, Lookups

_READER_OF_SOURCE = {
    InputKind.VISUAL_GENOME: visual_genome.read,
    InputKind.ANNOTATIONS: annotations.read,
    InputKind.IMAGENET: imagenet.read,
}


def screened_mentions(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    if split.rows is None:
        tables = _READER_OF_SOURCE[split.file.kind](split, lookups)
    else:
        tables = within_scope(frames.read(split, lookups), split.file.scopes.get(None, ""))
        tables = as_exports_know_them(tables, lookups.image_keys, split.name)
    return (lookups.screen.screened(rows, split.name) for rows in tables if rows)
