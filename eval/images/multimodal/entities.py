"""Flickr30k Entities: the phrases of an image's captions, and the boxes that they refer to."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import fromstring

from vico.errors import VicoError
from vico_eval.images.multimodal.captions import FEWEST_IMAGES, CaptionedImage
from vico_eval.images.multimodal.files import Files
from vico_eval.images.multimodal.sentences import Sentence, words_of

log = logging.getLogger("vico")

TITLE = "Flickr30k Entities"
_MARKED = re.compile(r"\[/EN#(\d+)/(\w+)\S*\s+([^\[\]]*)\]")

Corners = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the image


class BoxedPhrase(NamedTuple):
    words: Sentence
    kind: str  # such as people or clothing
    corners: Corners  # around all its boxes: "two dogs" has two


def read_entities(
    files: Files, images: Sequence[CaptionedImage], split: str
) -> dict[int | str, list[BoxedPhrase]]:
    """By id, for the images that have any. Flickr8k's names add a suffix to Flickr30k's."""
    names = {image.id: re.split(r"[_.]", str(image.id))[0] for image in images}
    present = {id: name for id, name in names.items() if f"{name}.xml" in files.copies}
    found = {id: phrases for id, name in present.items() if (phrases := _phrases(files, name))}
    if len(found) < FEWEST_IMAGES:
        raise VicoError(
            f"{files.uri} has boxes for {len(found)} of the {split} images of --captions. "
            f"It needs {TITLE}' Annotations/ID.xml and Sentences/ID.txt for them."
        )
    if lacking := [id for id in names if id not in found]:
        log.info("Images with no boxes, for %s: %s, such as %s.", split, len(lacking), lacking[0])
    return found


def _phrases(files: Files, name: str) -> list[BoxedPhrase]:
    with files.in_format(f"{name}.xml", TITLE):
        boxes = _boxes_by_chain(files.read(f"{name}.xml"))
    if not (text := files.text(f"Sentences/{name}.txt")).strip():
        raise VicoError(f"{name}.txt in {files.uri} is empty. It should hold the image's captions.")
    if len(marked := _MARKED.findall(text)) != text.count("[/EN#"):
        raise VicoError(f"A phrase in {name}.txt in {files.uri} is not [/EN#CHAIN/TYPE words].")
    return [
        BoxedPhrase(words, kind, boxes[chain])
        for chain, kind, phrase in marked
        if chain in boxes and (words := words_of(phrase))
    ]


def _boxes_by_chain(xml: bytes) -> dict[str, Corners]:
    """A chain is the phrases that mean one thing."""
    root, boxes = fromstring(xml), defaultdict(list)
    width, height = (float(root.findtext(f"size/{side}", "0")) for side in ("width", "height"))
    if not (width > 0 and height > 0):
        raise ValueError("it does not state the image's size")
    for thing in root.iterfind("object"):
        for box in thing.iterfind("bndbox"):
            sides = (float(box.findtext(side, "nan")) for side in ("xmin", "ymin", "xmax", "ymax"))
            left, top, right, bottom = sides
            if not (left <= right <= 2 * width and top <= bottom <= 2 * height):
                raise ValueError("a box lacks a side, is inside out or is far outside its image")
            # Pixels count from 1, and both ends are inside.
            corners = (left - 1) / width, (top - 1) / height, right / width, bottom / height
            for chain in thing.iterfind("name"):
                boxes[(chain.text or "").strip()].append(corners)
    return {chain: _around(its) for chain, its in boxes.items()}


def _around(boxes: Sequence[Corners]) -> Corners:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
