"""The same stages, run in this process and on Spark."""

import random
import sys
import tempfile

import numpy as np
import psutil
import pyspark
import pytest

from spark_jobs.counting import pairs
from spark_jobs.counting.plan import Partitioning
from spark_jobs.engines import local
from spark_jobs.engines.session import spark_context
from spark_jobs.inputs import find_inputs, is_current
from spark_jobs.settings import CountSettings
from tests.runtime.users_program import unchanged
from tests.spark_jobs import naive
from tests.spark_jobs.label_tables.test_spreadsheets import HEADER, ROWS, workbook
from tests.spark_jobs.test_properties import write_visual_genome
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


def test_spark_without_java_advises_the_local_engine(counted, write, monkeypatch, tmp_path):
    file = write("a.csv", "image,object\n1,dog\n")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(VicoError, match=r"needs Java 17.*--engine local"):
        counted(file, engine="spark")
    assert counted(file, engine="local").words == ["dog"]


@pytest.fixture
def as_if_large(monkeypatch, tmp_path):
    """Several threads, helpers and files of pieces. Yields a list that helpers' work adds to."""
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setitem(sys.modules, "pyspark", None)
    monkeypatch.setattr("spark_jobs.counting.plan._PYTHON_BYTES", 0)
    monkeypatch.setattr(local, "_MEMORY_BYTES", 5000)
    monkeypatch.setattr(local, "local_cores", lambda: 2)
    dealt, deal = [], local.Helper.deal
    monkeypatch.setattr(local.Helper, "deal", lambda *given: dealt.append(1) or deal(*given))
    children = psutil.Process().children()
    yield dealt
    assert not list(scratch.iterdir())
    assert psutil.Process().children() == children


SMALL_TASKS = Partitioning(300, 300, bucket_rows=200, block_entries=50)


def test_threads_helpers_and_spilling_change_no_count(counted, write, as_if_large, monkeypatch):
    images = naive.random_images(random.Random(1), naive.LABELS, naive.LABELS)
    file = write("a.jsonl", naive.json_lines(images))
    expected = naive.naive_counts(images)
    with unchanged():
        assert naive.stored_counts(counted(file, partitioning=SMALL_TASKS)) == expected
    assert as_if_large
    monkeypatch.setattr(sys, "executable", "no such program")
    assert naive.stored_counts(counted(file, partitioning=SMALL_TASKS)) == expected


def test_helpers_read_visual_genome(counted, write, as_if_large):
    rng = random.Random(2)
    images = naive.random_images(rng, naive.LABELS, naive.LABELS)
    folder = write_visual_genome(rng, write, images)
    whole = naive.stored_counts(counted(visual_genome=folder))
    assert naive.stored_counts(counted(visual_genome=folder, partitioning=SMALL_TASKS)) == whole
    assert as_if_large


def test_the_first_mistake_is_reported_whoever_meets_it(counted, write, as_if_large):
    with pytest.raises(VicoError, match=r"a\.jsonl, line 1: .*`image_id`"):
        counted(write("a.jsonl", '{"regions": []}\n' * 100), partitioning=SMALL_TASKS)


@pytest.mark.parametrize("most_listed", [0, 10**6])
def test_both_ways_to_count_pairs_equal_the_product(monkeypatch, most_listed):
    monkeypatch.setattr(pairs, "_MOST_LISTED", most_listed)
    rng = np.random.default_rng(0)
    for entries in (0, 1, 30, 500):
        rows, columns = rng.integers(20, size=(2, entries), dtype=np.int32)
        dense = np.zeros((20, 25), int)
        dense[rows, columns] = 1
        upper = pairs.pairs_within_rows(pairs.ones_at(rows, columns, dense.shape))
        assert upper.has_canonical_format
        assert (upper.toarray() == np.triu(dense.T @ dense)).all()


def test_the_engine_does_not_make_counts_stale(counted, write):
    file = write("a.csv", "image,object\n1,dog\n")
    on_spark = CountSettings(annotations=(file,), no_wordnet=True, engine="spark")
    assert is_current(counted(file, engine="local").manifest, on_spark, find_inputs(on_spark))
