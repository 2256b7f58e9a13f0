"""Label Studio: tasks as JSON, or a flat record for each annotation, as JSON-MIN or CSV."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
import pyarrow as pa

from spark_jobs.listing.choosing import IMAGE_SUFFIXES
from spark_jobs.readers.exports.identity import image_name
from spark_jobs.readers.exports.regions import Attributes, Regions, attributes_of
from spark_jobs.readers.splits import FileSplit, Lookups
from spark_jobs.settings import CountSettings
from vico.errors import VicoError
from vico.io.tables import no_header
from vico.io.tables.delimited import TextFile
from vico.lexicon.words import normalize

LAYOUT = "a Label Studio export"
FLAT_FIELDS = {"annotation_id", "annotator"}
_BOOKKEEPING = {*FLAT_FIELDS, "id", "created_at", "updated_at", "lead_time", "agreement", "history"}
_LABEL_FIELDS = {"choice", "choices", "label", "labels", "tag", "tags", "class", "category"}
_IMAGE_ADDRESS = re.compile(rf"\.({'|'.join(IMAGE_SUFFIXES)})(\?|$)", re.IGNORECASE)
_SHAPES = "rectangle polygon ellipse keypoint brush bitmask vector".split()  # noqa: SIM905
_SHAPE_LABELS = {"labels", *(f"{shape}labels" for shape in _SHAPES)}

_Labels = list[str]
# Only these are decoded, and not a brush's mask or a polygon's points.
Value = msgspec.defstruct(
    "Value",
    [(name, list[Any] | None, None) for name in (*sorted(_SHAPE_LABELS), "choices", "taxonomy")],
    gc=False,
)


_VALUE_FIELDS = set(Value.__struct_fields__)


class _Result(msgspec.Struct, gc=False):
    id: str | int | None = None  # shared by a shape and the choices made for it
    from_name: str = ""
    type: str = ""
    value: Value | None = None  # type: ignore[valid-type]


class _Submission(msgspec.Struct, gc=False):
    result: list[_Result] | None = None
    was_cancelled: bool | None = None


class LabelingTask(msgspec.Struct, gc=False):
    data: dict[str, Any]
    id: str | int | None = None
    annotations: list[_Submission] = []
    completions: list[_Submission] = []  # before version 1
    predictions: list[msgspec.Raw] = []


class StoredSubmission(_Submission, kw_only=True, gc=False):
    """What a cloud storage receives."""

    task: LabelingTask

    def as_task(self) -> LabelingTask:
        return LabelingTask(self.task.data, self.task.id, [self])


def read_tasks(
    tasks: Iterable[LabelingTask], name: str, split: FileSplit, regions: Regions
) -> None:
    for number, task in enumerate(tasks):
        image = _image(task.data) or f"{name}, task {task.id or number}"
        done = [one for one in task.annotations or task.completions if not one.was_cancelled]
        if not done:
            regions.add(image, [], is_certain=True)
            split.diagnostics.drop("predictions that nobody accepted", count=len(task.predictions))
        for annotation in done:
            regions.add(image, *_objects(annotation.result or []), is_certain=True)


def _objects(results: list[_Result]) -> tuple[_Labels, dict[int, Attributes]]:
    """A choice is an attribute of the shape with its id, or else a label of the whole image."""
    labels: _Labels = []
    owners, chosen = [], []
    for result in results:
        kind = result.type.lower()
        values = getattr(result.value, kind, None) if kind in _VALUE_FIELDS else None
        if values and kind in _SHAPE_LABELS:
            labels += map(str, values)
            owners += [result.id] * len(values)
        elif values:
            chosen.append((result.id, [(result.from_name, _last(value)) for value in values]))
    attributes: dict[int, Attributes] = {}
    for owner, properties in chosen:
        shapes = [at for at, id_ in enumerate(owners) if id_ == owner and id_ is not None]
        for at in shapes:
            attributes[at] = attributes.get(at, ()) + attributes_of(properties)
        if not shapes:
            labels += [label for its in properties for label in _answer(*its)]
    return labels, attributes


def _last(value: object) -> str:
    """Of a taxonomy's path."""
    return str(value[-1] if isinstance(value, list) and value else value)


def _answer(question: str, choice: str) -> _Labels:
    return {"yes": [question], "no": []}.get(choice.lower(), [choice])


def _image(data: Mapping[str, Any]) -> str | None:
    address = data.get("image")
    if not address or not isinstance(address, str):
        texts = (value for value in data.values() if isinstance(value, str))
        address = next(filter(_IMAGE_ADDRESS.search, texts), None)
    return image_name(address) if address else None


def is_csv(head: bytes, settings: CountSettings) -> bool:
    """Flags that only a label table can honour make it one."""
    if settings.image_column or settings.attribute_column or settings.caption_column:
        return False
    text = head.decode(settings.encoding, "ignore").lower().replace(" ", "_")
    rows = ({cell.strip('"_') for cell in re.split("[,;\t|]", line)} for line in text.splitlines())
    return any(row >= FLAT_FIELDS for row in rows)


def read_csv(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    if not split.start:  # One task reads it all, since any row may tell what a column is.
        read_flat(
            _csv_records(split, lookups), split.name, split, lookups, regions := Regions(split)
        )
        yield from regions.flush()


def _csv_records(split: FileSplit, lookups: Lookups) -> Iterator[dict[str, Any]]:
    ways = TextFile(split.file.uri, split.member, lookups.settings.encoding).sheets()
    if not (sheet := next((w for w in ways if set(map(_field, w.header)) >= FLAT_FIELDS), None)):
        raise no_header(split.name, {"": ways}, sorted(FLAT_FIELDS), "")
    fields = list(map(_field, sheet.header))
    for rows in sheet.rows(least=2):
        yield from (dict(zip(fields, row, strict=True)) for row in rows if row != sheet.header)


def _field(heading: str) -> str:
    return normalize(heading).replace(" ", "_")


def read_flat(
    records: Iterable[dict[str, Any]],
    name: str,
    split: FileSplit,
    lookups: Lookups,
    regions: Regions,
) -> None:
    """A single choice is bare text, as the task's own data is. Its column tells which."""
    images: list[str] = []
    found: dict[str, dict[int, _Labels]] = {}  # by field and record
    is_labels = set(_LABEL_FIELDS)
    for number, record in enumerate(records):
        images.append(_image(record) or f"{name}, task {record.get('id', number)}")
        for field, cell in record.items():
            if cell and field not in _BOOKKEEPING and field != "image":
                labels, is_marked = _cell_labels(field, cell, f"{name}, record {number + 1:,}")
                found.setdefault(field, {})[number] = labels
                if is_marked:
                    is_labels.add(field)
    fields = [field for field, cells in found.items() if not _holds_images(cells)]
    if named := {*map(_field, lookups.settings.object_column)}:
        read = [field for field in fields if _field(field) in named]
    else:
        read = [field for field in fields if field in is_labels or len(fields) == 1]
    if fields and not read:
        raise VicoError(
            f"{name} is {LAYOUT}, but which of {', '.join(fields)} hold labels? Name each with "
            "--object-column."
        )
    split.diagnostics.columns |= {("object" if one in read else "unread", one) for one in fields}
    for number, image in enumerate(images):
        labels = [label for field in read for label in found[field].get(number, ())]
        regions.add(image, labels, is_certain=True)


def _holds_images(cells: dict[int, _Labels]) -> bool:
    return any(map(_IMAGE_ADDRESS.search, next(iter(cells.values()))))


def _cell_labels(field: str, cell: Any, place: str) -> tuple[_Labels, bool]:
    """And whether the cell is plainly a result."""
    if isinstance(cell, str) and cell.lstrip().startswith(("{", "[{", '["', "[]")):
        try:
            cell = msgspec.json.decode(cell)
        except (msgspec.DecodeError, RecursionError) as error:
            raise VicoError(f"{place}: the JSON in {field!r} is not whole: {error}.") from None
    labels: _Labels = []
    is_marked = False
    for item in cell if isinstance(cell, list) else [cell]:
        if not isinstance(item, dict):
            labels += _answer(field, str(item))
            continue
        for kind in _VALUE_FIELDS.intersection(item):
            is_marked = True
            labels += map(_last, item[kind]) if isinstance(item[kind], list) else ()
    return labels, is_marked
