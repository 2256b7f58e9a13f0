"""Tells which tool wrote each JSON, XML or YOLO file of a split, and hands it to its reader."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import msgspec
import pyarrow as pa

from spark_jobs.listing.choosing import UNKNOWN_LAYOUT
from spark_jobs.listing.documents import Document
from spark_jobs.readers import records
from spark_jobs.readers.exports.joining import as_exports_know_them
from spark_jobs.readers.exports.opening import HEAD_BYTES, Opener
from spark_jobs.readers.exports.regions import Regions
from spark_jobs.readers.exports.syntax import JsonFile, fields_of, parse_xml
from spark_jobs.readers.exports.tools import coco, cvat, gqa, label_studio, labelme, voc, yolo
from spark_jobs.readers.splits import FileSplit, Lookups
from vico.errors import VicoError
from vico.io import storage

_IMAGES_PER_TABLE = 5_000
_RECORD_LINES = re.compile(
    rb'(\xef\xbb\xbf)?\s*\{(?=.*"regions"\s*:)(?=.*"(image_id|names)")', re.DOTALL
)
_XML_NAME = re.compile(r"\.xml(\.gz|\.bz2|\.zst)?$", re.IGNORECASE)
_LAYOUTS = (
    "COCO, LVIS, Pascal VOC, CVAT, Label Studio, labelme, GQA or ViCo's records. Visual Genome's "
    "folder goes after --visual-genome"
)


def read(documents: Sequence[Document], split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    regions, opener = Regions(split), Opener(documents)

    def flush() -> Iterator[pa.Table]:
        return as_exports_know_them(regions.flush(), lookups.image_keys, split.name, by_id=False)

    for document, head in opener.heads():
        if document.classes:
            content = opener.whole(document, head)
            yolo.read(document, content, lookups.class_names, regions, split.diagnostics)
        elif _XML_NAME.search(document.path[-8:]):
            _read_xml(document, head, opener, split, regions)
        elif head.find(b'"regions"', 0, 4096) > 0 and _RECORD_LINES.match(head, 0, 4096):
            yield from _read_records(document, None, split, lookups)
        else:
            cut = labelme.before_image(head) if len(head) == HEAD_BYTES else None
            file = JsonFile(document.path, cut or opener.whole(document, head))
            if labelme.is_usual(head):  # This saves parsing it twice.
                labelme.read(document, file, regions)
            else:
                yield from _read_json(document, file, split, lookups, regions)
        if regions.is_full:
            yield from flush()
    yield from flush()


def _read_xml(
    document: Document, head: bytes, opener: Opener, split: FileSplit, regions: Regions
) -> None:
    rest = opener.rest(document) if len(head) == HEAD_BYTES else None
    root, elements = parse_xml(document.path, head, rest)
    if root == "annotation":
        voc.read(document, elements, regions)
    elif root != "annotations" or not cvat.read(document, elements, regions):
        _pass_over(document, split)


def _read_json(
    document: Document, file: JsonFile, split: FileSplit, lookups: Lookups, regions: Regions
) -> Iterator[pa.Table]:
    fields = file.outline()
    if "shapes" in fields and not file.is_list:
        labelme.read(document, file, regions)
    elif "data" in fields and fields.keys() & {"annotations", "completions", "predictions"}:
        tasks = file.items(label_studio.LabelingTask, label_studio.LAYOUT)
        label_studio.read_tasks(tasks, file.name, split, regions)
    elif fields.keys() >= {"result", "task"}:
        stored = file.items(label_studio.StoredSubmission, label_studio.LAYOUT)
        label_studio.read_tasks([one.as_task() for one in stored], file.name, split, regions)
    elif fields.keys() >= label_studio.FLAT_FIELDS:
        flat = file.items(dict, label_studio.LAYOUT)
        label_studio.read_flat(flat, file.name, split, lookups, regions)
    elif "annotations" in fields and not file.is_list:
        yield from coco.read(file.decode(coco.Coco, coco.LAYOUT), document, split, lookups)
    elif "image_id" in fields and fields.keys() & {"category_id", "caption"}:
        results = coco.Coco(annotations=file.items(coco.Annotation, coco.LAYOUT))
        tables = coco.read(
            results, msgspec.structs.replace(document, scope="", video=""), split, lookups
        )
        yield from as_exports_know_them(tables, lookups.image_keys, file.name)
    elif "regions" in fields and "image_id" in fields:
        listed = file.items(records.Record, "a list of ViCo's records")
        yield from _read_records(document, iter(listed), split, lookups)
    elif fields and not file.is_list and "objects" in fields_of(next(iter(fields.values()))):
        yield from _read_records(document, gqa.as_records(file), split, lookups)
    else:
        _pass_over(document, split)


def _read_records(
    document: Document, decoded: Iterator[records.Record] | None, split: FileSplit, lookups: Lookups
) -> Iterator[pa.Table]:
    """Those already decoded, or else the document as JSON Lines."""
    split.file, split.member = replace(split.file, uri=document.uri), document.member

    def tables() -> Iterator[pa.Table]:
        if decoded is None:
            with storage.open_stream(document.uri, document.member) as stream:
                yield from records.read_lines(stream, split)
        while decoded and (batch := list(islice(decoded, _IMAGES_PER_TABLE))):
            yield from records.from_records(split, batch)

    return as_exports_know_them(tables(), lookups.image_keys, document.path)


def _pass_over(document: Document, split: FileSplit) -> None:
    if document.is_named:
        raise VicoError(f"{document.path} is in none of the layouts that ViCo reads: {_LAYOUTS}.")
    split.diagnostics.drop(UNKNOWN_LAYOUT, document.name)
