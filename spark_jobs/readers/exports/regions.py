"""Turning the shapes that a tool exports into mentions, and their properties into attributes."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from spark_jobs.readers.exports.identity import are_serial
from spark_jobs.readers.mentions import Role, as_ids, as_shares, flatten, mentions, terms
from spark_jobs.readers.namesakes import Sign
from spark_jobs.readers.splits import FileSplit
from vico.lexicon.words import normalize

UNNAMED = "class ids with no name"
SCORE_NAMES = ("score", "confidence")  # of the property that a detector fills in
Attributes = tuple[str, ...]

# About the drawing, not the thing.
_BOOKKEEPING = {"occluded", "truncated", "difficult", "keyframe", "outside", "generated"}
_BOOKKEEPING |= {"track id", "is crowd", "iscrowd", "username", "comment", "note", "notes"}
_YES = {"true", "yes"}
_NOTHING = {"", "false", "no", "none", "n/a", "undefined", "unspecified", "unknown"}
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")
_MOST_WORDS = 4  # Longer values are free text.
_ROWS_PER_TABLE = 200_000


class Regions:
    """Gathers images one by one, so that many small files make one table."""

    def __init__(self, split: FileSplit) -> None:
        self.split = split
        self._clear()

    def add(
        self,
        image: str,
        labels: Sequence[str],
        attributes: Mapping[int, Attributes] | None = None,
        confidences: Mapping[int, float] | None = None,
        *,
        is_certain: bool = False,
    ) -> None:
        """`attributes` and `confidences` go by position, and only some labels need have them.

        `is_certain` says that no other image can have this name, even if it ends in a number.
        """
        first = len(self.labels)
        if attributes:
            for at, described in attributes.items():
                self.attributes[first + at] = described
        if confidences:
            self.confidences |= {first + at: value for at, value in confidences.items()}
        self.images.append(image)
        self.is_certain.append(is_certain)
        self.sizes.append(len(labels))
        self.labels += labels

    @property
    def is_full(self) -> bool:
        return len(self.labels) > _ROWS_PER_TABLE

    def flush(self) -> Iterator[pa.Table]:
        if self.images:
            image = np.repeat(np.arange(len(self.sizes)), self.sizes)
            confidence = np.full(len(image), np.nan, np.float32)
            confidence[list(self.confidences)] = list(self.confidences.values())
            labels = terms(self.labels, normalize)
            yield from region_mentions(
                self.split, self.images, self.is_certain, image, labels, self.attributes, confidence
            )
        self._clear()

    def _clear(self) -> None:
        self.images: list[str] = []
        self.is_certain: list[bool] = []
        self.sizes: list[int] = []
        self.labels: list[str] = []
        self.attributes: dict[int, Attributes] = {}  # by position among the labels
        self.confidences: dict[int, float] = {}


def region_mentions(
    split: FileSplit,
    images: Sequence[str],
    is_certain: Sequence[bool],
    image: np.ndarray,
    labels: pa.DictionaryArray,
    attributes: dict[int, Attributes],
    confidence: np.ndarray,
) -> Iterator[pa.Table]:
    """Each of `images` is one description. `image` has a position among them for each label."""
    ids = as_ids(pa.array(images, pa.string()))
    region, description = split.new_regions(len(image)), split.new_regions(len(ids))
    sign = np.where(are_serial(ids) & ~np.array(is_certain, bool), Sign.SERIAL, 0)
    yield mentions(ids, np.arange(len(ids)), Role.IMAGE, sign, detail=description)
    scores = as_shares(confidence)
    yield mentions(ids, image, Role.OBJECT, region, labels, description[image], confidence=scores)
    at, words = flatten(pa.array(attributes.values(), pa.list_(pa.string()), size=len(attributes)))
    owner = np.fromiter(attributes, np.int64, len(attributes))[at]
    image, words = image[owner], terms(words, str)
    yield mentions(ids, image, Role.ATTRIBUTE, region[owner], words, description[image])


def score_in(value: object) -> float:
    """NaN unless it is a number, or the text of one."""
    try:
        return float(str(value))
    except ValueError:
        return math.nan


def attributes_of(properties: Iterable[tuple[str, object]]) -> Attributes:
    found: Attributes = ()
    for name, value in properties:
        if value is True or isinstance(value, str):
            found += attribute_of(name, "true" if value is True else value)
        elif isinstance(value, list):  # several choices
            found += attributes_of((name, item) for item in value if isinstance(item, str))
    return found


@lru_cache(maxsize=1 << 16)
def attribute_of(name: str | None, value: str | None) -> Attributes:
    """One or none. A chosen value is one, and so is the name of a ticked box. A number is not."""
    name, value = normalize(name or ""), normalize(value or "")
    is_label = value not in _NOTHING and value.count(" ") < _MOST_WORDS
    if name in _BOOKKEEPING or not is_label or _NUMBER.fullmatch(value):
        return ()
    return (name if value in _YES else value,)
