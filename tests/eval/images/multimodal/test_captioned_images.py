"""Reading captioned images, and splitting captions into words."""

import json
import shutil

import pytest

from tests.tiny_captions import write_coco, write_flickr
from vico import VicoError
from vico_eval.images.multimodal.captions import read_captions
from vico_eval.images.multimodal.sentences import MOST_WORDS, as_tokens, words_of
from vico_eval.images.vision.pictures import read_pixels


def contents(source, data=None):
    _, splits = read_captions(str(source), data)
    return [[(one.id, one.picture.read(), one.captions) for one in split] for split in splits]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A dog's T-shirt, red.", "a dog 's t-shirt red"),
        (
            'The dog \N{RIGHT SINGLE QUOTATION MARK}s "ball" ; it isn\'t',
            "the dog 's ball it is n't",
        ),
        ("A U.S. café & 1,000 boys' toys at 10:30!", "a u.s. café & 1,000 boys toys at 10:30"),
        (" ... ", ""),
    ],
)
def test_words(text, words):
    assert words_of(text) == tuple(words.split())


def test_tokens_are_padded_and_cut():
    tokens = as_tokens([("b", "a"), ("a",) * 1000], ["a", "b"])
    assert tokens.shape == (2, MOST_WORDS)
    assert tokens[:, :3].tolist() == [[2, 1, 0], [1, 1, 1]]


def test_flickr_reads_the_same_however_it_is_kept(tmp_path):
    folder = write_flickr(tmp_path / "plain")
    expected = contents(folder)
    assert expected[2][1][::2] == (
        "2001.jpg",
        ["A blue square .", "This is all blue", "Something blue, it's plain"],
    )
    assert contents(shutil.make_archive(tmp_path / "whole", "zip", folder)) == expected

    downloads = tmp_path / "data/flickr8k"
    shutil.make_archive(downloads / "Flickr8k_Dataset", "zip", folder, "images")
    shutil.rmtree(folder / "images")
    for path in folder.iterdir():
        path.write_text(path.read_text() + "\n", "utf-8-sig", newline="\r\n")
    shutil.make_archive(downloads / "Flickr8k_text", "zip", folder)
    assert contents("flickr8k", str(downloads.parent)) == expected
    shutil.unpack_archive(downloads / "Flickr8k_Dataset.zip", downloads)
    assert contents("flickr8k", str(downloads.parent)) == expected


def test_coco_finds_each_image_in_its_own_split(tmp_path):
    _, (training, validation, test) = read_captions(str(write_coco(tmp_path)), None)
    assert [one.id for one in validation] == [1, 3, 5, 7]
    assert [one.id for one in test] == [0, 2, 4, 6]
    assert training[2].picture.name.endswith("train2014/2.jpg")
    assert test[1].picture.name.endswith("val2014/2.jpg")
    assert test[1].captions[1] == "This is all cyan"


@pytest.mark.parametrize("written", [str, float])
def test_the_splits_are_the_same_however_ids_are_written(tmp_path, written):
    path = write_coco(tmp_path) / "annotations/captions_val2014.json"
    content = json.loads(path.read_text())

    def with_ids(write):
        images = [one | {"id": write(5 + one["id"])} for one in content["images"]]
        said = [one | {"image_id": write(5 + one["image_id"])} for one in content["annotations"]]
        path.write_text(json.dumps({"images": images, "annotations": said}))
        return contents(tmp_path)

    assert with_ids(written) == with_ids(int)


def test_absent_data_says_what_to_fetch(tmp_path):
    with pytest.raises(VicoError, match="vico fetch coco"):
        read_captions("coco", str(tmp_path))


@pytest.mark.parametrize(
    ("write", "name", "content", "message"),
    [
        (write_flickr, "Flickr8k.token.txt", None, "neither Flickr8k's"),
        (write_flickr, "Flickr8k.token.txt", b"0.jpg#0\ta\nimage,caption", "Line 2 of"),
        (write_flickr, "Flickr8k.token.txt", b"0.jpg#0\ta dog\tchecked", "Line 1 of"),
        (write_flickr, "Flickr8k.token.txt", b"0.jpg#0\tcaf\xe9", "not UTF-8"),
        (write_flickr, "Flickr8k.token.txt", b"0.jpg#0\t.", "0.jpg has no caption"),
        (write_flickr, "images/1003.jpg", None, "has no 1003.jpg"),
        (write_flickr, "1003.jpg", b"", "1003.jpg could be"),
        (write_flickr, "Flickr_8k.devImages.txt", b"", "needs 2 validation images"),
        (write_flickr, "Flickr_8k.testImages.txt", b"0.jpg\n1.jpg", "for training and for test"),
        (write_coco, "annotations/captions_train2014.json", None, "no captions_train2014.json"),
        (write_coco, "annotations/captions_val2014.json", b'{"images": [', "not in COCO's format"),
        (write_coco, "annotations/captions_val2014.json", b"[]", "not in COCO's format"),
    ],
)
def test_mistakes_are_named(tmp_path, write, name, content, message):
    path = write(tmp_path) / name
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(VicoError, match=message):
        read_captions(str(tmp_path), None)


@pytest.mark.parametrize(
    ("name", "sizes"), [("flickr8k", [2500, 500, 1000]), ("coco", [50, 25, 25])]
)
def test_the_real_files(real_data, name, sizes):
    _, splits = read_captions(name, str(real_data))
    assert list(map(len, splits)) == sizes
    assert {len(image.captions) for split in splits for image in split} <= {5, 6}
    assert read_pixels([split[0].picture for split in splits], 16).std() > 10
