"""COCO's instances, panoptic segments, captions and results, and LVIS."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from spark_jobs.listing.documents import Document
from spark_jobs.readers import captions, records
from spark_jobs.readers.exports.identity import image_name, scoped_keys
from spark_jobs.readers.exports.regions import (
    SCORE_NAMES,
    UNNAMED,
    attributes_of,
    region_mentions,
    score_in,
)
from spark_jobs.readers.mentions import as_ids, terms
from spark_jobs.readers.namesakes import Sign, signs
from spark_jobs.readers.splits import FileSplit, Lookups
from vico.errors import VicoError

LAYOUT = "a COCO or LVIS file"
# What COCO and CVAT put beside `instances_train.json`, about the same images.
_FURTHER_LAYER = re.compile(
    r"(stuff|panoptic|labels|person_keypoints)_(default|train|val|test)", re.IGNORECASE
)
Id = int | float | str


class Category(msgspec.Struct):
    id: Id
    name: str
    synset: str | None = None  # LVIS


class Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str | None = None
    coco_url: str | None = None
    width: Any = None
    height: Any = None


class Segment(msgspec.Struct, gc=False):
    category_id: Id | None = None
    score: float | None = None
    confidence: float | str | None = None
    attribute_ids: list[Id] | None = None  # Fashionpedia's
    attributes: dict[str, Any] | list[Any] | None = None  # CVAT's, or a plain list


class Annotation(Segment, kw_only=True, gc=False):
    image_id: Id
    caption: str | None = None
    segments_info: list[Segment] | None = None


class ImageList(msgspec.Struct):
    images: list[Image] = []


class Coco(ImageList, kw_only=True):
    annotations: list[Annotation]
    categories: list[Category] = []
    attributes: Any = None  # Fashionpedia's are like categories


def keys_of(images: list[Image], document: Document) -> dict[str, str]:
    return _keys(_by_id(images), document)


def _by_id(images: list[Image]) -> dict[str, Image]:
    return dict(zip(as_ids(one.id for one in images).to_pylist(), images, strict=True))


def _keys(by_id: dict[str, Image], document: Document) -> dict[str, str]:
    """By id. COCO's own images keep their ids, which LVIS and many tables share."""
    others = {id_: one for id_, one in by_id.items() if not _is_cocos_own(one)}
    names = [image_name(one.file_name or id_) for id_, one in others.items()]
    keys = scoped_keys(document, names, list(others))
    return {id_: id_ for id_ in by_id} | dict(zip(others, keys, strict=True))


def read(coco: Coco, document: Document, split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    name = document.path
    by_id = _by_id(coco.images)
    key_of = _keys(by_id, document)
    others = {key_of[id_]: one for id_, one in by_id.items() if not _is_cocos_own(one)}
    yield from _signs(others, name)
    codes, ids = _coded([annotation.image_id for annotation in coco.annotations])
    unlisted = [id_ for id_ in dict.fromkeys(ids) if id_ not in key_of]
    key_of |= zip(unlisted, scoped_keys(document, unlisted, unlisted), strict=True)
    position = {id_: at for at, id_ in enumerate(key_of)}
    image = np.array([position[id_] for id_ in ids], np.int64)[codes]
    images = list(key_of.values())

    segments: list[Any] = coco.annotations
    if any(one.caption is not None or one.segments_info is not None for one in segments):
        if any(texts := [one.caption for one in segments]):
            has_one = np.array([text is not None for text in texts])
            listed = pa.array(texts, pa.string()).filter(has_one)
            yield from captions.mentions_in(split, as_ids(images), image[has_one], listed)
        parts = list(map(_segments, segments))
        segments = [segment for part in parts for segment in part]
        image = np.repeat(image, list(map(len, parts)))

    codes, classes = _coded([segment.category_id for segment in segments])
    term_of = _terms_of_classes(coco, lookups)
    if "None" in classes:
        raise VicoError(f"{name} is not {LAYOUT}: an annotation has no category_id or caption.")
    if classes and not term_of:
        raise VicoError(
            f"{name} has class ids but no categories, as COCO's results files do. Give an id,name "
            "table of them with --class-names."
        )
    is_named = np.array([class_id in term_of for class_id in classes], bool)[codes]
    if not is_named.all():
        for code, times in Counter(codes[~is_named].tolist()).items():
            split.diagnostics.drop(UNNAMED, classes[code], times)
        segments = [segments[at] for at in np.flatnonzero(is_named)]
    labels = terms(classes, lambda class_id: term_of.get(class_id, "")).take(codes[is_named])
    listed = coco.attributes if isinstance(coco.attributes, list) else []
    name_of = {str(one.get("id")): one.get("name") for one in listed if isinstance(one, dict)}
    attributes = {
        at: attributes_of(_properties(one, name_of))
        for at, one in enumerate(segments)
        if one.attributes or one.attribute_ids
    }
    confidence = np.array([_score(one) for one in segments], np.float32)
    is_layer = bool(_FURTHER_LAYER.match(document.name))
    is_certain = [is_layer or key not in others for key in images]
    yield from region_mentions(
        split, images, is_certain, image[is_named], labels, attributes, confidence
    )


def _signs(images: dict[str, Image], path: str) -> Iterator[pa.Table]:
    """Another file may have a different image under the same key."""
    nameless = {key: path for key, one in images.items() if not one.file_name}
    areas = {  # which a turned picture keeps
        key: str(area)
        for key, one in images.items()
        if (area := score_in(one.width) * score_in(one.height)) > 0
    }
    for sign, values in ((Sign.FILE, nameless), (Sign.SIZE, areas)):
        if values:
            yield signs(as_ids(values), np.arange(len(values)), sign, pa.array(values.values()))


def _is_cocos_own(image: Image) -> bool:
    return bool(
        image.coco_url and ("cocodataset.org" in image.coco_url or "mscoco" in image.coco_url)
    )


def _coded(ids: list[Any]) -> tuple[np.ndarray, list[str]]:
    """Positions in a list of the ids, spelled as everywhere else."""
    position = {id_: at for at, id_ in enumerate(dict.fromkeys(ids))}
    codes = np.fromiter(map(position.__getitem__, ids), np.int64, len(ids))
    return codes, as_ids(position).to_pylist()


def _segments(annotation: Annotation) -> list[Segment]:
    if annotation.segments_info is not None:
        return annotation.segments_info
    # CVAT gives a caption the category 0.
    return [] if annotation.caption is not None and not annotation.category_id else [annotation]


def _terms_of_classes(coco: Coco, lookups: Lookups) -> dict[str, str]:
    categories = coco.categories or [
        Category(*item) for item in (lookups.class_names or {}).items()
    ]
    words = (records.word_with_sense(one.name, one.synset) for one in categories)
    return dict(zip(as_ids(one.id for one in categories).to_pylist(), words, strict=True))


def _properties(segment: Segment, name_of: dict[str, Any]) -> Iterable[tuple[str, object]]:
    if isinstance(segment.attributes, dict):
        return segment.attributes.items()
    named = (name_of.get(str(id_)) for id_ in segment.attribute_ids or ())
    return (
        (str(one.get("name", "")), one.get("value")) if isinstance(one, dict) else ("", one)
        for one in (*(segment.attributes or ()), *named)
    )


def _score(segment: Segment) -> float:
    if segment.score is not None:
        return segment.score
    if segment.confidence is not None:
        return score_in(segment.confidence)
    if isinstance(segment.attributes, dict):
        for name in SCORE_NAMES:
            if name in segment.attributes:
                return score_in(segment.attributes[name])
    return math.nan
