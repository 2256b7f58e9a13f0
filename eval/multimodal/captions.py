"""Captioned images in Flickr8k's layout or in COCO's."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from eval.multimodal.files import Files
from eval.multimodal.sentences import words_of
from eval.reading import absent
from eval.task import Skipped
from eval.vision.pictures import Picture
from vico import downloads, storage
from vico.datasets import DATASETS
from vico.errors import VicoError

log = logging.getLogger("vico")

TITLES = {"flickr8k": "Flickr8k", "coco": "COCO"}
FLICKR_CAPTIONS = "Flickr8k.token.txt"
FLICKR_LISTS = [f"Flickr_8k.{split}Images.txt" for split in ("train", "dev", "test")]
COCO_HELD_OUT = 1000  # images for the test, and as many for validation
FEWEST_IMAGES = 2


class Captioned(NamedTuple):
    id: int | str
    picture: Picture
    captions: list[str]


class Splits(NamedTuple):
    training: Sequence[Captioned]
    validation: Sequence[Captioned]
    test: Sequence[Captioned]


def read_captions(source: str, data_dir: str | None) -> tuple[str, Splits] | Skipped:
    """The set's title and its images. `source` is a data set's name, a folder or a zip archive."""
    uri = source
    if source in TITLES:
        uri = storage.join(data_dir or downloads.cache_folder(), DATASETS[source].folder)
        if all(name.startswith(".") for name in storage.list_names(uri)):
            return absent(TITLES[source], source)
    files = Files(uri)
    editions = [
        m[1] for name in files.copies if (m := re.fullmatch(r"captions_val(.*)\.json", name))
    ]
    if FLICKR_CAPTIONS in files.copies:
        splits = _read_flickr(files)
    elif editions:
        splits = _read_coco(files, max(editions))
    else:
        raise VicoError(
            f"{uri} has neither Flickr8k's {FLICKR_CAPTIONS} nor COCO's captions_val*.json."
        )
    _check(splits, uri)
    return TITLES.get(source, "captions"), splits


def _read_flickr(files: Files) -> Splits:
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
    # The official file has such an image, so it is no mistake.
    if unlisted := sorted(set(captions).difference(*lists)):
        log.info("Captioned images in no split: %s, such as %s.", f"{len(unlisted):,}", unlisted[0])
    return Splits(
        *([Captioned(name, files.find(name), captions[name]) for name in names] for names in lists)
    )


def _read_coco(files: Files, edition: str) -> Splits:
    """COCO's test captions are not public, so its validation images are dealt into two splits."""
    held_out = _coco_images(files, f"val{edition}", 2 * COCO_HELD_OUT)
    return Splits(_coco_images(files, f"train{edition}"), held_out[1::2], held_out[::2])


def _coco_images(files: Files, split: str, most: int | None = None) -> list[Captioned]:
    name = f"captions_{split}.json"
    try:
        content = json.loads(files.text(name))
        captions = defaultdict(list)
        for annotation in content["annotations"]:
            captions[annotation["image_id"]].append(annotation["caption"].strip())
        images = sorted((image["id"], image["file_name"].strip()) for image in content["images"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise VicoError(f"{name} in {files.uri} is not in COCO's format: {error!r}") from error
    if strays := captions.keys() - dict(images).keys():
        raise VicoError(f"{name} has a caption for the image {strays.pop()!r}, which it lacks.")
    return [Captioned(id, files.find(path, split), captions[id]) for id, path in images[:most]]


def _check(splits: Splits, uri: str) -> None:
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
