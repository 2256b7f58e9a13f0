"""What executors run. Whole tables and matrices move between these, never single rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from spark_jobs.counting import output
from spark_jobs.counting.expansion import Expansion, Shipment
from spark_jobs.counting.tally import TermPairs, Totals, tally
from spark_jobs.inputs import InputKind
from spark_jobs.readers import annotations, frames, imagenet, visual_genome
from spark_jobs.readers.mentions import by_image, with_short_labels
from spark_jobs.readers.splits import FileSplit, Lookups

_READER_OF_SOURCE = {
    InputKind.VISUAL_GENOME: visual_genome.read,
    InputKind.ANNOTATIONS: annotations.read,
    InputKind.IMAGENET: imagenet.read,
}


class Bucket(NamedTuple):
    totals: Totals
    pairs: TermPairs


def read(
    lookups: Lookups, buckets: list[InputKind], split: FileSplit
) -> Iterator[tuple[int, pa.Table]]:
    source = split.file.kind
    reader = _READER_OF_SOURCE[source] if split.rows is None else frames.read
    split = replace(split)
    tables = (with_short_labels(table, split.name) for table in reader(split, lookups))
    for bucket, table in by_image(tables, buckets.count(source)):
        yield buckets.index(source) + bucket, table


def count_bucket(
    folder: str,
    buckets: list[InputKind],
    no_wordnet: bool,
    index: int,
    received: Iterable[pa.Table],
) -> Iterator[Bucket]:
    if tables := list(received):
        source = buckets[index]
        needs_synsets = source == InputKind.VISUAL_GENOME and not no_wordnet
        totals, pairs, ids = tally(pa.concat_tables(tables), source, needs_synsets)
        if source != InputKind.IMAGENET:
            totals.image_files.append((source, output.write_image_ids(folder, index, ids)))
        yield Bucket(totals, pairs)


def ship(expansion: Expansion, bucket: Bucket) -> Iterator[tuple[int, Shipment]]:
    return expansion.ship(bucket.pairs)


def write_block(
    folder: str, expansion: Expansion, block: int, received: Iterable[Shipment]
) -> Iterator[output.PairFile]:
    for name, upper in expansion.word_pairs(block, received):
        if upper.nnz:
            yield output.write_pairs(folder, name, block, upper)
