import bz2
import gzip
import io
import json
import unicodedata
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spark_jobs.counting.hypernyms import wordnet_ancestors
from tests.spark_jobs.naive import json_lines, naive_counts, stored_counts
from vico import VicoError
from vico.lexicon.wordnet import choose_sense, read_wordnet

IMAGES = [
    [(["null"], ["true", "n/a"]), (["007"], [])],
    [(["traffic light"], ["nan"]), (["none"], [])],
]
ROWS = [
    (0, "null", "true"),
    (1, "traffic light", "nan"),
    (0, "007", ""),
    (1, "none", ""),
    (0, "null", "n/a"),
]
LINES = json_lines(IMAGES)
RECORDS = [json.loads(line) for line in LINES.splitlines()]
GQA = {
    str(number): {
        "width": 1,
        "objects": {str(i): {"name": o[0], "attributes": a} for i, (o, a) in enumerate(regions)},
    }
    for number, regions in enumerate(IMAGES)
}


def table(header="image,object,attribute", delimiter=",", end="\n"):
    return end.join([header, *(delimiter.join(map(str, row)) for row in ROWS), ""])


def parquet(rows):
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows) if isinstance(rows, list) else rows, buffer)
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


FORMS = {
    "a.jsonl": LINES,
    "windows.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "lines.json": LINES,
    "list.json": json.dumps(RECORDS, indent=2),
    "a.jsonl.gz": gzip.compress(LINES.encode()),
    "a.parquet": parquet(RECORDS),
    "flat.parquet": parquet(
        [{"Image": i, "label": o, "attributes": [a] if a else None} for i, o, a in ROWS]
    ),
    "a.csv": table(),
    "a.tsv.bz2": bz2.compress(table("image_id\tobjects\tattributes", "\t").encode()),
    "excel.csv": table("\ufeffMy labels;;\r\n;;\r\nIMAGE ID;Object;Attribute", ";", "\r\n"),
    "gqa.json": GQA,
    "gqa.zip": zipped(
        {f"{key}.json": json.dumps({key: GQA[key]}) for key in GQA} | {"readme.txt": "?"}
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_format_keeps_words_as_they_are(counted, write, name):
    assert stored_counts(counted(write(name, FORMS[name]))) == naive_counts(IMAGES)


def test_spellings_of_one_word(counted, write):
    labels = [
        "Red ",
        "RED",
        "red",
        "traffic_light",
        "Traffic  light",
        "café",
        "СОБАКА",
        "собака",
        "犬",
    ]
    labels += [unicodedata.normalize("NFD", "Café"), "\uff32\uff25\uff24", "red\u200b"]
    counts = counted(write("a.jsonl", json_lines([[([label], []) for label in labels]])))
    assert counts.words == ["café", "red", "traffic light", "собака", "犬"]
    assert counts.matrix("context").toarray().tolist() == [[1] * 5] * 5


def test_one_image_in_several_files_with_ids_of_several_types(counted, write):
    counts = counted(
        write("a.csv", "image,object\n17,fork\n18,cup\n17.0,knife\n"),
        write("b.jsonl", {"image_id": 17, "regions": [{"names": "plate"}]}),
        write("c.jsonl", {"image_id": "17", "regions": [{"names": ["fork"]}]}),
    )
    assert stored_counts(counts) == naive_counts(
        [[(["fork", "knife", "plate"], [])], [(["cup"], [])]]
    )


def test_columns_can_be_named_and_regions_kept_apart(counted, write):
    path = write("a.csv", "photo,box,what,how\n1,a,car,red\n1,b,car,old\n1,b,van,\n")
    names = {"image": "Photo", "region": "box", "object": "what", "attribute": "how"}
    counts = counted(path, **{f"{key}_column": name for key, name in names.items()})
    assert stored_counts(counts) == naive_counts([[(["car"], ["red"]), (["car", "van"], ["old"])]])


@pytest.mark.parametrize("cell", ["bowl,broccoli,orange", "['bowl', 'broccoli', 'orange']"])
def test_lists_in_cells(counted, write, cell):
    path = write("a.tsv", f"image\ttags\n1\t{cell}\n")
    assert counted(path).words == ["bowl", "broccoli", "orange"]
    assert counted(path, separator=",").words == ["bowl", "broccoli", "orange"]
    assert counted(path, separator="none").words == [cell]


def test_a_bare_string_is_one_separator(counted, write):
    path = write("a.tsv", "image\ttags\n1\tslim fit, 1,000 pieces\n")
    assert counted(path, separator=", ").words == ["1,000 pieces", "slim fit"]


def test_a_name_with_a_comma_is_no_list(counted, write):
    path = write("a.csv", 'image,label\n1,"tench, Tinca tinca"\n1,net\n')
    assert counted(path).words == ["net", "tench, tinca tinca"]


def test_open_images(counted, write, tmp_path):
    rows = ["a,x,/m/1,1", "a,x,/m/2,1", "a,x,/m/3,0.8", "a,x,/m/4,0", "b,x,/m/4,0.0", "a,x,/m/9,1"]
    labels = write("oi/labels.csv", "\n".join(["ImageID,Source,LabelName,Confidence", *rows]))
    names = write("oi/class-descriptions.csv", '/m/1,Bat\n/m/2,Bat\n/m/3,"Salt, sea"\n/m/4,Cat\n')
    for counts in (counted(tmp_path / "oi"), counted(labels, class_names=names)):
        assert stored_counts(counts) == naive_counts([[(["bat", "salt, sea"], [])]])
        dropped = counts.manifest.statistics["dropped"]
        assert dropped["labels marked absent"]["examples"] == {"cat": 2}
        assert dropped["class ids with no name"]["examples"] == {"/m/9": 1}
    with pytest.raises(VicoError, match="--class-names"):
        counted(labels)


def hypernyms_of(counts, word):
    return {other for first, other in stored_counts(counts)["object_hypernym"] if first == word}


def test_coco_and_lvis(counted, write, wordnet):
    categories = [
        {"id": 1, "name": "bat_(baseball)", "synset": "bat.n.03"},
        {"id": 2, "name": "stop_sign", "synset": "stop_sign.n.01"},
        {"id": 3, "name": "bat"},
    ]
    boxes = [{"image_id": 5, "category_id": number} for number in (1, 1, 2, 3, 4)]
    document = {"images": [{"id": 5}, {"id": 6}], "annotations": boxes, "categories": categories}
    counts = counted(write("instances.json", document), wordnet=wordnet)
    assert stored_counts(counts)["context"]["bat (baseball)", "stop sign"] == 1
    assert hypernyms_of(counts, "bat (baseball)") == {"bat (baseball)", "bat", "tool", "thing"}
    assert counts.senses["bat.n.03"] == "bat (baseball)"
    assert hypernyms_of(counts, "stop sign") == {"stop sign", "sign", "thing"}
    assert hypernyms_of(counts, "bat") >= {"bat", "animal", "living thing", "thing"}
    statistics = counts.manifest.statistics
    assert [note["examples"] for note in statistics["notes"].values()] == [{"stop_sign.n.01": 1}]
    assert [entry["count"] for entry in statistics["dropped"].values()] == [1, 1]


def test_a_given_synset_picks_the_sense_once_per_image(counted, write, wordnet):
    regions = [
        {"names": ["bat"]},
        {"names": ["bat", "wug"], "synsets": ["bat.n.03", "pet.n.01"]},
        {"names": [], "synsets": ["traffic_light.n.01"]},
        {"names": ["blick", None]},
    ]
    counts = counted(write("a.jsonl", {"image_id": 1, "regions": regions}), wordnet=wordnet)
    assert hypernyms_of(counts, "bat") == {"bat", "tool", "thing"}
    assert stored_counts(counts)["object_hypernym"]["bat", "bat"] == 1
    assert "animal" in hypernyms_of(counts, "wug")
    assert "sign" in hypernyms_of(counts, "traffic light")
    statistics = counts.manifest.statistics
    assert statistics["notes"]["labels with no hypernym"]["examples"] == {"blick": 1}
    assert statistics["dropped"]["empty labels"]["count"] == 1


def test_the_choice_of_sense(wordnet):
    lexicon = read_wordnet(wordnet)
    chosen = [choose_sense(lexicon, word) for word in ("bats", "mice", "traffic light", "wug")]
    assert chosen == ["bat.n.02", "mouse.n.01", "traffic_light.n.01", None]
    assert [choose_sense(lexicon, word) for word in ("otter", "kid")] == ["otter.n.02", "kid.n.01"]
    assert wordnet_ancestors(lexicon, "old signs on a dog") == {"sign.n.01", "thing.n.01"}


BAD_FILES = {
    "a.jsonl": (LINES[:-20], r"a\.jsonl, line 2: .*truncated"),
    "typo.jsonl": (LINES + '{"image_id": 3, "regions": [{"name": "x"}]}', "line 3: .*`names`"),
    "id.jsonl": ('{"image_id": " ", "regions": []}', "empty image_id"),
    "a.jsonl.gz": (FORMS["a.jsonl.gz"][:-12], r"a\.jsonl\.gz is cut off"),
    "a.parquet": (FORMS["a.parquet"][:-12], r"a\.parquet is cut off"),
    "gqa.json": (json.dumps(GQA)[:50], r"gqa\.json, byte 50: the file is cut off"),
    "objects.json": ([{"image_id": 1, "objects": []}], "--visual-genome"),
    "a.csv": ('image,object\n1,dog\n2,"ca', r"a\.csv, line 3"),
    "columns.csv": ("photo,what\n1,dog\n", "--image-column"),
    "id.csv": ("image,object\n1,dog\n,cat\n", "'cat' has no image id"),
    "rounded.csv": ("image,object\n1.23457E+15,dog\n", "rounded by a spreadsheet"),
    "header.csv": ("image,object\n", "no labels to count"),
    "huge.csv": (
        "image,object\n" + "".join(f"crowd,w{number}\n" for number in range(100_000)),
        "'crowd' has 100,000 distinct labels, and the limit is 5,000",
    ),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_stops_the_job_and_is_named(counted, write, name):
    content, message = BAD_FILES[name]
    with pytest.raises(VicoError, match=message):
        counted(write(name, content))


def test_pairs_that_cannot_fit_in_memory_are_refused(counted, write, monkeypatch):
    monkeypatch.setattr("vico._runtime.memory.total_bytes", lambda: 10**6)
    # Forty groups of fifty alike images: 1,000 words, of whose million pairs 25,000 occur.
    alike = "".join(f"{number // 25},w{number % 1000}\n" for number in range(50_000))
    assert len(counted(write("alike.csv", f"image,object\n{alike}")).words) == 1000
    distinct = "".join(f"{number // 100},w{number}\n" for number in range(2000))
    with pytest.raises(VicoError, match="pairs of labels needs"):
        counted(write("distinct.csv", f"image,object\n{distinct}"))


@pytest.mark.parametrize(
    ("name", "separator", "images"),
    [
        ("coco2017-train.tsv.gz", ",", 117_266),
        ("gqa-object-attributes.tsv.gz", None, 59_663),
        ("lvis_val_100.json.gz", None, 93),
    ],
)
def test_real_label_files(counted, real_data, name, separator, images):
    wordnet = str(real_data / "wordnet/wordnet.zip")
    counts = counted(real_data / "labels" / name, separator=separator, wordnet=wordnet)
    assert counts.manifest.statistics["sources"]["annotations"]["images"] == images
    assert "animal" in hypernyms_of(counts, "dog")
