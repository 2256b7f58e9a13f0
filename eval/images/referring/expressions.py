"""Referring expressions and their images' boxes, in the layout of RefCOCO+."""

import io
import json
import math
import pickle
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple, NoReturn

from vico.errors import VicoError
from vico_eval.images.multimodal.coco import apart_from, hold_out
from vico_eval.images.multimodal.entities import BoxedPhrase, Corners
from vico_eval.images.multimodal.files import Files
from vico_eval.images.multimodal.sentences import Sentence, words_of

EXPRESSIONS, BOXES = "refs(unc).p", "instances.json"
FORMAT = "RefCOCO+"


class Box(NamedTuple):
    corners: Corners
    category: int


class Scene(NamedTuple):
    file_name: str
    size: tuple[float, float]  # width and height
    boxes: list[Box]


class Expression(NamedTuple):
    image: Any  # its id
    box: int  # among its image's
    words: Sentence


class Referrals(NamedTuple):
    scenes: dict[int, Scene]
    training: list[Expression]
    validation: list[Expression]
    tests: dict[str, list[Expression]]


def read_expressions(files: Files) -> Referrals:
    """Every split but train is one to report, so some training images serve for validation."""
    scenes, places = _read_boxes(files)
    splits: dict[str, list[Expression]] = defaultdict(list)
    with files.in_format(EXPRESSIONS, FORMAT):
        for record in unpickled(files.read(EXPRESSIONS)):
            if record["ann_id"] not in places:
                raise ValueError(f"{BOXES} lacks its annotation {record['ann_id']!r}")
            for sentence in record["sentences"]:
                # A few of people's expressions are punctuation alone. They are still scored.
                words = words_of(sentence["sent"]) or ("?",)
                splits[record["split"].strip()].append(Expression(*places[record["ann_id"]], words))
    training = splits.pop("train", [])
    if not splits:
        raise VicoError(f"{EXPRESSIONS} in {files.uri} has no split but train.")
    return Referrals(
        scenes,
        *hold_out(apart_from(chain(*splits.values()), training, files.uri)),
        {name: splits[name] for name in sorted(splits, key=lambda name: (name != "val", name))},
    )


def among_boxes(
    by_image: Mapping[Any, list[BoxedPhrase]],
) -> tuple[dict[Any, list[Box]], list[Expression]]:
    """Flickr30k Entities' phrases as expressions, in the images that leave a choice of boxes.

    All boxes get one category: a box's own would give away what its phrase says."""
    boxes, expressions = {}, []
    for image, phrases in by_image.items():
        if len(corners := sorted({phrase.corners for phrase in phrases})) > 1:
            boxes[image] = [Box(one, 0) for one in corners]
            expressions += [
                Expression(image, corners.index(one.corners), one.words) for one in phrases
            ]
    return boxes, expressions


class _PlainUnpickler(pickle.Unpickler):
    """A pickle can call only what it first finds by name."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(
            f"it asks for {f'{module}.{name}'!r}. That could run code, so only plain data is read"
        )


def unpickled(content: bytes) -> Any:
    try:
        # Python 2 wrote the official file, with text as bytes.
        return _PlainUnpickler(io.BytesIO(content), encoding="utf-8", errors="replace").load()
    except (pickle.UnpicklingError, EOFError, OverflowError, MemoryError) as error:
        raise ValueError(str(error) or "it is damaged") from error


def _read_boxes(files: Files) -> tuple[dict[int, Scene], dict[int, tuple[int, int]]]:
    """The images by id, and each annotation's image and place among its boxes."""
    with files.in_format(BOXES, "COCO"):
        content = json.loads(files.text(BOXES))
        scenes = {
            int(one["id"]): Scene(
                one["file_name"].strip(), (float(one["width"]), float(one["height"])), []
            )
            for one in content["images"]
        }
        places = {}
        for record in content["annotations"]:
            if (image := int(record["image_id"])) not in scenes:
                raise ValueError(f"the image of the annotation {record['id']} is not listed")
            if int(record["id"]) in places:
                raise ValueError(f"two annotations have the id {record['id']}")
            _, (width, height), boxes = scenes[image]
            x, y, across, down = map(float, record["bbox"])
            if min(width, height) <= 0 or min(across, down) < 0:
                raise ValueError(f"the annotation {record['id']} or its image has no size")
            corners = x / width, y / height, (x + across) / width, (y + down) / height
            if not all(map(math.isfinite, corners)):
                raise ValueError(f"the box of the annotation {record['id']} is not finite")
            places[int(record["id"])] = image, len(boxes)
            boxes.append(Box(corners, int(record["category_id"])))
    return scenes, places
