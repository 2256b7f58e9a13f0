"""YOLO: a text file for each image, with a line of numbers for each object, its class first."""

import codecs
import math
from collections.abc import Mapping

from spark_jobs.listing.choosing import UNKNOWN_LAYOUT
from spark_jobs.listing.documents import Document, YoloClasses
from spark_jobs.readers.exports.regions import UNNAMED, Regions
from spark_jobs.readers.splits import Diagnostics
from vico.errors import VicoError

_BOX_FIELDS = 5


def read(
    document: Document,
    content: bytes,
    given_names: Mapping[str, str] | None,
    regions: Regions,
    diagnostics: Diagnostics,
) -> None:
    classes = document.classes or YoloClasses({})
    names = given_names or classes.names
    labels: list[str] = []
    confidences = {}
    lines = content.removeprefix(codecs.BOM_UTF8).decode("latin-1").splitlines()
    for number, line in enumerate(lines, 1):
        if not (fields := line.split()):
            continue
        try:
            class_id = fields[0] if fields[0] in names else _whole_number(fields[0])
            if len(fields) != _BOX_FIELDS:
                confidences[len(labels)] = _confidence(fields, classes)
        except ValueError:
            if not labels and not fields[0][0].isdigit() and "\0" not in line:  # such as a README
                return diagnostics.drop(UNKNOWN_LAYOUT, document.name)
            raise VicoError(
                f"{document.path}, line {number:,}: expected a class number and at least four "
                f"more numbers, found {line[:60]!r}."
            ) from None
        if class_id in names:
            labels.append(names[class_id])
        else:
            diagnostics.drop(UNNAMED, class_id)
            confidences.pop(len(labels), None)
    return regions.add(document.scoped(document.stem), labels, None, confidences)


def _whole_number(text: str) -> str:
    """NumPy writes a class as 1.000000e+00."""
    if not (value := float(text)).is_integer():
        raise ValueError(text)
    return str(int(value))


def _confidence(fields: list[str], classes: YoloClasses) -> float:
    """A detector puts it after the box, the polygon or the keypoints. NaN if there is none."""
    extra = len(fields) - _BOX_FIELDS
    if extra < 0:
        raise ValueError(fields)
    if extra == 2 and not classes.keypoint_values and fields[-1].isdigit() and int(fields[-1]):
        fields, extra = fields[:-1], 1  # A tracker adds its track's id, from 1, after the score.
    has_one = extra == classes.keypoint_values + 1 if classes.keypoint_values else extra % 2 == 1
    if not has_one or fields[-1].isdigit():  # A whole number is a track's id, or a visibility.
        return math.nan
    value = float(fields[-1].replace(",", "."))
    return value if value or extra == 1 else math.nan
