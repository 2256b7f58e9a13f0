import io
import json
import zipfile

import pytest

from tests.spark_jobs.naive import ATTRIBUTE_SYNSETS, naive_counts, stored_counts, synset_words
from tests.tiny_wordnet import OFFSET
from vico import VicoError

DOG, SIGN, RED, SNOWY = "dog.n.01", "sign.n.01", "red.s.01", "white.s.02"
EXPECTED = naive_counts([[([DOG], [RED, SNOWY]), ([SIGN], [])]], synset_words)


def region(object_id, *synsets, **more):
    return {"object_id": object_id, "names": ["x"], "synsets": synsets, **more}


@pytest.fixture
def genome(counted, write, wordnet, tmp_path):
    def run(files, **options):
        maps = {
            "attribute_synsets": ATTRIBUTE_SYNSETS,
            "object_synsets": {"dog": DOG, "Sign": SIGN},
        }
        for name, content in (maps | files).items():
            if content is not None:
                write(f"vg/{name if '.' in name else name + '.json'}", content)
        return counted(
            visual_genome=str(tmp_path / "vg"),
            **(options or {"wordnet": wordnet, "words": "paper"}),
        )

    return run


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("objects.json", json.dumps(content))
    return buffer.getvalue()


OBJECTS = [
    {"image_id": 1, "objects": [region(1, DOG), region(2, SIGN)]},
    {"image_id": 2, "objects": []},
]
DESCRIBED = [region(1, DOG, attributes=["Red ", "RED", "snowy"]), region(2, SIGN)]
LAYOUTS = {
    "v1.2": {"objects": OBJECTS, "attributes": [{"image_id": "1", "attributes": DESCRIBED}]},
    "zipped": {
        "objects.json.zip": zipped(OBJECTS),
        "attributes.json.zip": zipped([{"image_id": 1, "attributes": DESCRIBED}]),
    },
    "zipped beside unzipped": {
        "objects.json.zip": zipped(OBJECTS),
        "objects": OBJECTS,
        "attributes": [{"image_id": 1, "attributes": DESCRIBED}],
    },
    "attributes alone": {"attributes": [{"image_id": 1, "attributes": DESCRIBED}]},
    "scene graphs": {"scene_graphs": [{"relationships": [], "image_id": 1, "objects": DESCRIBED}]},
    "v1.0": {
        "objects": [
            {"id": 1, "objects": [{"id": 1, "names": ["Dog"]}, {"id": 2, "names": ["sign"]}]}
        ],
        "attributes": [
            {
                "id": 1,
                "attributes": [{"id": 1, "object_names": ["dog"], "attributes": ["red", "snowy"]}],
            }
        ],
    },
    "v1.4 objects with v1.2 attributes": {
        "objects": [
            {"image_id": 1, "objects": [region(1, DOG, merged_object_ids=[7]), region(2, SIGN)]}
        ],
        "attributes": [
            {"image_id": 1, "attributes": [region(1, DOG, attributes=["red"])]},
            {"image_id": 1, "attributes": [region(7, "pet.n.01", attributes=["red", "snowy"])]},
        ],
    },
    "a synset only among the attributes": {
        "objects": [
            {"image_id": 1, "objects": [region(1, merged_object_ids=[7]), region(2, SIGN)]}
        ],
        "attributes": [
            {"image_id": 1, "attributes": [region(7, DOG, attributes=["red", "snowy"])]}
        ],
    },
    "two names of one synset": {
        "objects": [
            {
                "image_id": 1,
                "objects": [
                    region(1, DOG, "domestic_dog.n.01", attributes=["red", "snowy"]),
                    region(2, SIGN),
                ],
            }
        ],
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_counts(genome, layout):
    assert stored_counts(genome(LAYOUTS[layout])) == EXPECTED


def test_what_is_dropped_is_counted_once_by_reason(genome):
    regions = [region(1, names=["wetsuit"]), region(2, "stop_sign.n.01", SIGN, attributes=["2"])]
    counts = genome(
        {
            "objects": [{"image_id": 1, "objects": regions}, {"image_id": 2, "objects": []}],
            "attributes": [{"image_id": 1, "attributes": regions}, {"image_id": 2}],
        }
    )
    assert counts.manifest.statistics["dropped"] == {
        "objects with no synset": {"count": 1, "examples": {"wetsuit": 1}},
        "attributes with no synset": {"count": 1, "examples": {"2": 1}},
        "images with no usable label": {"count": 1, "examples": {}},
    }
    (unknown,) = counts.manifest.statistics["notes"].values()
    assert unknown["examples"] == {"stop_sign.n.01": 1}
    assert stored_counts(counts)["context"]["stop", "sign"] == 2


def test_without_wordnet_names_are_whole_words(genome):
    regions = [region(1, DOG, names=["Hot_dog", "snack"], attributes=["2"]), region(2)]
    counts = genome({"objects": [{"image_id": 1, "objects": regions}]}, no_wordnet=True)
    assert stored_counts(counts) == naive_counts([[(["hot dog", "snack"], ["2"]), (["x"], [])]])


def test_roles(genome):
    counts = genome(LAYOUTS["v1.2"])
    roles = dict(zip(counts.words, counts.roles.tolist(), strict=True))
    assert (roles["friend"], roles["ruddy"]) == ([1, 0], [0, 1])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"objects": json.dumps(OBJECTS)[:100]}, r"objects.json, byte 100: the file is cut off"),
        (
            {"objects": '[{"image_id": 1 "objects": []}]'},
            r"objects.json, byte 16: JSON is malformed",
        ),
        ({"objects.json.zip": zipped(OBJECTS)[:-30]}, r"objects.json.zip is cut off"),
        ({"objects": [{"objects": []}]}, "no image_id"),
        ({"objects": []}, "no labels to count"),
        ({}, r"holds no objects.json"),
        (LAYOUTS["v1.2"] | {"attribute_synsets": None}, r"needs attribute_synsets.json"),
    ],
)
def test_a_bad_download_is_refused(genome, files, message):
    with pytest.raises(VicoError, match=message):
        genome(files)


def test_imagenet_counts_need_64_bits_and_report_unknown_synsets(counted, write, wordnet):
    table = f"synid,class_name,urls\nn{OFFSET['rex.n.01']},Rex,3000000000\nn99999999,none,5\n"
    counts = counted(imagenet=write("classes.csv", table), wordnet=wordnet, words="paper")
    assert counts.types == ["object_hypernym"]
    assert stored_counts(counts)["object_hypernym"]["rex", "thing"] == 2 * 3_000_000_000
    assert [entry["count"] for entry in counts.manifest.statistics["dropped"].values()] == [5]


def test_an_image_listed_twice_counts_once(counted, write, wordnet):
    name = f"n{OFFSET['sign.n.01']}"
    listing = f"{name}_1\thttp://x\ntrain/{name}/{name}_1.JPEG\n\n{name}_2\n".encode()
    counts = counted(imagenet=write("names.txt", listing), wordnet=wordnet)
    assert stored_counts(counts)["object_hypernym"]["sign", "thing"] == 2


def test_synonyms_are_an_option(counted, write, wordnet):
    counts = counted(write("a.csv", "image,object\n1,dog\n"), wordnet=wordnet, synonyms=True)
    synonyms = stored_counts(counts)["synonym"]
    assert (synonyms["red", "ruddy"], synonyms["white", "white"]) == (1, 3)


def test_the_subset_gives_the_known_counts(counted, real_data):
    counts = counted(
        visual_genome=str(real_data / "visual-genome-subset"),
        imagenet=str(real_data / "imagenet/classes_in_imagenet.csv"),
        wordnet=str(real_data / "wordnet/wordnet.zip"),
        words="paper",
    )
    assert len(counts.words) == 29_069
    for name, (words, entries, total, first, second, example) in {
        "object_attribute": (4_384, 100_114, 1_789_345, "sky", "blue", 7_918),
        "attribute_attribute": (2_952, 44_904, 2_398_876, "black", "white", 173),
        "context": (3_500, 426_048, 5_944_135, "fork", "plate", 245),
        "object_hypernym": (26_998, 1_462_320, 10_281_565_612, "dog", "animal", 1_086_598),
    }.items():
        matrix = counts.matrix(name)
        assert ((matrix.getnnz(1) > 0).sum(), matrix.nnz, matrix.sum()) == (words, entries, total)
        assert matrix[counts.words.index(first), counts.words.index(second)] == example


def test_real_v1_4_objects_lose_no_v1_2_attribute(genome, real_data):
    samples = real_data / "visual-genome-samples"
    files = {
        name: (samples / f"v1.2/{name}.json").read_bytes() for name in ("objects", "attributes")
    }
    old = genome(files, no_wordnet=True)
    new = genome(files | {"objects": (samples / "v1.4/objects.json").read_bytes()}, no_wordnet=True)

    def attached(counts):
        pairs = stored_counts(counts)["object_attribute"]
        attributes = {word for word, (_, n) in zip(counts.words, counts.roles, strict=True) if n}
        return attributes & {word for word, _ in pairs}

    assert attached(new) == attached(old) != set()


@pytest.mark.parametrize("layout", ["v1.0", "v1.2", "v1.4", "scene-graphs"])
def test_real_samples_of_each_layout(counted, real_data, layout):
    counts = counted(visual_genome=str(real_data / "visual-genome-samples" / layout))
    assert stored_counts(counts)["context"]["clock", "street"] >= 1
