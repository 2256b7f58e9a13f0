"""What executors run. Spark moves whole tables and matrices between these, never single rows."""

import gc
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from spark_jobs import output
from spark_jobs.expansion import Expansion, Shipment
from spark_jobs.inputs import Kind
from spark_jobs.mentions import by_image
from spark_jobs.plan import read_split
from spark_jobs.readers.splits import Lookups, Split
from spark_jobs.tally import TermPairs, Totals, tally
from vico.errors import VicoError

if TYPE_CHECKING:
    from pyspark import Broadcast

# Spark hands the driver a failed task's error as text, in which this marks a user's mistake.
MISTAKE_MARK = "ViCo stopped: "


class Bucket(NamedTuple):
    totals: Totals
    pairs: TermPairs


@contextmanager
def _task() -> Iterator[None]:
    gc.disable()  # decoding makes millions of small objects, and no cycles
    try:
        yield
    except (VicoError, OSError) as error:
        raise RuntimeError(MISTAKE_MARK + json.dumps(str(error))) from None
    finally:
        gc.enable()


def read(
    lookups: "Broadcast[Lookups]", buckets: list[Kind], split: Split
) -> Iterator[tuple[int, pa.Table]]:
    source = split.file.kind
    with _task():
        tables = read_split(replace(split), lookups.value)
        for bucket, table in by_image(tables, buckets.count(source)):
            yield buckets.index(source) + bucket, table


def count_bucket(
    folder: str,
    buckets: list[Kind],
    no_wordnet: bool,
    index: int,
    received: Iterable[tuple[int, pa.Table]],
) -> Iterator[Bucket]:
    source = buckets[index]
    with _task():
        if tables := [table for _, table in received]:
            needs_synsets = source == Kind.VISUAL_GENOME and not no_wordnet
            totals, pairs, ids = tally(pa.concat_tables(tables), source, needs_synsets)
            if source != Kind.IMAGENET:
                totals.image_files.append((source, output.write_image_ids(folder, index, ids)))
            yield Bucket(totals, pairs)


def ship(expansion: "Broadcast[Expansion]", bucket: Bucket) -> Iterator[tuple[int, Shipment]]:
    return expansion.value.ship(bucket.pairs)


def write_block(
    folder: str,
    expansion: "Broadcast[Expansion]",
    block: int,
    received: Iterable[tuple[int, Shipment]],
) -> Iterator[output.PairFile]:
    with _task():
        for name, upper in expansion.value.word_pairs(block, (part for _, part in received)):
            if upper.nnz:
                yield output.write_pairs(folder, name, block, upper)
