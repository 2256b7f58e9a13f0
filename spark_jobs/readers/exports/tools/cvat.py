"""CVAT's XML: for images, shapes within each image; for video, tracks of a shape in each frame."""

from collections import defaultdict
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from spark_jobs.listing.documents import Document
from spark_jobs.readers.exports.identity import image_name, scoped_keys
from spark_jobs.readers.exports.regions import (
    SCORE_NAMES,
    Attributes,
    Regions,
    attribute_of,
    score_in,
)


def read(document: Document, elements: Iterable[Element], regions: Regions) -> bool:
    """Returns whether the file is CVAT's: other programs use the same root."""
    first, is_cvat = len(regions.images), False
    ids: list[str] = []
    frames: defaultdict[str, list[Element]] = defaultdict(list)
    for element in elements:
        is_cvat = is_cvat or element.tag in ("meta", "image", "track")
        if element.tag == "image":
            ids.append(element.get("task_id", "") + ":" + element.get("id", str(len(ids))))
            _add(image_name(element.get("name") or ids[-1]), element, regions)
        elif element.tag == "track":
            video = f"{document.scope}{document.stem}{element.get('task_id', '')}"
            for shape in element:
                if frame := shape.get("frame"):
                    shape.set("label", element.get("label", ""))
                    frames[f"{video}/frame {frame}"].append(shape)
    regions.images[first:] = scoped_keys(document, regions.images[first:], ids)
    for frame, shapes in frames.items():
        _add(frame, shapes, regions)
    return is_cvat


def _add(image: str, shapes: Iterable[Element], regions: Regions) -> None:
    labels: list[str] = []
    attributes, confidences = {}, {}
    for shape in shapes:
        if shape.get("outside") != "1":  # where a track has left the frame
            if len(shape):
                found: Attributes = ()
                for child in shape.findall("attribute"):  # A skeleton also has its points.
                    found += attribute_of(child.get("name"), child.text)
                    if child.get("name") in SCORE_NAMES:
                        confidences[len(labels)] = score_in(child.text)
                attributes[len(labels)] = found
            labels.append(shape.get("label", ""))
    regions.add(image, labels, attributes, confidences)
