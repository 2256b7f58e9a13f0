"""The same stages, run in this process and on Spark."""

import random

import pyspark

from spark_jobs.counting.plan import Partitioning
from spark_jobs.engines.session import spark_starting
from tests.spark_jobs import naive
from tests.spark_jobs.test_spreadsheets import HEADER, ROWS, workbook


def test_both_engines_give_the_same_counts_and_statistics(counted, write, taxonomy):
    images = naive.random_images(random.Random(0), naive.LABELS, naive.LABELS)
    files = [
        write("a.csv", "image,label,confidence,source\n1,dog,1,x\n1,cat,0,x\nbare,,1,y\n"),
        write("b.xlsx", workbook(Notes=[["Ask Sam"]], Products=[HEADER, *ROWS])),
        write("c.jsonl", naive.json_lines(images)),
    ]
    options = {"taxonomy": taxonomy, "separator": ","}
    assert not pyspark.SparkContext._active_spark_context
    here = counted(*files, **options)
    with spark_starting(verbose=False) as when_ready:
        spark = when_ready()
        there = counted(*files, partitioning=Partitioning(bucket_rows=1000), **options)
        assert spark.statusTracker().getJobIdsForGroup()

    assert naive.stored_counts(there) == naive.stored_counts(here)
    assert there.words == here.words
    assert (there.roles == here.roles).all()
    statistics, on_spark = here.manifest.statistics, there.manifest.statistics
    for described in (statistics, on_spark):
        for entry in [*described["types"].values(), *described["sources"].values()]:
            del entry["files"]  # one for each task
    assert on_spark == statistics
    assert ("unread", "source") in map(tuple, statistics["columns"])
    assert {"sheets that lack the columns", "labels marked absent"} < statistics["dropped"].keys()
