import contextlib
import csv
import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.tiny_images import COLOURS, write_backbone, write_classes, write_image, write_vectors
from vico import VicoError
from vico_cli.__main__ import app
from vico_eval.images.classify.classifier import Classifier
from vico_eval.images.vision.pictures import pictures_at
from vico_eval.settings import ClassifierSettings


def vico(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def train(tmp_path):
    """It trains a head that has never seen red, and leaves a red image as red.png."""
    images, backbone = write_classes(tmp_path / "images"), write_backbone(tmp_path / "backbone")
    shutil.rmtree(images / "red")
    write_image(tmp_path / "red.png", COLOURS["red"])
    vectors = write_vectors(tmp_path / "colours.txt")
    options = "--images", images, "--backbone", backbone, "--image-size", 32
    return lambda *more: vico("train-head", vectors, *options, "--out", tmp_path / "head", *more)


@pytest.mark.parametrize("head", ["prototypes", "cosine", "devise", "ss-voc"])
def test_a_saved_head_names_a_class_that_it_never_saw(train, tmp_path, head):
    train("--head", head)
    images = tmp_path / "red.png", tmp_path / "images/blue/0.png"
    words = "cyan", "Dark Grey", "blue,red,"
    found = json.loads(vico("classify", tmp_path / "head", *images, "--words", *words, "--json"))
    assert [record["words"][0]["word"] for record in found] == ["red", "blue"]
    assert {one["word"] for one in found[0]["words"]} == {"cyan", "Dark Grey", "blue", "red"}
    assert vico("classify", tmp_path / "head", images[1], "-n", 1).split()[2:] == ["blue"]


def test_a_new_word_can_win_with_too_few_images_to_calibrate(train, tmp_path, caplog):
    train("--images-per-class", 1)
    assert Classifier.load(str(tmp_path / "head")).description.offset > 0
    images = tmp_path / "red.png", tmp_path / "images/blue/0.png"
    options = "--words", "red", "Dark_Grey", "--with-classes", "--json"
    found = json.loads(vico("classify", tmp_path / "head", *images, *options))
    assert [record["words"][0]["word"] for record in found] == ["red", "blue"]
    assert len(found[0]["words"]) == len(COLOURS)  # Dark grey is there once.
    assert "not calibrated" not in caplog.text


def test_a_folder_is_classified_into_a_table(train, tmp_path):
    def classify(*options, out="words.csv"):
        vico("classify", tmp_path / "head", *options, "--out", tmp_path / out)
        with (tmp_path / out).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    train()
    (tmp_path / "images/notes.txt").touch()
    rows = classify(
        tmp_path / "images", tmp_path / "red.png", "-n", 2, "--words", "red", "--with-classes"
    )
    assert [row["rank"] for row in rows] == ["1", "2"] * 41
    assert (rows[0]["image"], rows[0]["word"]) == (str(tmp_path / "images/black/0.png"), "black")
    assert rows[-2]["word"] == "red"
    with contextlib.chdir(tmp_path):
        (row,) = classify(shutil.copy("red.png", '=a, "b".png'), "-n", 1, out="text.csv")
    assert row["image"] == """'=a, "b".png"""
    for out, message in ("words.csv", "already exists"), ("red.png", "should end in"):
        with pytest.raises(VicoError, match=message):
            classify(tmp_path / "red.png", out=out)
    with pytest.raises(VicoError, match="holds no images"):
        classify(tmp_path / "backbone")


def test_an_unreadable_image_is_passed_over(train, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("vico_eval.images.vision.pictures.MOST_UNREADABLE", 0.1)
    (tmp_path / "images/blue/1.png").write_bytes(b"")
    train()
    found = json.loads(vico("classify", tmp_path / "head", tmp_path / "images", "--json"))
    named = [(Path(one["image"]).parent.name, one["words"][0]["word"]) for one in found]
    assert named[5:10] == [("blue", "blue")] * 4 + [("cyan", "cyan")]
    assert caplog.text.count("Skipped 1 of 40 images") == 2


def test_a_head_from_0_2_0_ranks_as_it_did_and_says_what_it_lacks(tmp_path, caplog):
    stored = Path(__file__).parents[1] / "fixtures/format-1/head"
    expected = json.loads((stored / "classified.json").read_text())
    image = write_image(tmp_path / "a.png", COLOURS["red"])
    vectors = write_vectors(tmp_path / "c.txt")
    ((_, ranking),) = Classifier.load(str(stored / "head.safetensors")).rank(
        pictures_at(str(image)),
        ["red", "blue", "cyan"],
        vectors=str(vectors),
        backbone=str(stored / "backbone"),
    )
    assert dict(ranking) == pytest.approx({one["word"]: one["score"] for one in expected}, abs=0.05)
    assert "not calibrated" in caplog.text


def test_mistakes_are_named(train, tmp_path):
    def classify(*options, head=tmp_path / "head"):
        return vico("classify", head, tmp_path / "red.png", "--words", "cyan", "red", *options)

    train()
    saved, before = (tmp_path / "head").read_bytes(), classify()
    with pytest.raises(VicoError, match="already exists"):
        train("--head", "devise")
    assert (tmp_path / "head").read_bytes() == saved
    with pytest.raises(VicoError, match=r"yelow.*yellow"):
        classify("yelow")
    with pytest.raises(VicoError, match="not a whole head"):
        classify(head=tmp_path / "backbone/model.safetensors")
    with pytest.raises(VicoError, match="not the backbone"):
        classify("--backbone", write_backbone(tmp_path / "other", seed=1))

    moved = (tmp_path / "colours.txt").rename(tmp_path / "moved.txt")
    with pytest.raises(VicoError, match="--vectors"):
        classify()
    assert classify("--vectors", moved) == before
    moved.write_text(moved.read_text().replace("0.76", "0.5"))
    with pytest.raises(VicoError, match="other vectors"):
        classify("--vectors", moved)


def test_a_head_is_never_written_over_an_input(train, tmp_path):
    for name in "colours.txt", "images/blue/0.png", "backbone/model.safetensors":
        before = (tmp_path / name).read_bytes()
        with pytest.raises(VicoError, match="input"):
            train("--out", tmp_path / name, "--overwrite")
        assert (tmp_path / name).read_bytes() == before


def test_a_head_with_its_own_resnet_survives_saving(tmp_path, s3_bucket):
    settings = ClassifierSettings(
        backbone="none", epochs=1, images=str(write_classes(tmp_path / "images", 1))
    )
    trained = Classifier.fit(str(write_vectors(tmp_path / "colours.txt")), "cosine", settings)
    trained.save(f"{s3_bucket}/heads/resnet")
    images = pictures_at(str(tmp_path / "images/red"))
    assert Classifier.load(f"{s3_bucket}/heads/resnet").rank(images) == trained.rank(images)
