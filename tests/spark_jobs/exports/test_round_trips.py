import random
import shutil

import pytest

from benchmarks.exports import WITHOUT_ATTRIBUTES, WRITERS
from spark_jobs.counting.plan import Partitioning, make_plan, read_mentions
from spark_jobs.inputs import find_inputs
from spark_jobs.settings import CountSettings
from tests.spark_jobs.naive import naive_counts, stored_counts
from vico import VicoError
from vico.io import storage

OBJECTS = ["cup", "floor lamp", "null", "007", "café", "犬", "salt, sea", '12" <b> & co', "on"]
ATTRIBUTES = ["red", "dark blue", "né", "a&b"]


def random_images(seed, count=12):
    rng = random.Random(seed)
    return [[("cup", [])]] + [
        [(rng.choice(OBJECTS), rng.sample(ATTRIBUTES, rng.randrange(3))) for _ in range(size)]
        for size in rng.choices(range(6), k=count)
    ]


def expected(layout, images):
    kept = layout not in WITHOUT_ATTRIBUTES
    return naive_counts([[([name], its * kept) for name, its in objects] for objects in images])


def replace(path, content):
    path.unlink()  # Cutting a file short would wait for the disk.
    path.write_bytes(content)


def export(folder, layout, images, saved=str):
    for path, text in WRITERS[layout](images):
        if storage.is_s3(folder):
            storage.write_bytes(f"{folder}/{path}", saved(text).encode())
        else:  # without waiting for the disk
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(saved(text).encode())
    return folder


@pytest.mark.parametrize("layout", WRITERS)
def test_labels_read_back_from_a_folder_a_zip_and_windows(counted, tmp_path, layout):
    for seed in range(3):
        images = random_images(seed)
        saved = str if seed else lambda text: "\ufeff" + text.replace("\n", "\r\n")
        source = export(tmp_path / str(seed), layout, images, saved)
        if seed == 2:
            source = shutil.make_archive(source, "zip", source)
        assert stored_counts(counted(source)) == expected(layout, images)


@pytest.mark.parametrize("layout", WRITERS)
def test_large_files_and_many_files_in_several_tasks(counted, tmp_path, layout):
    images = random_images(0, 250)
    folder, sizes = export(tmp_path / "in", layout, images), Partitioning(1, 100_000)
    for source in folder, shutil.make_archive(folder, "zip", folder):
        counts = counted(source, partitioning=sizes)
        assert stored_counts(counts) == expected(layout, images)
        assert len(counts.manifest.inputs) == 1
        settings = CountSettings(annotations=str(source), no_wordnet=True)
        splits, _ = make_plan(settings, find_inputs(settings)).splits(sizes, 1)
        assert (2 if layout in ("yolo", "voc", "labelme") else 1) <= len(splits) <= 6


@pytest.mark.parametrize("layout", ["yolo", "cvat"])
def test_on_s3(counted, s3_bucket, layout):
    images = random_images(0)
    folder = export(f"{s3_bucket}/exports/{layout}", layout, images)
    assert stored_counts(counted(folder)) == expected(layout, images)


def test_an_image_in_several_layouts_is_counted_once(counted, tmp_path):
    images = random_images(0)
    for layout in ("voc", "cvat", "labelme", "cvat_coco"):
        export(tmp_path / "in", layout, images)
        images = [objects[::-1] for objects in images]
    assert stored_counts(counted(tmp_path / "in")) == expected("voc", images)


@pytest.mark.parametrize("layout", WRITERS)
def test_cut_or_altered_files_give_only_our_own_errors(tmp_path, layout):
    rng, refused = random.Random(0), 0
    files = list(export(tmp_path, layout, random_images(1, 2)).rglob("*.*"))
    pieces = [
        b"",
        b"\xff",
        b"\0",
        b'"',
        b"null",
        b"[]",
        b"{}",
        b"-1",
        b"1e999",
        b"<a>",
        b"\n",
        b"&",
    ]
    for _ in range(120):
        whole = (path := rng.choice(sorted(files))).read_bytes()
        at = rng.randrange(len(whole) + 1)
        rest = rng.choice(pieces) + whole[at + rng.randrange(8) :] if rng.random() < 0.8 else b""
        replace(path, whole[:at] + rest)
        try:
            list(read_mentions(CountSettings(annotations=str(tmp_path), no_wordnet=True)))
        except VicoError as error:
            assert str(tmp_path) in str(error)
            refused += 1
        replace(path, whole)
    assert refused > 10
