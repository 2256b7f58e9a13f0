"""Dividing the input among tasks, and reading the small tables that those tasks share."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from spark_jobs.counting.lexicon import Lexicon
from spark_jobs.counting.reading import screened_mentions
from spark_jobs.inputs import SOURCES, InputFile, InputKind, find_inputs
from spark_jobs.listing import yolo
from spark_jobs.listing.documents import FEW_EXPORTS, Document
from spark_jobs.readers import annotations, imagenet, visual_genome
from spark_jobs.readers.exports.joining import image_keys
from spark_jobs.readers.label_tables.sources import frames, sheets
from spark_jobs.readers.screening import Screen, read_aliases, require_short
from spark_jobs.readers.splits import FileSplit, Lookups
from spark_jobs.settings import CountSettings
from vico.errors import VicoError
from vico.io import storage
from vico.io.tables import workbooks

_OPENING_BYTES = 1_000  # what could be parsed while a file is opened
_IMAGE_BYTES = 10 << 20  # few files for one image are larger
_PYTHON_BYTES = 60 << 20  # what one process parses while another would start


@dataclass(frozen=True)
class Partitioning:
    """How much one task takes on. It sets a task's memory, and never changes the counts."""

    min_split_bytes: int = 8 << 20
    max_split_bytes: int = 128 << 20
    bucket_rows: int = 2_500_000
    block_entries: int = 10_000_000


@dataclass(frozen=True)
class CountPlan:
    data: list[InputFile]  # what executors read
    lookups: Lookups
    lexicon: Lexicon
    classes: list[imagenet.ClassCount]

    def splits(self, sizes: Partitioning, cores: int) -> tuple[list[FileSplit], list[Any]]:
        """Those that the driver hands out, and an RDD of splits for each Spark DataFrame."""
        share = sum(file.size for file in self.data) // (6 * cores) + 1
        split_bytes = min(max(share, sizes.min_split_bytes), sizes.max_split_bytes)
        tables, settings = self.lexicon.settings.tables, self.lookups.settings
        splits: list[FileSplit] = []
        for file in self.data:
            if file.exports or file.members:
                splits += map(FileSplit, _parts(file, sizes, cores))
            elif file.uri not in tables:
                splits += [FileSplit(file, 0, *bounds) for bounds in _ranges(file, split_bytes)]
            elif not tables[file.uri].is_on_spark:
                splits += frames.local_splits(file, tables[file.uri].rows, settings)
        on_spark = [f for f in self.data if f.uri in tables and tables[f.uri].is_on_spark]
        rdds = [
            frames.spark_splits(
                file, tables[file.uri].rows, settings, len(splits) + at, len(on_spark)
            )
            for at, file in enumerate(on_spark)
        ]
        return [replace(split, number=number) for number, split in enumerate(splits)], rdds

    def buckets(self, sizes: Partitioning, cores: int) -> list[InputKind]:
        """The source of each bucket. Those of one source are adjacent."""
        buckets = []
        for source in SOURCES:
            if rows := [_likely_rows(file) for file in self.data if file.kind == source]:
                buckets += [source] * task_count(sum(rows), sizes.bucket_rows, cores)
        return buckets


def make_plan(settings: CountSettings, files: list[InputFile]) -> CountPlan:
    def uris(kind: InputKind) -> list[str]:
        return [file.uri for file in files if file.kind == kind]

    tables = [uri for uri in uris(InputKind.IMAGENET) if not imagenet.is_name_list(uri)]
    if tables and len(uris(InputKind.IMAGENET)) > 1:
        raise VicoError(
            f"--imagenet takes one table of counts, or lists of image names. {tables[0]} is not "
            "such a list, and is not alone."
        )
    classes = [row for uri in tables for row in imagenet.read_counts(uri)]
    class_names = [_class_names(uri, settings.encoding) for uri in uris(InputKind.CLASS_NAMES)]
    synset_maps = {
        kind: visual_genome.read_synset_map(uri)
        for kind in (InputKind.OBJECT_SYNSETS, InputKind.ATTRIBUTE_SYNSETS)
        for uri in uris(kind)
    }
    lexicon = Lexicon(settings, uris(InputKind.TAXONOMY))
    for row in classes:
        require_short(row.name, tables[0])
    for child, parents in lexicon.taxonomy.parents.items() if lexicon.taxonomy else ():
        require_short(max(child, *parents, key=len), f"{settings.taxonomy}")
    aliases = read_aliases(uris(InputKind.ALIASES))
    wordnet = lexicon.wordnet if settings.visual_genome else None
    lookups = Lookups(
        replace(settings, annotations=()),  # executors are not sent whole tables
        Screen(aliases, tuple(settings.exclude), settings.min_confidence),
        synset_maps.get(InputKind.OBJECT_SYNSETS),
        synset_maps.get(InputKind.ATTRIBUTE_SYNSETS),
        wordnet.aliases if wordnet and settings.counts_synsets else {},
        {key: name for names in class_names for key, name in names.items()} or None,
        image_keys(
            [one for file in files for one in file.exports],
            any(
                file.members or not file.exports
                for file in files
                if file.kind == InputKind.ANNOTATIONS
            ),
        ),
        wordnet.nouns if wordnet and not settings.counts_synsets else None,
    )

    data = [file for file in files if file.kind in SOURCES and file.uri not in tables]
    return CountPlan(data, lookups, lexicon, classes)


def _class_names(uri: str, encoding: str) -> Mapping[str, str]:
    """From an id,name table, or from YOLO's list of names."""
    is_list = yolo.CLASS_LIST.match(uri)
    classes = yolo.read_classes(Document(uri, None, 0, 0), encoding) if is_list else None
    return classes.names if classes else sheets.read_class_names(uri, encoding)


def read_mentions(settings: CountSettings) -> Iterator[pa.Table]:
    """All that counting would see, read in this process. An image may be in several tables."""
    plan = make_plan(settings, find_inputs(settings))
    splits, rdds = plan.splits(Partitioning(), 1)
    for split in chain(splits, *(rdd.toLocalIterator() for rdd in rdds)):
        yield from screened_mentions(split, plan.lookups)


def task_count(work: float, most_per_task: int, cores: int) -> int:
    """Enough tasks to bound each, in whole rounds over the cores unless the work is slight."""
    rounds = math.ceil(work / most_per_task / cores)
    return max(1, min(rounds * cores, math.ceil(10 * work / most_per_task)))


def parses_in_python(files: list[InputFile]) -> bool:
    """Whether there is so much for Python to parse that more processes pay for their start."""
    sizes = (
        file.size * (7 if storage.is_compressed(file.uri) else 1)
        for file in files
        if file.kind in SOURCES
        and (
            file.exports
            or storage.plain_name(file.uri).endswith((".json", *annotations.LINES_SUFFIXES))
        )
    )
    return sum(sizes) + _OPENING_BYTES * sum(len(file.exports) for file in files) > _PYTHON_BYTES


def _ranges(file: InputFile, split_bytes: int) -> Iterator[tuple[int, float]]:
    can_split = not storage.is_compressed(file.uri) and (
        file.kind != InputKind.ANNOTATIONS
        or file.uri.lower().endswith(annotations.SPLITTABLE_SUFFIXES)
    )
    parts = max(1, math.ceil(file.size / split_bytes)) if can_split else 1
    starts = [file.size * part // parts for part in range(parts)]
    return zip(starts, [*starts[1:], math.inf], strict=True)


def _parts(file: InputFile, sizes: Partitioning, cores: int) -> Iterator[InputFile]:
    """Of a zip or a folder's small files. Each part holds only its own share of the list."""
    ends = np.cumsum([_OPENING_BYTES + one.size for one in file.exports])
    share = ends[-1:].sum() // cores + 1
    part_of = (ends - 1) // min(max(share, sizes.min_split_bytes), sizes.max_split_bytes)
    edges = [*np.flatnonzero(np.diff(part_of, prepend=-1)), len(ends)]
    parts = [replace(file, exports=file.exports[a:b], members=()) for a, b in pairwise(edges)]
    parts += [replace(file, exports=(), members=[member]) for member in file.members]
    yield parts[0]
    yield from (replace(part, passed_over=Counter()) for part in parts[1:])


def _likely_rows(file: InputFile) -> float:
    if len(file.exports) > FEW_EXPORTS or (storage.is_zip(file.uri) and file.exports):
        # Not the images in a zip, or in labelme's files.
        sizes = (
            one.size if one.size > _IMAGE_BYTES else min(one.size, 1_000) for one in file.exports
        )
        return sum(sizes) / 100 + bool(file.members) * file.size / 2
    size = file.size * (7 if storage.is_compressed(file.uri) else 1)
    if file.kind == InputKind.VISUAL_GENOME:
        return size / 100
    return size / (2 if file.uri.lower().endswith((".parquet", *workbooks.SUFFIXES)) else 15)
