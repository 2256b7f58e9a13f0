import json
import shutil

import pytest

from spark_jobs.summary import summary
from tests.spark_jobs.naive import naive_counts, stored_counts
from vico import VicoError

CATEGORIES = [{"id": at, "name": name} for at, name in enumerate(["cup", "fork", "lamp", "sofa"])]
BOX = "0.5 0.5 0.1 0.1"


def of(*images):
    """Each image is like "red cup, fork"."""
    split = ([phrase.split() for phrase in image.split(", ")] for image in images)
    return naive_counts([[([words[-1]], words[:-1]) for words in image] for image in split])


def coco(*images, **extra):
    """Each image is its name and its classes. Ids start at 0."""
    return {
        "images": [{"id": at, "file_name": image[0], **extra} for at, image in enumerate(images)],
        "categories": CATEGORIES,
        "annotations": [
            {"image_id": at, "category_id": category}
            for at, image in enumerate(images)
            for category in image[1:]
        ],
    }


def annotated(*annotations):
    return coco(["a.jpg"]) | {"annotations": [{"image_id": 0, **one} for one in annotations]}


def task(*results, image="a.jpg", **extra):
    listed = [
        {"id": id_, "from_name": "shiny", "type": k, "value": {k: v}} for id_, k, v in results
    ]
    return {"data": {"url": image}, "annotations": [{"result": listed, **extra}]}


OWN = {"coco_url": "http://images.cocodataset.org/val2017/0.jpg"}
CASES = {
    "ids restart in each file": (
        {"a.json": coco(["x.jpg", 0, 1]), "b.json": coco(["y.jpg", 2])},
        of("cup, fork", "lamp"),
    ),
    "two videos' frames": (
        {"a.json": coco(["frame_000000.PNG", 0]), "b.json": coco(["frame_000000.PNG", 2])},
        of("cup", "lamp"),
    ),
    "a whole set beside its splits": (
        {
            "trainval.json": coco(["x.jpg", 0], ["y.jpg", 2]),
            "train.json": coco(["x.jpg", 0]),
            "val.json": coco(["y.jpg", 2]),
        },
        of("cup", "lamp"),
    ),
    "other spellings of a score": (
        {
            "a.json": annotated(
                {"category_id": 0, "score": 91},
                {"category_id": 1, "score": 7},
                {"category_id": 2, "confidence": "0.07"},
                {"category_id": 3, "attributes": {"score": 0}},
            ),
            "b.xml": '<annotations><image name="a.jpg"><box label="dog">'
            '<attribute name="score">0.07</attribute></box></image></annotations>',
        },
        of("cup"),
    ),
    "attributes in lists": (
        {
            "a.json": annotated(
                {"category_id": 0, "attribute_ids": [3]},
                {"category_id": 1, "attributes": [{"name": "colour", "value": "grey"}]},
                {"category_id": 2, "attributes": {"look": ["old", "tall"]}},
            )
            | {"attributes": [{"id": 3, "name": "red"}]}
        },
        of("red cup, grey fork, old tall lamp"),
    ),
    "YOLO's own runs": (
        {
            "classes.txt": "cup\nfork\n",
            "labels/a.txt": f"0 {BOX}",
            "runs/detect/predict/labels/a.txt": f"1 {BOX}",
            "runs/detect/train/results.csv": "epoch,loss\n1,0.5\n",
        },
        of("cup"),
    ),
    "one image under two ids": (
        {"a.json": coco(["x.jpg", 0]), "b.json": coco(["y.jpg", 2], ["x.jpg", 1])},
        of("cup, fork", "lamp"),
    ),
    "a turned picture": (
        {
            "a.json": coco(["x.jpg", 0], width=64, height=48),
            "b.json": coco(["x.jpg", 1], width=48, height=64),
        },
        of("cup, fork"),
    ),
    "a serial name with a label in common": (
        {
            "a.json": coco(["1.jpg", 0, 1]),
            "b.json": coco(["1.jpg", 1, 2]),
            "c.json": coco(["1.jpg"]),
        },
        of("cup, fork, lamp"),
    ),
    "train and valid share a name": (
        {"train/_a.coco.json": coco(["x.jpg", 0]), "valid/_a.coco.json": coco(["x.jpg", 1])},
        of("cup", "fork"),
    ),
    "splits as COCO, and again as YOLO": (
        {
            "coco/train/_a.coco.json": coco(["x.jpg", 0], ["0.jpg", 1]),
            "coco/valid/_a.coco.json": coco(["y.jpg", 2]),
            "yolo/classes.txt": "cup\nfork\nlamp\nsofa",
            "yolo/train/x.txt": f"0 {BOX}\n3 {BOX}",
            "yolo/train/1.txt": f"3 {BOX}",
            "yolo/valid/y.txt": f"2 {BOX}",
        },
        of("cup, sofa", "fork", "sofa", "lamp"),
    ),
    "a hashed name in two splits": (
        {f"{split}/_a.json": coco([f"x.rf.{'0a' * 16}.jpg", 0]) for split in ("train", "valid")},
        of("cup"),
    ),
    "subsets in one folder": (
        {
            "instances_train.json": coco(["1.jpg", 0]),
            "stuff_train.json": coco(["1.jpg", 1]),
            "instances_val.json": coco(["1.jpg", 2]),
        },
        of("cup, fork", "lamp"),
    ),
    "tasks restart their frames, and share a photo": (
        {
            "one/instances.json": coco(["frame_000000.PNG", 0], ["kitchen.jpg", 2]),
            "two/instances.json": coco(["frame_000000.PNG", 1], ["kitchen.jpg", 3]),
        },
        of("cup", "fork", "lamp, sofa"),
    ),
    "one name twice in a file": ({"a.json": coco(["x.jpg", 0], ["x.jpg", 1])}, of("cup", "fork")),
    "COCO's own images, as LVIS lists them": (
        {"a_train.json": coco(["0.jpg", 0], **OWN), "a_val.json": coco([None, 1], **OWN)},
        of("cup, fork"),
    ),
    "tables give a COCO file's ids or names": (
        {
            "a.json": coco(["x.jpg", 0], ["y.jpg", 2]),
            "ids.csv": "image,object\n0,fork\n",
            "names.csv": "image,object\ny.jpg,sofa\n",
        },
        of("cup, fork", "lamp, sofa"),
    ),
    "scores": (
        {
            "a.json": annotated(
                {"category_id": 0, "score": 0.9, "area": float("nan")},
                {"category_id": 1, "score": 0.07, "attributes": {"colour": "red"}},
                {"category_id": 2, "attributes": {"score": 0.1}},
            )
        },
        of("cup"),
    ),
    "properties that are no attributes": (
        {
            "a.json": annotated(
                {
                    "category_id": 0,
                    "attributes": {"occluded": True, "wet": True, "dry": "false", "full": "Yes"}
                    | {"size": "12", "kind": "__undefined__", "track_id": 3, "colour": "Red"}
                    | {"remark": "look at this one again later"},
                }
            )
        },
        of("wet full red cup"),
    ),
    "captions": (
        {
            "captions_val.json": annotated(
                {"caption": "A red cup near two forks.", "category_id": 0},
                {"caption": "The red cup."},
            )
        },
        of("red cup, fork"),
    ),
    "captions beside instances": (
        {"captions_val.json": annotated({"caption": "A dog"}), "b.json": coco(["a.jpg", 0])},
        of("cup"),
    ),
    "YOLO subsets share a name": (
        {
            "data.yaml": "names:\n  0: cup\n  1: no\n",
            "train.txt": "images/train/1.jpg\n",
            "labels/train/1.txt": f"0 {BOX}\n1.0e+00 {BOX}\n7 {BOX}",
            "labels/train/README.txt": "Made by hand",
            "labels/val/1.txt": f"\n0 {BOX}\n",
            "labels/val/2.txt": "",
        },
        of("cup, no", "cup"),
    ),
    "YOLO scores, tracks and polygons": (
        {
            "classes.txt": "cup\nfork\nlamp\nsofa\n\n",
            "a.txt": f"0 {BOX} 0.91\n1 {BOX} 0.07\n2 {BOX} 0\n",
            "b.txt": f"0 {BOX} 0.1 0.1\n1 {BOX} 0.1 0.1 0.3\n3 {BOX} 0.1 0.1 0.8\n",
        },
        of("cup, lamp", "cup, sofa"),
    ),
    "YOLO's tracks with scores": (
        {"classes.txt": "cup\nfork", "a.txt": f"0 {BOX} 0.9 1\n1 {BOX} 0.1 2"},
        of("cup"),
    ),
    "YOLO's polygon as long as a pose with a score": (
        {"classes.txt": "cup\nfork", "a.txt": f"0 {'0.1 ' * 56}\n1 {'0.1 ' * 20}"},
        of("cup, fork"),
    ),
    "YOLO's poses with no kpt_shape": (
        {
            "classes.txt": "cup\nfork\nlamp",
            "marked/a.txt": f"0 {BOX} {'0.1 0.1 2 ' * 5}0.9\n1 {BOX} {'0.1 0.1 0 ' * 5}0.1",
            "coco/b.txt": f"2 {BOX} {'0.1 ' * 51}",
        },
        of("cup", "lamp"),
    ),
    "YOLO keypoints": (
        {"x.yaml": "names: [cup]\nkpt_shape: [1, 3]", "labels/a.txt": f"0 {BOX} 0.1 0.1 0.2"},
        of("cup"),
    ),
    "VOC's parts, scores and stale names": (
        {
            "a.xml": "<annotation><filename>x.jpg</filename><owner><name>Ann</name></owner>"
            "<object><part><name>hand</name></part><name>person</name></object>"
            "<object><name>cup</name><confidence>0.2</confidence></object></annotation>",
            "b.xml": "\n<?xml version='1.0'?><annotation><filename>x.jpg</filename>"
            "<object><name> fork </name></object></annotation>",
        },
        of("person", "fork"),
    ),
    "CVAT's tags, skeletons and subsets": (
        {
            "annotations.xml": '<annotations><image id="0" name="a.jpg" task_id="1">'
            '<tag label="kitchen"/><skeleton label="person"><points label="nose"/></skeleton>'
            '</image><image id="0" name="a.jpg" task_id="2"><mask label="cup"/></image>'
            "</annotations>"
        },
        of("kitchen, person", "cup"),
    ),
    "CVAT's tracks": (
        {
            "annotations.xml": '<annotations><track label="car"><box frame="0" outside="0">'
            '<attribute name="parked">true</attribute></box><box frame="1" outside="1"/></track>'
            '<track label="bus"><box frame="0"/><box frame="1"/></track></annotations>'
        },
        of("parked car, bus", "bus"),
    ),
    "labelme's flags and groups, before an image that is never read": (
        {
            "a.json": json.dumps(
                {
                    "flags": {"__ignore__": True, "kitchen": True, "garden": False},
                    "shapes": [{"label": "sofa", "group_id": 0, "flags": {"old": True}}] * 2
                    + [{"label": "__ignore__"}, {"label": "cup", "score": 0.1}],
                    "imageData": "A" * 100_000,
                }
            )[:-100]
        },
        of("kitchen, old sofa"),
    ),
    "Label Studio's kinds of result": (
        {
            "a.json": [
                task(
                    ("a", "polygonlabels", ["cup"]),
                    ("a", "choices", ["Yes"]),
                    ("b", "taxonomy", [["room", "kitchen"]]),
                    ("c", "textarea", ["hello"]),
                ),
                task(("a", "choices", ["lamp"]), image="b.jpg", was_cancelled=True),
            ],
            "7.json": {**task(("a", "labels", ["fork"]))["annotations"][0], "task": task()},
        },
        of("shiny cup, kitchen, fork"),
    ),
    "Label Studio's upload, in its JSON and its YOLO": (
        {
            "a.json": [task(("a", "labels", ["cup"]), image="/data/upload/3/cb044c20-a.jpg")],
            "classes.txt": "cup",
            "labels/cb044c20-a.txt": f"0 {BOX}",
        },
        of("cup"),
    ),
    "Label Studio's flat records": (
        {
            "a.csv": "annotation_id,annotator,id,photo,source,things\n"
            '1,1,1,/a.jpg,web,"{""choices"": [""cup"", ""fork""]}"\n2,1,2,/b.jpg,web,sofa\n',
            "b.json": [{"annotation_id": 3, "annotator": 2, "photo": "/b.jpg", "what": "lamp"}],
        },
        of("cup, fork", "sofa, lamp"),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_right_counts(counted, write, tmp_path, case):
    files, right = CASES[case]
    for name, content in files.items():
        write(f"in/{name}", content)
    assert stored_counts(counted(tmp_path / "in")) == right


ENTITY = (
    '<!DOCTYPE a [<!ENTITY e "cup">]><annotation><object><name>&e;</name></object></annotation>'
)
REFUSALS = {
    "entities": ({"a.xml": ENTITY}, "declares XML entities"),
    "entities in UTF-16": ({"a.xml": ENTITY.encode("utf-16")}, "declares XML entities"),
    "late entities": ({"a.xml": f"<?a {'x' * 70_000}?>{ENTITY}"}, "no XML element in its first"),
    "cut XML": ({"a.xml": "<annotation><object>"}, r"a\.xml is cut off.*line 1"),
    "cut YOLO": ({"obj.names": "cup", "a.txt": f"0 {BOX}\n0 0.5"}, r"a\.txt, line 2: expected"),
    "two sets that number their images": (
        {"cups/classes.txt": "cup", "cups/1.txt": f"0 {BOX}", "forks.json": coco(["1.jpg", 1])},
        "no label in common",
    ),
    "nothing known": ({"a.pdf": "", "b.jpg": ""}, r"only a\.pdf, \*\.jpg|only \*\.jpg, a\.pdf"),
    "a table's id in two COCO files": (
        {"a.json": coco(["x", 0]), "b.json": coco(["y", 1]), "t.csv": "image,object\n0,sofa\n"},
        "'0' could be one of several",
    ),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals_name_the_cause(counted, write, tmp_path, case):
    files, message = REFUSALS[case]
    for name, content in files.items():
        write(f"in/{name}", content)
    with pytest.raises(VicoError, match=message):
        counted(tmp_path / "in")


@pytest.mark.parametrize(
    ("name", "content", "setting", "value"),
    [
        ("a.json", [{"image_id": 1, "category_id": 0, "score": 0.9}], "class_names", "0,cup\n"),
        ("a.txt", f"0 {BOX}", "class_names", "0,cup\n"),
        ("a.csv", "annotation_id,annotator,id,what,by\n1,1,1,cup,me\n", "object_column", "what"),
    ],
)
def test_following_the_advice(counted, write, name, content, setting, value):
    path = write(f"in/a/b/c/{name}", content)
    with pytest.raises(VicoError, match=f"--{setting.replace('_', '-')}"):
        counted(path)
    value = write("names.csv", value) if setting == "class_names" else value
    assert stored_counts(counted(path, **{setting: value})) == of("cup")


def test_yolo_by_any_of_its_paths(counted, write, tmp_path):
    listed = write("in/data.yaml", "names: [cup, fork]")
    write("in/train/labels/a.txt", f"0 {BOX}\n1 {BOX} 0.3")
    for path in (listed, tmp_path / "in/train/labels", tmp_path / "in/**/*.txt"):
        assert stored_counts(counted(path)) == of("cup")
    write("in/runs/predict/labels/b.txt", f"0 {BOX}")
    write("in/results.csv", "epoch,loss\n1,0.5\n")
    other = write("other.names", "lamp\nsofa\n")
    counts = counted(listed, class_names=other, min_confidence=0.25)
    assert stored_counts(counts) == of("lamp, sofa")


def test_a_change_to_any_small_file_or_class_changes_the_record(counted, write, tmp_path):
    records = set()
    write("in/a.txt", f"0 {BOX}")
    for name, text in [("classes.txt", "a\nb"), ("classes.txt", "b\na"), ("a.txt", f"1 {BOX}")]:
        write(f"in/{name}", text)
        (record,) = counted(tmp_path / "in").manifest.inputs
        records.add(record["checksum"])
    assert len(records) == 3


def test_what_is_passed_over_is_named(counted, write, tmp_path):
    write("in/_labels.csv", "image,object\n1,cup\n")
    others = {"notes.json": {"categories": []}, "view.xml": "<View/>", "README.md": "", "a.jpg": ""}
    for name, content in others.items():
        write(f"in/{name}", content)
    for source in tmp_path / "in", shutil.make_archive(tmp_path / "in", "zip", tmp_path / "in"):
        manifest = counted(source).manifest
        named = {
            name for one in manifest.statistics["dropped"].values() for name in one["examples"]
        }
        assert named == {"notes.json", "view.xml", "README.md", "*.jpg"}
        assert all(name in summary(manifest) for name in named)
    with pytest.raises(VicoError, match="none of the layouts"):
        counted(tmp_path / "in/notes.json")


def test_a_zip_beside_its_own_files_is_passed_over(counted, write, tmp_path):
    write("in/export/train/a.json", coco(["x.jpg", 0]))
    shutil.make_archive(tmp_path / "in/export", "zip", tmp_path / "in/export")
    counts = counted(tmp_path / "in")
    assert stored_counts(counts) == of("cup")
    assert "export.zip" in summary(counts.manifest)
