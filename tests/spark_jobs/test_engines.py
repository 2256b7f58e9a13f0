"""The same stages, run in this process and on Spark."""

import random
import sys

import pyspark
import pytest

from spark_jobs.counting.plan import Partitioning
from spark_jobs.engines import engine
from spark_jobs.engines.session import spark_context
from spark_jobs.inputs import is_current
from spark_jobs.settings import CountSettings
from tests.runtime.users_program import unchanged
from tests.spark_jobs import naive
from tests.spark_jobs.label_tables.test_spreadsheets import HEADER, ROWS, workbook
from vico import VicoError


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
    path = sys.path.copy()
    with unchanged(), spark_context(verbose=False) as spark:
        spark.setJobDescription("the caller's")
        there = counted(*files, partitioning=Partitioning(bucket_rows=1000), **options)
        assert spark.statusTracker().getJobIdsForGroup()
        assert spark.getLocalProperty("spark.job.description") == "the caller's"
        assert not spark._jsc.getPersistentRDDs()
        assert not spark.listFiles
        jobs = spark.statusTracker().getJobIdsForGroup()
        counted(*files, engine="local", **options)
        assert spark.statusTracker().getJobIdsForGroup() == jobs
    assert sys.path == path
    assert not pyspark.SparkContext._gateway, "the caller's own session would run in our Java"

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


@pytest.mark.parametrize("missing", ["pyspark", "java"])
def test_without_spark_a_large_input_counts_here(counted, write, monkeypatch, tmp_path, missing):
    images = naive.random_images(random.Random(1), naive.LABELS, naive.LABELS)
    file = write("a.jsonl", naive.json_lines(images))
    expected = naive.stored_counts(counted(file))
    monkeypatch.setattr("spark_jobs.counting.plan._SMALL_ROWS", 0)
    monkeypatch.setattr(engine, "_SHUFFLE_MEMORY_BYTES", 100)
    if missing == "java":
        monkeypatch.setenv("JAVA_HOME", str(tmp_path))
        with pytest.raises(VicoError, match=r"needs Java 17.*--engine local"):
            counted(file, engine="spark")
    else:
        monkeypatch.setitem(sys.modules, "pyspark", None)
    spilled = counted(file, partitioning=Partitioning(bucket_rows=200, block_entries=50))
    assert naive.stored_counts(spilled) == expected


def test_the_engine_does_not_make_counts_stale(counted, write):
    file = write("a.csv", "image,object\n1,dog\n")
    on_spark = CountSettings(annotations=(file,), no_wordnet=True, engine="spark")
    assert is_current(counted(file, engine="local").manifest, on_spark)
