"""Parquet files and Datasets as Hugging Face, pandas and Polars make them."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vico
from spark_jobs.counting.plan import Partitioning
from tests.spark_jobs.label_tables.test_cells import SCENES, counts_of
from tests.spark_jobs.naive import json_lines, naive_counts, stored_counts
from vico import VicoError

NAMES = ["cup", "fork", "floor lamp", "sofa"]
IDS = [[0, 1], [0, 2], [3, -1]]
CLASS = {"_type": "ClassLabel", "names": NAMES}
PICTURES = [{"bytes": b"\xff\xd8 pixels", "path": "0001.jpg"}] * 3  # of three folders
BOXES = [[[0.5] * 4] * 2] * 3


def described(columns, **features):
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.table(columns, metadata=metadata)


TABLES = {
    "class ids": described(
        {"image_id": [1, 2, 3], "labels": IDS}, labels={"_type": "List", "feature": CLASS}
    ),
    "pictures": pa.table({"image": PICTURES, "labels": SCENES}),
    "bare bytes": pa.table({"image": [b"\xff"] * 3, "labels": SCENES}),
    "no ids": pa.table({"tags": list(map(", ".join, SCENES)), "source": list("aab")}),
    "struct of lists": described(
        {
            "image": PICTURES,
            "objects": [
                {"id": [7, 7], "bbox": b, "category": c} for b, c in zip(BOXES, IDS, strict=True)
            ],
        },
        objects={"_type": "Sequence", "feature": {"category": CLASS}},
    ),
    "list of structs": described(
        {
            "image_id": [1, 2, 3, 4],
            "objects": [
                [{"label": n, "score": 0.9} for n in ids] + [{"label": 3, "score": 0.1}]
                for ids in IDS
            ]
            + [None],
        },
        objects=[{"label": CLASS}],
    ),
    "ids that restart": pa.table(
        {
            "image_id": [0, 1, 0],
            "image": [{"bytes": b"", "path": p} for p in "abc"],
            "labels": SCENES,
        }
    ),
    "scores": pa.table(
        {
            "labels": [[*s, "cat"] for s in SCENES],
            "scores": [[0.9] * len(s) + [0.1] for s in SCENES],
        }
    ),
    "booleans": pa.table(
        {"image": PICTURES} | {name: [name in s for s in SCENES] for name in NAMES}
    ),
    "long float ids": pa.table({"image": [1e15, 1e15 + 1, 1e15 + 2], "labels": SCENES}),
    "named index": pa.table(
        pd.DataFrame({"shot": [1, 2, 3], "label": SCENES}).explode("label").set_index("shot")
    ),
    "exploded": pa.table(pd.DataFrame({"label": SCENES}).explode("label")),
    "repeated index": pa.table(pd.DataFrame({"labels": SCENES}, index=[0, 1, 0])),
}


@pytest.mark.parametrize("name", TABLES)
def test_in_a_file_and_in_memory(counted, tmp_path, name):
    pq.write_table(TABLES[name], path := tmp_path / "a.parquet", row_group_size=1)
    assert stored_counts(counted(path, partitioning=Partitioning(500, 500))) == counts_of(SCENES)
    forms = [
        TABLES[name],
        *([TABLES[name].to_pandas()] if "pandas" in str(TABLES[name].schema) else []),
    ]
    for table in forms:
        assert stored_counts(vico.count(table, no_wordnet=True)) == counts_of(SCENES)


def test_a_dataset_and_a_polars_frame_of_objects(tmp_path):
    datasets, polars = pytest.importorskip("datasets"), pytest.importorskip("polars")
    features = datasets.Features(
        image=datasets.Image(),
        objects={"category": datasets.List(datasets.ClassLabel(names=NAMES))},
    )
    rows = {"image": PICTURES, "objects": [{"category": ids} for ids in IDS]}
    dataset = datasets.Dataset.from_dict(rows, features).shuffle(seed=0)
    frame = polars.DataFrame(
        {"image": list("abc"), "objects": [[{"name": n} for n in s] for s in SCENES]}
    )
    dataset.to_parquet(tmp_path / "a.parquet")
    frame.write_parquet(tmp_path / "b.parquet")
    for table in (dataset, frame, *tmp_path.iterdir()):
        assert stored_counts(vico.count(table, no_wordnet=True)) == counts_of(SCENES)


def test_the_bytes_of_pictures_are_never_read(counted, tmp_path):
    pq.write_table(TABLES["ids that restart"], path := tmp_path / "a.parquet")
    chunk = pq.read_metadata(path).row_group(0).column(1)
    assert chunk.path_in_schema == "image.bytes"
    with path.open("r+b") as file:
        file.seek(chunk.dictionary_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)
    assert stored_counts(counted(path)) == counts_of(SCENES)


def test_each_object_of_a_struct_has_its_own_attributes():
    cars = [{"name": "car", "attributes": ["red", "old"]}, {"name": "car", "attributes": ["red"]}]
    counts = vico.count([{"image_id": 1, "objects": cars}] * 2, no_wordnet=True)
    assert stored_counts(counts) == naive_counts([[(["car"], ["red", "old"]), (["car"], ["red"])]])


def test_files_with_no_ids_share_no_image(counted, tmp_path):
    for name in "ab":
        pq.write_table(
            pa.table({"labels": SCENES, "split": [name] * 3}), tmp_path / f"{name}.parquet"
        )
    assert stored_counts(counted(tmp_path)) == counts_of(SCENES * 2)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pa.table({"shot": [1, 1], "label": ["cup", "fork"]}), "--image-column"),
        (described({"image": [1], "label": [4]}, label=CLASS), "no name for the class 4"),
        (pa.table({"image": [1.2345678901234567e18], "label": ["cup"]}), "was rounded"),
        (pa.table([[1], ["a"], ["b"]], ["image", "label", "label"]), "two columns called 'label'"),
    ],
)
def test_a_doubtful_table_is_refused(table, message):
    with pytest.raises(VicoError, match=message):
        vico.count(table, no_wordnet=True)


def test_an_image_that_comes_again_in_records_counts_once(counted, write):
    first = [(["car"], ["red"]), (["car"], ["red"]), (["fork"], ["shiny"]), (["cup"], [])]
    again = [(["cup"], []), (["Fork"], ["old", "shiny"]), (["car"], ["red"]), (["car"], ["tan"])]
    counts = counted(
        write("a.jsonl", json_lines([first]) + json_lines([first[::-1]])),
        write("b.jsonl", json_lines([again])),
    )
    whole = [*first[:2], (["fork"], ["old", "shiny"]), (["cup"], []), (["car"], ["tan"])]
    assert stored_counts(counts) == naive_counts([whole])
    assert counts.roles[counts.words.index("cup")].tolist() == [1, 0]
