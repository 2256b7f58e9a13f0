"""Inputs that are easily miscounted: each gives the right counts, or advice that does."""

import json
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spark_jobs.counting.plan import Partitioning
from spark_jobs.merge import merge_counts
from tests.spark_jobs.exports.test_tools import coco, of
from tests.spark_jobs.label_tables.test_cells import SCENES, column, counts_of
from tests.spark_jobs.label_tables.test_typed import CLASS, IDS, NAMES, described
from tests.spark_jobs.naive import stored_counts
from vico import VicoError
from vico.counts import Counts


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_whole_scores_that_differ_within_an_image_are_percent(counted, write):
    path = write("a.csv", "image,label,score\n1,cup,91\n1,fork,80\n1,dog,7\n")
    assert stored_counts(counted(path)) == of("cup, fork")


def test_whole_scores_of_pictures_may_be_ratings(counted, write):
    path = write("a.csv", "image,tags,score\n1,cup;fork,91\n2,cup;dog,7\n")
    with pytest.raises(VicoError, match=r"--confidence-column 'score'.*--confidence-column none"):
        counted(path)
    assert stored_counts(counted(path, confidence_column="score")) == of("cup, fork")
    assert stored_counts(counted(path, confidence_column="none")) == of("cup, fork", "cup, dog")


@pytest.mark.parametrize(("field", "high", "low"), [("confidence", 0.9, 0.07), ("score", 91, 7)])
def test_confidence_in_records(counted, write, tmp_path, field, high, low):
    regions = [
        {"names": ["cup"], "attributes": ["red"], field: high},
        {"names": ["dog"], "attributes": ["brown"], field: low},
        {"names": ["fork"]},
    ]
    rows = [{"image_id": 1, "regions": regions}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    for path in (write("a.jsonl", lines(rows)), write("a.json", rows), tmp_path / "a.parquet"):
        assert stored_counts(counted(path)) == of("red cup, fork")


def test_multi_hot_class_labels(counted, tmp_path):
    flags = [None, *([int(name in scene) for name in NAMES] for scene in SCENES)]
    table = described({"labels": flags}, labels={"_type": "List", "feature": CLASS})
    pq.write_table(table, tmp_path / "a.parquet")
    assert stored_counts(counted(tmp_path / "a.parquet")) == counts_of(SCENES)


def test_class_names_beside_parquet(counted, write, tmp_path):
    write("set/dataset_info.json", {"features": {"labels": [CLASS]}})
    pq.write_table(pa.table({"labels": IDS}), tmp_path / "set/a.parquet")
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
    for path in (tmp_path / "set", tmp_path / "set/a.parquet", archive):
        assert stored_counts(counted(path)) == counts_of(SCENES)
    (tmp_path / "set/dataset_info.json").unlink()
    archive = shutil.make_archive(tmp_path / "bare", "zip", tmp_path, "set")
    assert stored_counts(counted(archive)) == counts_of([list(map(str, ids)) for ids in IDS])


def test_direction_marks_in_ids(counted, write):
    table = write("a.csv", "image,label\n\u200ea.jpg,lamp\na.jpg\u202c,fork\n")
    assert stored_counts(counted(table)) == of("lamp, fork")
    export = write("b.json", coco(["a.jpg\u200f", 0]))
    assert stored_counts(counted(table, export)) == of("cup, lamp, fork")


@pytest.mark.parametrize("mark", ["::", "\t"])
def test_rare_separators(counted, write, mark):
    scenes = [["cup", "fork"], ["fork", "cup", "floor lamp"], ["floor lamp"]]
    path = write("a.csv", column("labels", *map(mark.join, scenes)))
    assert stored_counts(counted(path)) == counts_of(scenes)


def test_colons_may_join_a_label_to_its_kind(counted, write):
    path = write("a.csv", column("labels", "pet::dog", "pet::cat"))
    with pytest.raises(VicoError, match=r"--separator '::'.*--separator none"):
        counted(path)
    assert stored_counts(counted(path, separator="::")) == of("pet, dog", "pet, cat")
    assert stored_counts(counted(path, separator="none")) == of("pet::dog", "pet::cat")


@pytest.mark.parametrize(
    "rows",
    [
        [{"file_name": f"{at}.jpg", "labels": scene} for at, scene in enumerate(SCENES)],
        [{"labels": scene} for scene in SCENES],
        [{"image_id": [1, "b", 3][at], "labels": x} for at, x in enumerate([*SCENES[:2], "sofa"])],
        [{"file_name": str(x), "objects": {"bbox": [[0.5]], "categories": x}} for x in SCENES],
    ],
)
def test_flat_json_lines(counted, write, rows):
    path = write("metadata.jsonl", lines(rows))
    assert stored_counts(counted(path, partitioning=Partitioning(40, 40))) == counts_of(SCENES)


def test_captions_in_json_lines(counted, write):
    path = write("metadata.jsonl", lines([{"file_name": "a.jpg", "text": "A red cup and a fork"}]))
    assert stored_counts(counted(path)) == of("red cup, fork")


def test_a_field_that_begins_late(counted, write):
    rows = [{"image": 1, "label": "cup"}] * 5_000 + [{"image": 1, "label": "cup", "color": "red"}]
    with pytest.raises(VicoError, match=r"'color'.*to the top"):
        counted(write("a.jsonl", lines(rows)))
    assert stored_counts(counted(write("a.jsonl", lines(rows[::-1])))) == of("red cup")


def test_ids_that_restart_late_in_another_split(counted, write):
    header, test = "image,label,split\n", "0,fork,test\n0,lamp,test\n"
    train = "".join(f"{at},cup,train\n" for at in range(5_001))
    with pytest.raises(VicoError, match=r"'0' is in two splits.*train\.csv.*--same-images"):
        counted(write("a.csv", header + train + test))
    apart = counted(write("train.csv", header + train), write("test.csv", header + test))
    assert stored_counts(apart)["context"] == of(*["cup"] * 5_001, "fork, lamp")["context"]
    as_one = counted(write("a.csv", header + train + test), same_images=True)
    assert stored_counts(as_one)["context"] == of(*["cup"] * 5_000, "cup, fork, lamp")["context"]


@pytest.mark.parametrize(
    ("name", "width", "problem"),
    [
        (None, 64, "no file_name"),
        ("a.jpg", 32, "two sizes"),
        ("0001.jpg", 64, "no label in common"),
        ("street/cam1_001.jpg", 64, "no label in common"),
    ],
)
def test_different_images_under_one_key(counted, write, tmp_path, name, width, problem):
    first = write("a.json", coco([name, 0, 1], width=64, height=48))
    second = write("b.json", coco([name, 2, 3], width=width, height=48))
    with pytest.raises(VicoError, match=f"{problem}.*--separate-images.*--same-images"):
        counted(first, second)
    parts = [counted(path).manifest.uri for path in (first, second)]
    merged = merge_counts(parts, tmp_path / "merged", separate_images=True)
    assert stored_counts(Counts(merged)) == of("cup, fork", "lamp, sofa")
    assert stored_counts(counted(first, second, same_images=True)) == of("cup, fork, lamp, sofa")


def test_same_images_joins_what_folders_would_keep_apart(counted, write):
    paths = [
        write(f"{who}/boxes.json", coco(["IMG_1.jpg", 0, at])) for at, who in enumerate("ab", 1)
    ]
    assert stored_counts(counted(*paths)) == of("cup, fork", "cup, lamp")
    assert stored_counts(counted(*paths, same_images=True)) == of("cup, fork, lamp")


@pytest.mark.parametrize(("shape", "right"), [("[3, 3]", "cup, fork"), ("[4, 2]", "fork")])
def test_a_last_number_may_be_a_keypoints_or_a_score(counted, write, tmp_path, shape, right):
    write("in/data.yaml", "names: [cup, fork]")
    write("in/a.txt", f"0 {'0.5 ' * 12}0.2\n1 {'0.6 ' * 13}")
    with pytest.raises(VicoError, match=re.escape(f"kpt_shape: {shape}")):
        counted(tmp_path / "in")
    listed = write("other.yaml", f"names: [cup, fork]\nkpt_shape: {shape}")
    assert stored_counts(counted(tmp_path / "in", class_names=listed)) == of(right)


def test_a_link_to_a_folder_of_labels_is_not_counted_again(counted, write, tmp_path):
    write("in/classes.txt", "cup")
    write("in/v3/a.txt", "0 0.5 0.5 0.1 0.1")
    (tmp_path / "in/latest").symlink_to("v3")
    with pytest.raises(VicoError, match=r"latest and .*v3 look like one folder"):
        counted(tmp_path / "in")
