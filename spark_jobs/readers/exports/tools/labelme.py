"""labelme: a JSON file for each image, which may end with the image itself."""

import re
from typing import Any

import msgspec

from spark_jobs.listing.documents import Document
from spark_jobs.readers.exports.regions import Regions, attributes_of
from spark_jobs.readers.exports.syntax import JsonFile

_NOT_LABELS = ("__ignore__", "_background_")
_USUAL_START = re.compile(rb'\{\s*"version":\s*"[^"]*",\s*"flags":\s*\{[^{}]*\},\s*"shapes":')
_IMAGE_DATA = re.compile(rb'"imageData"\s*:\s*"')


class _Shape(msgspec.Struct, gc=False):
    label: str
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None
    attributes: dict[str, Any] | None = None  # this and the score are X-AnyLabeling's
    score: float | None = None


class _LabelFile(msgspec.Struct, gc=False):
    shapes: list[_Shape]
    flags: dict[str, Any] | None = None


def is_usual(head: bytes) -> bool:
    """Whether the file plainly starts as labelme starts it."""
    return bool(_USUAL_START.match(head))


def before_image(head: bytes) -> bytes | None:
    """The file without its image, if that starts in `head`, after the shapes and the flags."""
    found = _IMAGE_DATA.search(head)
    kept = head[: found.end()] if found else b""
    return kept + b'"}' if b'"shapes"' in kept and b'"flags"' in kept else None


def read(document: Document, file: JsonFile, regions: Regions) -> None:
    image = file.decode(_LabelFile, "a labelme file")
    labels: list[str] = []
    attributes, confidences, groups = {}, {}, set()
    for shape in image.shapes:
        if shape.group_id is not None:  # Shapes of one label and group are parts of one object.
            if (shape.label, shape.group_id) in groups:
                continue
            groups.add((shape.label, shape.group_id))
        if shape.label in _NOT_LABELS:
            continue
        if shape.flags or shape.attributes:
            properties = (shape.flags or {}) | (shape.attributes or {})
            attributes[len(labels)] = attributes_of(properties.items())
        if shape.score is not None:
            confidences[len(labels)] = shape.score
        labels.append(shape.label)
    if image.flags:
        labels += [key for key, on in image.flags.items() if on is True and key not in _NOT_LABELS]
    regions.add(document.scoped(document.stem), labels, attributes, confidences)
