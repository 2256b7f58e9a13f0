"""What executors run. Whole tables and matrices move between these, never single rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from spark_jobs.counting.expansion import Expansion, Shipment
from spark_jobs.counting.pairs import pairs_among
from spark_jobs.counting.reading import screened_mentions
from spark_jobs.counting.tally import TermPairs, Totals, tally
from spark_jobs.inputs import InputKind
from spark_jobs.readers.mentions import by_image
from spark_jobs.readers.splits import Diagnostics, FileSplit, Lookups
from spark_jobs.settings import CountSettings
from vico.formats import counts_files


class Bucket(NamedTuple):
    totals: Totals
    pairs: TermPairs | None


def read(
    lookups: Lookups, buckets: list[InputKind], split: FileSplit
) -> Iterator[tuple[int, pa.Table | Diagnostics]]:
    split = replace(split, diagnostics=Diagnostics())  # so that a retry starts afresh
    first, count = buckets.index(split.file.kind), buckets.count(split.file.kind)
    for bucket, table in by_image(screened_mentions(split, lookups), count):
        yield first + bucket, table
    yield first, split.diagnostics


def count_bucket(
    folder: str,
    buckets: list[InputKind],
    settings: CountSettings,
    index: int,
    received: Iterable[pa.Table | Diagnostics],
) -> Iterator[Bucket]:
    tables = []
    for piece in received:
        if isinstance(piece, Diagnostics):
            yield Bucket(Totals(dropped=piece.dropped, columns=piece.columns), None)
        else:
            tables.append(piece)
    if tables:
        source = buckets[index]
        totals, pairs, ids = tally(pa.concat_tables(tables), source, settings)
        if source != InputKind.IMAGENET:
            totals.image_files.append((source, counts_files.write_image_ids(folder, index, ids)))
        yield Bucket(totals, pairs)


def context_among(labels: list[str], bucket: Bucket) -> sparse.csr_matrix:
    if not bucket.pairs:
        return sparse.csr_matrix((len(labels),) * 2, dtype=np.int64)
    terms, matrices = bucket.pairs
    return pairs_among(labels, terms, matrices["context"])


def ship(expansion: Expansion, bucket: Bucket) -> Iterator[tuple[int, Shipment]]:
    return expansion.ship(bucket.pairs) if bucket.pairs else iter(())


def write_block(
    folder: str, expansion: Expansion, block: int, received: Iterable[Shipment]
) -> Iterator[counts_files.PairFile]:
    for name, upper in expansion.word_pairs(block, received):
        if upper.nnz:
            yield counts_files.write_pairs(folder, name, block, upper)
