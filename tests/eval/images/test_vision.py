"""Reading images, the backbone and its cache."""

import shutil

import numpy as np
import pytest
from PIL import Image

from tests.tiny_images import write_backbone, write_image
from vico import VicoError
from vico.io import storage
from vico.io.file_tree import files_under
from vico_eval.images.vision import feature_cache
from vico_eval.images.vision.backbone import Backbone
from vico_eval.images.vision.feature_cache import Features, cache_features, pooled_features
from vico_eval.images.vision.pictures import (
    Picture,
    Unreadable,
    from_file,
    from_pixels,
    read_pixels,
)


@pytest.fixture
def backbone(tmp_path, monkeypatch):
    """It notes in `met` the images that reach it."""
    monkeypatch.setenv("VICO_CACHE", str(tmp_path / "cache"))
    made = Backbone(str(write_backbone(tmp_path / "backbone")), 32)
    made.met, compute = [], made.features
    made.features = lambda some, *rest: made.met.extend(some) or compute(some, *rest)
    return made


def noise(count):
    images = np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
    return [from_pixels(str(at), image) for at, image in enumerate(images)]


def pixels_of(path):
    return read_pixels([from_file(str(path))], 16)[0]


def test_an_image_reads_the_same_however_it_was_saved(tmp_path):
    grey = np.full((16, 16), 255, np.uint8)
    grey[:8, :8] = 64
    image, turned = Image.fromarray(grey), Image.Exif()
    turned[0x0112] = 6
    clear = np.dstack([np.where(grey == 255, 0, grey)] * 3 + [np.where(grey == 255, 0, 255)])
    image.save(tmp_path / "grey.png")
    image.convert("P").save(tmp_path / "palette.gif")
    image.convert("CMYK").save(tmp_path / "print.JPG", quality=100)
    image.rotate(90).save(tmp_path / "phone.jpg", exif=turned, quality=100)
    image.save(tmp_path / "misnamed.jpg", "WEBP", lossless=True)
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(clear.astype(np.uint8)).save(tmp_path / "clear.png")
    Image.fromarray(np.pad(grey, ((0, 0), (5, 5)))).save(tmp_path / "wide.png")
    for path in tmp_path.iterdir():
        assert np.abs(pixels_of(path) - np.dstack([grey] * 3).astype(int)).max() <= 2, path


def test_a_bad_image_is_named(tmp_path):
    whole = write_image(tmp_path / "cut.png", 100).read_bytes()
    (tmp_path / "cut.png").write_bytes(whole[:200])
    (tmp_path / "page.jpg").write_text("<html>")
    for name, cause in ("cut.png", "cannot be read"), ("page.jpg", "is not an"), ("no", "does not"):
        with pytest.raises(VicoError, match=f"{name} {cause}"):
            pixels_of(tmp_path / name)


def test_one_bad_image_in_a_hundred_is_skipped_and_two_are_too_many(backbone):
    good, bad = noise(99), [Picture(f"bad{n}.jpg", bytes([n] * 16), lambda: b"") for n in (1, 2)]
    for _ in "computed", "cached":
        unreadable = Unreadable(100)
        found = pooled_features(backbone, [*good[:40], bad[0], *good[40:]], unreadable)
        np.testing.assert_allclose(found, backbone.features(good), atol=0.02)
        ((count, cause),) = [(one.benchmark, one.reason) for one in unreadable.skipped()]
        assert (count, cause.split()[0]) == ("1 of 100 images", "bad1.jpg")
    with pytest.raises(VicoError, match=r"bad1.*bad2.*At most 1%"):
        pooled_features(backbone, good + bad, Unreadable(101))


def test_a_file_too_large_for_memory_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr("vico.io.file_tree.MEMORY_PER_BYTE", 1 << 50)
    folder = write_image(tmp_path / "loose/a.png", 100).parent
    for source in folder, shutil.make_archive(tmp_path / "packed", "zip", folder):
        with pytest.raises(VicoError, match=r"Reading .*a\.png"):
            files_under(str(source))["a.png"].read()


def test_images_on_s3(tmp_path, s3_bucket):
    path = write_image(tmp_path / "a.png", 100)
    storage.write_bytes(f"{s3_bucket}/images/red fox/a.png", path.read_bytes())
    found = files_under(f"{s3_bucket}/images")
    np.testing.assert_array_equal(
        read_pixels([Picture(*found["red fox/a.png"])], 16)[0], pixels_of(path)
    )


def test_each_image_is_computed_once_in_any_order(backbone, monkeypatch):
    monkeypatch.setattr(feature_cache, "IMAGES_PER_FILE", 2)
    pictures = noise(7)
    first = pooled_features(backbone, pictures[:5])
    again = pooled_features(backbone, pictures[::-1] * 2)
    assert len(backbone.met) == 7
    np.testing.assert_array_equal(again[6:1:-1], first)
    np.testing.assert_allclose(first, backbone.features(pictures[:5]), atol=0.02)
    assert Features(cache_features(backbone, pictures, "grid"))[6, 0].shape == (2, 4, 4, 32)


def test_the_cache_notices_changes(backbone, tmp_path):
    def features(network=backbone):
        return pooled_features(network, [from_file(str(tmp_path / "a.png"))])

    write_image(tmp_path / "a.png", 50)
    dark = features()
    write_image(tmp_path / "a.png", 200)
    light = features()
    for damaged in (tmp_path / "cache").rglob("*.safetensors"):
        damaged.write_bytes(damaged.read_bytes()[:-9])
    np.testing.assert_array_equal(features(), light)
    smaller = features(Backbone(backbone.name, 16))
    retrained = features(Backbone(str(write_backbone(backbone.folder, seed=1)), 32))
    assert len({one.tobytes() for one in (dark, light, smaller, retrained)}) == 4


def test_a_grid_takes_whole_patches(backbone):
    uneven, pictures = Backbone(backbone.name, 39), noise(2)
    np.testing.assert_array_equal(*(one.features(pictures, "grid") for one in (uneven, backbone)))
    assert cache_features(uneven, pictures, "grid") == cache_features(backbone, pictures, "grid")
    assert uneven.size_for("pooled") == 39
    for config, size in (
        ('{"vision_config": {"patch_size": 16}}', 144),
        ('{"patch_size": 4, "depths": [3, 3, 9, 3]}', 128),
    ):
        (backbone.folder / "config.json").write_text(config)
        assert Backbone(backbone.name, 154).size_for("grid") == size


def test_a_convolutional_backbone(backbone):
    from transformers import ResNetConfig, ResNetModel

    config = ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    ResNetModel(config).save_pretrained(backbone.folder)
    network = Backbone(backbone.name, 32)
    grid = network.features(noise(2), "grid").astype(float)
    assert grid.shape == (2, 4, 4, 16)
    np.testing.assert_allclose(network.features(noise(2)), grid.mean(axis=(1, 2)), rtol=0.01)


def test_a_bad_backbone_is_named(backbone):
    weights = backbone.folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(VicoError, match="cannot be loaded"):
        backbone.features(noise(1))
    weights.rename(weights.with_name("pytorch_model.bin"))
    with pytest.raises(VicoError, match=r"it has no \*\.safetensors"):
        Backbone(backbone.name, 32)
    with pytest.raises(VicoError, match="is not a folder"):
        Backbone("./no/such/folder", 32)


def test_the_default_backbone_tells_stripes_from_checks():
    def pattern(width, shift, is_checked):
        rows, columns = (np.indices((64, 64)) + shift) // width
        image = 255 * ((rows + is_checked * columns) % 2)
        return from_pixels("", np.dstack([image] * 3).astype(np.uint8))

    pictures = [
        pattern(width, shift, kind) for kind in (0, 1) for width, shift in ((8, 0), (10, 3))
    ]
    features = Backbone("facebook/dinov2-small", 154).features(pictures).astype(float)
    distances = np.linalg.norm(features[:, None] - features, axis=2)
    assert features.shape == (4, 384)
    assert distances.argsort(axis=1)[:, 1].tolist() == [1, 0, 3, 2]
