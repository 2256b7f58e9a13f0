"""The same three images, as other tools spell and lay them out."""

import json

import pyarrow as pa
import pytest

import vico
from tests.spark_jobs.naive import naive_counts, stored_counts
from vico import VicoError

IMAGES = [["cup", "fork"], ["cup", "lamp"], ["sofa"]]
CLASSES = ["cup", "fork", "lamp", "sofa"]


def counts_of(images):
    return naive_counts([[([label], []) for label in labels] for labels in images])


def long(header, row, images=IMAGES):
    rows = (row.format(at, x, ord(x[0])) for at, labels in enumerate(images) for x in labels)
    return "\n".join([header, *rows, ""])


def lists(printed):
    cells = (printed(labels).replace('"', '""') for labels in IMAGES)
    return "image,labels\n" + "".join(f'{at},"{cell}"\n' for at, cell in enumerate(cells))


def scored(labels):
    return [*((label, 0.9) for label in labels), ("dog", 0.07)]


def one_hot(classes, images):
    rows = (",".join(str(int(one in labels)) for one in classes) for labels in images)
    return f"filename,{','.join(classes)}\n" + "".join(f"{i}.jpg,{r}\n" for i, r in enumerate(rows))


TABLES = {
    "a detector's score": long("image,label,det_conf", "{},{},0.9") + "0,dog,0.07\n",
    "percent": long("image,label,Score (%)", "{},{},91") + "0,dog,7\n",
    "signs": long("image,label,score", "{},{},1") + "0,dog,-1\n",
    "an answer": long("image,label,Answer", "{},{},yes") + "0,dog,no\n",
    "the picture's score": long("image,label,aesthetic_score", "{},{},0.1"),
    "a prediction's score": long("image,label,pred,pred_score", "{},{},dog,0.1"),
    "a caption's score": "url,caption,score\na,cup and fork,.3\nb,cup and lamp,.3\nc,sofa,.3\n",
    "ids beside names": long("image,label,category_name", "{0},{2},{1}"),
    "Ultralytics": long("image,class,name", "{0},{2},{1}"),
    "file names under any heading": long("SourceFile,label", "{}.jpg,{}"),
    "file names under name": long("name,label", "{}.jpg,{}"),
    "direction marks": long("\u200eimage,\u200elabel", "{},{}"),
    "a column of splits": "split,image,tags\ntrain,0,cup;fork\ntrain,1,cup;lamp\ntest,0,sofa\n",
    "variants": "URL handle,Tags,SKU,Price\na,cup;fork,1,1\na,,2,1\nb,cup;lamp,3,1\nc,sofa,,1\n",
    "pairs": lists(lambda labels: str(scored(labels))),
    "JSON pairs": lists(lambda labels: json.dumps(scored(labels))),
    "scores as text": lists(lambda x: str([{"name": n, "score": str(s)} for n, s in scored(x)])),
    "colons": lists(lambda labels: ";".join(f"{n}:{s}" for n, s in scored(labels))),
    "percent in brackets": lists(lambda x: ", ".join(f"{n} ({s:.0%})" for n, s in scored(x))),
    "R": lists(lambda labels: f"c({json.dumps(labels)[1:-1]})"),
    "Scala": lists(lambda labels: f"WrappedArray({', '.join(labels)})"),
    "frozenset": lists(lambda labels: str(frozenset(labels))),
    "SQL": lists(lambda labels: f"ARRAY{labels}"),
    "JSON twice": lists(lambda labels: json.dumps(json.dumps(labels))),
    "no brackets": lists(lambda labels: str(labels)[1:-1]),
    "missing lists": lists(str) + "7,nan\n8,set()\n",
    "Arabic commas": lists("\u060c ".join),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_table_gives_the_same_counts_however_it_is_written(table, counted, write):
    assert stored_counts(counted(write("t.csv", table))) == counts_of(IMAGES)


def test_the_advice_for_slashes_leaves_no_slash_as_a_label(counted, write):
    path = write("t.csv", lists(" / ".join))
    with pytest.raises(VicoError, match="--separator '/'"):
        counted(path)
    assert stored_counts(counted(path, separator=("/",))) == counts_of(IMAGES)


@pytest.mark.parametrize("name", ["tag", "score", "file", "present", "fold"])
def test_a_class_may_be_called_like_a_column_but_a_fold_is_none(name, counted, write):
    images = [["cup", name], ["cup", "lamp"], ["sofa"]]
    counts = counted(write("t.csv", one_hot([name, *CLASSES], images)))
    assert stored_counts(counts) == counts_of([set(labels) - {"fold"} for labels in images])


@pytest.mark.parametrize("names", [("train/_classes", "valid/_classes"), ("train-0", "test-0")])
def test_splits_number_their_own_images(names, counted, write):
    parts = zip(names, (IMAGES, IMAGES[::-1]), strict=True)
    paths = [write(f"{name}.csv", one_hot(CLASSES, images)) for name, images in parts]
    assert stored_counts(counted(*paths)) == counts_of(IMAGES * 2)


def test_splits_share_their_ids_with_a_table_of_all_images(counted, write):
    rows = {"train": "1,cup", "val": "2,cup", "more": "1,fork\n2,lamp\n3,sofa"}
    paths = [write(f"{name}.csv", f"image,label\n{text}\n") for name, text in rows.items()]
    assert stored_counts(counted(*paths)) == counts_of(IMAGES)


def test_the_splits_of_a_dataset_dict_number_their_own_images():
    class DatasetDict(dict):
        with_format = None

    parts = {"train": IMAGES, "test": IMAGES[::-1]}
    splits = {name: pa.table({"image_id": [0, 1, 2], "labels": x}) for name, x in parts.items()}
    assert stored_counts(vico.count(DatasetDict(splits), no_wordnet=True)) == counts_of(IMAGES * 2)
