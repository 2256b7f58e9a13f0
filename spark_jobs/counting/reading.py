"""From a split of any source to the mentions that count."""

from collections.abc import Iterator

import pyarrow as pa

from spark_jobs.inputs import InputKind
from spark_jobs.readers import annotations, frames, imagenet, visual_genome
from spark_jobs.readers.splits import FileSplit, Lookups

_READER_OF_SOURCE = {
    InputKind.VISUAL_GENOME: visual_genome.read,
    InputKind.ANNOTATIONS: annotations.read,
    InputKind.IMAGENET: imagenet.read,
}


def screened_mentions(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    reader = _READER_OF_SOURCE[split.file.kind] if split.rows is None else frames.read
    return (lookups.screen.screened(rows, split.name) for rows in reader(split, lookups) if rows)
