"""JSON files that are one value: COCO, LVIS, GQA scene graphs, or a list of ViCo's records."""

import codecs
from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from spark_jobs.readers import records
from spark_jobs.readers.mentions import Role, as_ids, mentions, terms
from spark_jobs.readers.splits import FileSplit, json_error
from vico.errors import VicoError
from vico.lexicon.words import normalize

_IMAGES_PER_TABLE = 5_000

T = TypeVar("T")
_Id = int | float | str


class _Category(msgspec.Struct):
    id: _Id
    name: str
    synset: str | None = None  # LVIS


class _Annotation(msgspec.Struct, gc=False):
    image_id: _Id
    category_id: _Id


class _CocoImage(msgspec.Struct, gc=False):
    id: _Id


class _Coco(msgspec.Struct):
    categories: list[_Category]
    annotations: list[_Annotation]
    images: list[_CocoImage] = []


class _GqaObject(msgspec.Struct, gc=False):
    name: str
    attributes: tuple[str, ...] = ()


class _GqaImage(msgspec.Struct, gc=False):
    objects: dict[str, _GqaObject]


def read(content: bytes, split: FileSplit) -> Iterator[pa.Table]:
    start = 3 if content.startswith(codecs.BOM_UTF8) else 0

    def decode(shape: type[T], layout: str) -> T:
        try:
            return msgspec.json.decode(memoryview(content)[start:], type=shape)
        except msgspec.ValidationError as error:
            raise VicoError(f"{split.name} is not {layout}: {error}.") from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise json_error(split, error, start, len(content) - start) from None

    if content[start : start + 4096].lstrip().startswith(b"["):
        layout = "a list of ViCo's records (Visual Genome's folder goes after --visual-genome)"
        yield from records.from_records(split, decode(list[records.Record], layout))
    elif decode(dict[str, msgspec.Raw], "a JSON object").keys() & {"annotations", "categories"}:
        yield from _coco(split, decode(_Coco, "a COCO or LVIS instances file"))
    else:
        layout = "ViCo's JSON Lines, COCO, LVIS or GQA scene graphs"
        graphs = iter(decode(dict[str, _GqaImage], layout).items())
        while batch := list(islice(graphs, _IMAGES_PER_TABLE)):
            yield from records.from_records(split, [_gqa_record(*item) for item in batch])


def _gqa_record(image_id: str, graph: _GqaImage) -> records.Record:
    regions = [records.Region(o.name, None, o.attributes) for o in graph.objects.values()]
    return records.Record(image_id, regions)


def _coco(split: FileSplit, coco: _Coco) -> Iterator[pa.Table]:
    listed = as_ids(image.id for image in coco.images)
    yield mentions(listed, np.arange(len(listed)), Role.IMAGE)
    known = as_ids(category.id for category in coco.categories).to_pylist()
    words = (records.word_with_sense(entry.name, entry.synset) for entry in coco.categories)
    term_of = dict(zip(known, words, strict=True))
    ids = as_ids(annotation.image_id for annotation in coco.annotations)
    classes = as_ids(annotation.category_id for annotation in coco.annotations)
    is_named = np.array([name in term_of for name in classes.to_pylist()], bool)
    labels = terms(classes, lambda name: term_of.get(name, normalize(name)))
    key = split.new_regions(len(ids))
    for role, chosen in ((Role.OBJECT, is_named), (Role.UNNAMED, ~is_named)):
        yield mentions(ids, np.flatnonzero(chosen), role, key[chosen], labels.filter(chosen))
