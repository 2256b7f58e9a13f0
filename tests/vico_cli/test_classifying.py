import json
import shutil

import pytest
from typer.testing import CliRunner

from tests.tiny_images import COLOURS, write_backbone, write_classes, write_image, write_vectors
from vico import VicoError
from vico_cli.__main__ import app
from vico_eval.images.classify.classifier import Classifier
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


@pytest.mark.parametrize("head", ["cosine", "devise", "ss-voc"])
def test_a_saved_head_names_a_class_that_it_never_saw(train, tmp_path, head):
    train("--head", head)
    images = tmp_path / "red.png", tmp_path / "images/blue/0.png"
    words = "cyan", "Dark Grey", "blue,red,"
    found = json.loads(vico("classify", tmp_path / "head", *images, "--words", *words, "--json"))
    assert [record["words"][0]["word"] for record in found] == ["red", "blue"]
    assert {one["word"] for one in found[0]["words"]} == {"cyan", "Dark Grey", "blue", "red"}
    assert vico("classify", tmp_path / "head", images[1], "-n", 1).split()[2:] == ["blue"]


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
    images = [str(tmp_path / "images/red/0.png")]
    assert Classifier.load(f"{s3_bucket}/heads/resnet").rank(images) == trained.rank(images)
