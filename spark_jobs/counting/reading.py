"""From a split of any source to the mentions that count."""

from collections.abc import Iterator

import pyarrow as pa

from spark_jobs.inputs import InputKind
from spark_jobs.readers import annotations, imagenet, visual_genome
from spark_jobs.readers.exports.joining import as_exports_know_them
from spark_jobs.readers.label_tables import frames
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
        tables = as_exports_know_them(frames.read(split, lookups), lookups.image_keys, split.name)
    return (lookups.screen.screened(rows, split.name) for rows in tables if rows)
