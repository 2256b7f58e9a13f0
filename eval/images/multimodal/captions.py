"""Captioned images in Flickr8k's layout or in COCO's."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vico.errors import VicoError
from vico.io.storage import Uri
from vico_eval.images.multimodal.files import Files, fetched_files
from vico_eval.images.multimodal.sentences import words_of
from vico_eval.images.vision.pictures import Picture, Unreadable

log = logging.getLogger("vico")

TITLES = {"flickr8k": "Flickr8k", "coco": "COCO"}
FLICKR_CAPTIONS = "Flickr8k.token.txt"
FLICKR_LISTS = [f"Flickr_8k.{split}Images.txt" for split in ("train", "dev", "test")]
COCO_HELD_OUT = 1000  # images for the test, and as many for validation
FEWEST_IMAGES = 2


class CaptionedImage(NamedTuple):
    id: int | str
    picture: Picture
    captions: list[str]


class CaptionSplits(NamedTuple):
    training: Sequence[CaptionedImage]
    validation: Sequence[CaptionedImage]
    test: Sequence[CaptionedImage]

    def without(self, unreadable: Unreadable) -> "CaptionSplits":
        return CaptionSplits(
            *([one for one in its if one.picture not in unreadable] for its in self)
        )


def read_captions(source: str, data_dir: Uri | None) -> tuple[str, CaptionSplits]:
    """The set's title and its images. `source` is a data set's name, a folder or a zip archive."""
    files = fetched_files(TITLES[source], source, data_dir) if source in TITLES else Files(source)
    if FLICKR_CAPTIONS in files.copies:
        splits = _read_flickr(files)
    elif edition := coco_edition(files):
        splits = read_coco(files, edition)
    else:
        raise VicoError(
            f"{files.uri} has neither Flickr8k's {FLICKR_CAPTIONS} nor COCO's captions_val*.json."
        )
    return TITLES.get(source, "captions"), splits


def coco_edition(files: Files) -> str | None:
    """How the latest year's annotation files end, such as "2014.json"."""
    found = (re.fullmatch(r"captions_val(.*\.json)", name) for name in files.copies)
    return max((one[1] for one in found if one), default=None)


def _read_flickr(files: Files) -> CaptionSplits:
    captions = defaultdict(list)
    for number, line in enumerate(files.text(FLICKR_CAPTIONS).splitlines(), 1):
        if found := re.fullmatch(r"([^\t]+?)#\d+(?:\s+([^\t]*))?", line.strip()):
            captions[found[1]].append(found[2] or "")
        elif line.strip():
            raise VicoError(
                f"Line {number} of {FLICKR_CAPTIONS} in {files.uri} is not IMAGE#N, a tab "
                f"and a caption: {line[:60]!r}"
            )
    lists = [
        [name.strip() for name in files.text(its).splitlines() if name.strip()]
        for its in FLICKR_LISTS
    ]
    # The official files caption an image that is in no split, so this is not an error.
    if unlisted := sorted(set(captions).difference(*lists)):
        log.info("Captioned images in no split: %s, such as %s.", f"{len(unlisted):,}", unlisted[0])
    splits = (
        [CaptionedImage(name, files.picture(name), captions[name]) for name in its] for its in lists
    )
    return _checked(CaptionSplits(*splits), files.uri)


def read_coco(files: Files, edition: str) -> CaptionSplits:
    """COCO's test captions are not public, so its validation images are dealt into two splits."""
    held_out = _coco_images(files, f"val{edition}", 2 * COCO_HELD_OUT)
    training = _coco_images(files, f"train{edition}")
    return _checked(CaptionSplits(training, held_out[1::2], held_out[::2]), files.uri)


def _coco_images(files: Files, ending: str, most: int | None = None) -> list[CaptionedImage]:
    name, split = f"captions_{ending}", ending.removesuffix(".json")
    with files.in_format(name, "COCO"):
        content = json.loads(files.text(name))
        captions = defaultdict(list)
        for annotation in content["annotations"]:
            image, caption = coco_id(annotation["image_id"]), annotation["caption"]
            if not isinstance(caption, str):
                raise ValueError(f"a caption of the image {image} is not text")
            captions[image].append(caption.strip())
        images = sorted((coco_id(one["id"]), one["file_name"].strip()) for one in content["images"])
    if strays := captions.keys() - dict(images).keys():
        raise VicoError(f"{name} has a caption for the image {strays.pop()!r}, which it lacks.")
    return [
        CaptionedImage(id, files.picture(path, split), captions[id]) for id, path in images[:most]
    ]


def coco_id(written: int | float | str) -> int | str:
    """12, 12.0 and "12" are one id. As text, it would sort into another split."""
    text = str(written).strip().removesuffix(".0")
    return int(text) if text.isdecimal() else text


def _checked(splits: CaptionSplits, uri: str) -> CaptionSplits:
    split_of: dict[str, str] = {}
    for split, images in splits._asdict().items():
        if len(images) < FEWEST_IMAGES:
            raise VicoError(f"{uri} needs {FEWEST_IMAGES} {split} images, and has {len(images)}.")
        for _, picture, captions in images:
            if not any(map(words_of, captions)):
                raise VicoError(f"The image {picture.name} has no caption.")
            if earlier := split_of.get(picture.name):
                raise VicoError(f"{picture.name} is listed twice: for {earlier} and for {split}.")
            split_of[picture.name] = split
    return splits
