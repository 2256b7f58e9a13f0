"""Annotations passed as Python objects give the counts of the same annotations in a file."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from spark_jobs.job import count
from spark_jobs.settings import CountSettings
from tests.spark_jobs.naive import json_lines, naive_counts, stored_counts
from tests.spark_jobs.test_annotations import IMAGES, RECORDS, ROWS, table
from vico import VicoError
from vico.counts import Counts

DICTS = [{"image": image, "object": name, "attribute": how or None} for image, name, how in ROWS]
FRAME = pd.DataFrame(DICTS)
LISTS = [["cup", "fork"], [], ["cup", "salt, sea"], ["sofa"]]


@pytest.fixture
def pairs(tmp_path_factory):
    def run(annotations, **options):
        settings = CountSettings(annotations=annotations, no_wordnet=True, **options)
        return stored_counts(Counts(count(settings, tmp_path_factory.mktemp("counts") / "out")))

    return run


TABLES = {
    "pandas": lambda: FRAME,
    "NaN": lambda: FRAME.fillna(np.nan).astype({"image": float}),
    "NA": lambda: FRAME.convert_dtypes(),
    "categories": lambda: FRAME.astype("category"),
    "index": lambda: FRAME.set_index("image"),
    "two-level index": lambda: FRAME.set_index(["image", "object"]),
    "mixed types": lambda: FRAME.assign(image=[0, "1", "0", 1.0, 0], note=[{}, 1, "a", len, []]),
    "lists": lambda: FRAME.assign(attribute=[["true"], "nan", np.nan, (), np.array(["n/a"])]),
    "two frames": lambda: [FRAME[:2], FRAME[2:]],
    "arrow": lambda: pa.Table.from_pylist(DICTS),
    "polars": lambda: pytest.importorskip("polars").DataFrame(DICTS),
    "lazy polars": lambda: pytest.importorskip("polars").LazyFrame(DICTS),
    "dataset": lambda: (
        pytest.importorskip("datasets").Dataset.from_list([*DICTS, DICTS[0] | {"object": "x"}])
    ).select([4, 3, 2, 1, 0]),
    "rows": lambda: iter(DICTS),
    "named tuples": lambda: FRAME.itertuples(index=False),
    "records": lambda: (record | {"image_id": np.int8(record["image_id"])} for record in RECORDS),
    "frame of records": lambda: pd.DataFrame(RECORDS),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables(pairs, name):
    assert pairs(TABLES[name]()) == naive_counts(IMAGES)


def dataset_of_class_ids(lists):
    datasets = pytest.importorskip("datasets")
    names = datasets.ClassLabel(names=sorted(set().union(*lists)))
    return datasets.Dataset.from_dict(
        {"labels": lists}, datasets.Features(labels=datasets.List(names))
    )


LIST_FORMS = {
    "list": list,
    "sets": lambda lists: map(set, lists),
    "generators": lambda lists: map(iter, lists),
    "series": lambda lists: pd.Series(lists, name="things"),
    "a series each": lambda lists: map(pd.Series, lists),
    "arrow": lambda lists: pa.chunked_array([lists]),
    "with ids": enumerate,
    "a pair for each label": lambda lists: [(at, x) for at, xs in enumerate(lists) for x in xs],
    "stream": lambda lists: dataset_of_class_ids(lists).to_iterable_dataset(),
    "splits": lambda lists: dataset_of_class_ids(lists).train_test_split(2, seed=0),
}


@pytest.mark.parametrize("name", LIST_FORMS)
def test_label_lists(pairs, name):
    assert pairs(LIST_FORMS[name](LISTS)) == naive_counts([[(labels, [])] for labels in LISTS])


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        (7, "not a int"),
        ([["a\ud800"]], "not valid text"),
        ({"a": ["cup"]}, "not a dict"),
        ([DICTS[0], ["cup"]], "mixes records"),
        ([{"image_id": 1, "regions": [{"name": "cup"}]}], r"`names` - at `\$\[0\]"),
        (FRAME.groupby("image"), "the table itself"),
        (FRAME[:0], "no labels to count"),
    ],
)
def test_other_things_are_refused(pairs, annotations, message):
    with pytest.raises(VicoError, match=message):
        pairs(annotations)


def test_a_label_past_the_limit_is_refused_with_its_place(counted, write):
    word = "é" * 256
    assert counted(write("a.csv", f"image,object\n1,{word}\n")).words == [word]
    for name, content in {
        "b.csv": f"image,object\n0,cup\n1,{word}x\n",
        "c.jsonl": json_lines([[(["cup"], [])], [(["cup"], [word + "x"])]]),
    }.items():
        with pytest.raises(VicoError, match=f"{name}, image '1'.* 257 characters.* limit is 256"):
            counted(write(name, content))
    with pytest.raises(VicoError, match=r"up\.csv.* limit is 256"):
        counted(write("d.csv", table()), taxonomy=write("up.csv", f"child,parent\na,{word}x\n"))


def test_a_spark_dataframe_is_counted_where_it_is(pairs, write, spark, monkeypatch):
    from pyspark.sql import SparkSession

    path = write("a.csv", table())
    frame = SparkSession(spark).read.csv(path, header=True).repartition(2)
    for method in ("collect", "toPandas", "toArrow", "toLocalIterator"):
        monkeypatch.setattr(type(frame), method, None, raising=False)
    assert pairs(frame) == pairs(path) == naive_counts(IMAGES)
    lists = frame.selectExpr("array(object, 'cup') as labels", "unhex('FF') as image")
    assert pairs(lists) == naive_counts([[([name, "cup"], [])] for _, name, _ in ROWS])
    with pytest.raises(VicoError, match="has no image id"):
        pairs(frame.selectExpr("nullif(image, '1') as image", "object"))
