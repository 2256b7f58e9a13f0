"""The counting job.

1. Read splits of the files, and shuffle their rows so that each image is whole in one bucket.
2. Count pairs of terms in each bucket. The driver learns only the vocabulary and its totals.
3. Shuffle those pairs to blocks of words, which sum them, expand them to words and write them.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from typing import Any

from py4j.protocol import Py4JError
from pyspark import SparkContext, StorageLevel

from spark_jobs import output, stages
from spark_jobs.expansion import expand
from spark_jobs.inputs import SOURCES, find_inputs, recorded_inputs, recorded_settings
from spark_jobs.plan import Partitioning, Plan, make_plan
from spark_jobs.session import spark_starting, tracked
from spark_jobs.settings import CountSettings
from spark_jobs.summary import reason_lines
from spark_jobs.tally import Totals
from vico import storage
from vico.errors import VicoError
from vico.manifest import Attempt, Manifest
from vico.storage import Uri

_TASKS_PER_CORE = 64  # many small files share a task


def count(
    settings: CountSettings,
    out: Uri,
    *,
    overwrite: bool = False,
    verbose: bool = False,
    partitioning: Partitioning = Partitioning(),  # noqa: B008 (it is frozen)
) -> Manifest:
    """Count on the running or submitted Spark, or else on one that lasts for this call."""
    for folder in settings.annotations:
        if storage.absolute(out).startswith(storage.join(storage.absolute(folder), "")):
            raise VicoError(
                f"{out} is inside {folder}, where the next run would read it as annotations. "
                "Choose an --out elsewhere, or name the annotation files."
            )
    files = find_inputs(settings)
    with Attempt(out, "counts", overwrite=overwrite) as attempt:
        with spark_starting(verbose) as spark_when_ready:
            plan = make_plan(settings, files)
            with _failures_explained(verbose):
                statistics = _run(spark_when_ready(), plan, partitioning, attempt.file())
        return attempt.commit(recorded_settings(settings), recorded_inputs(files), statistics)


def _run(spark: SparkContext, plan: Plan, sizes: Partitioning, folder: str) -> dict[str, Any]:
    cores = spark.defaultParallelism
    splits, sources = plan.splits(sizes, cores), plan.buckets(sizes, cores)
    lookups = spark.broadcast(plan.lookups)
    no_wordnet = plan.lookups.settings.no_wordnet
    totals, buckets = Totals(), spark.emptyRDD()
    if splits:
        buckets = (
            spark.parallelize(splits, min(len(splits), _TASKS_PER_CORE * cores))
            .flatMap(partial(stages.read, lookups, sources))
            .partitionBy(len(sources), int)
            .mapPartitionsWithIndex(partial(stages.count_bucket, folder, sources, no_wordnet))
            .persist(StorageLevel.DISK_ONLY)
        )
        with tracked(spark, "Reading annotations"):
            totals = buckets.map(attrgetter("totals")).treeAggregate(totals, Totals.add, Totals.add)

    groups = plan.lexicon.groups(totals, plan.classes)
    dropped = output.describe_reasons(totals.dropped)
    if not (totals.as_object or totals.as_attribute or groups["object_hypernym"]):
        causes = "; ".join(reason_lines(dropped))
        raise VicoError("The sources hold no labels to count." + (causes and f" Dropped {causes}."))
    expansion, words, roles = expand(totals, groups, plan.lexicon, sizes, cores)
    shared = spark.broadcast(expansion)
    with tracked(spark, "Counting word pairs"):
        pair_files = (
            buckets.flatMap(partial(stages.ship, shared))
            .partitionBy(expansion.blocks, int)
            .mapPartitionsWithIndex(partial(stages.write_block, folder, shared))
            .collect()
        )
    buckets.unpersist()
    if not {file.name for file in pair_files} <= set(storage.list_names(folder)):
        raise VicoError(
            f"The driver cannot see what the executors wrote to {folder}. On a cluster, --out "
            "must be an s3:// address or a folder that every machine shares."
        )
    output.write_words(folder, words, roles)
    return {
        "words": len(words),
        "types": output.describe_types(pair_files),
        "lexicon": plan.lexicon.description(),
        "sources": {
            source: {
                "images": totals.images[source],
                "files": sorted(name for kind, name in totals.image_files if kind == source),
            }
            for source in SOURCES
            if totals.images[source]
        },
        "dropped": dropped,
        "notes": output.describe_reasons(plan.lexicon.notes),
    }


@contextmanager
def _failures_explained(verbose: bool) -> Iterator[None]:
    try:
        yield
    except (Py4JError, ConnectionError) as error:
        if marked := re.search(f'{stages.MISTAKE_MARK}(".*")', str(error)):
            raise VicoError(json.loads(marked[1])) from None
        if verbose or isinstance(error, VicoError):
            raise
        causes = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", str(error), re.MULTILINE)
        cause = causes[0] if causes else "it stopped, perhaps for lack of memory"
        raise VicoError(f"Spark failed: {cause}. Add --verbose to see its log.") from error
