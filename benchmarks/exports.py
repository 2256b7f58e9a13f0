"""Writes the same labels as each annotation tool would export them, for tests and timings."""

import csv
import io
import json
from collections.abc import Callable, Iterator
from typing import Any
from xml.sax.saxutils import escape, quoteattr

Images = list[list[tuple[str, list[str]]]]  # each image's objects, with their attributes
Files = Iterator[tuple[str, str]]  # a path and its text

_BOX = {"x": 37.15846994, "y": 70.67395264, "width": 4.18943533, "height": 4.73588342}


def yolo(images: Images) -> Files:
    number = _class_numbers(images)
    yield "data.yaml", f"nc: {len(number)}\nnames: {json.dumps(list(number), ensure_ascii=False)}\n"
    for at, objects in enumerate(images):
        lines = (f"{number[name]} 0.479492 0.688771 0.955609 0.595500\n" for name, _ in objects)
        yield f"labels/train/p{at}.txt", "".join(lines)


def voc(images: Images) -> Files:
    def element(name: str, attributes: list[str]) -> str:
        listed = "".join(
            f"<attribute><name>look{at}</name><value>{escape(value)}</value></attribute>"
            for at, value in enumerate(attributes)
        )
        return (
            f"<object><name>{escape(name)}</name><pose>Unspecified</pose><truncated>1</truncated>"
            "<difficult>0</difficult><bndbox><xmin>48</xmin><ymin>240</ymin><xmax>195</xmax>"
            f"<ymax>371</ymax></bndbox>{listed and f'<attributes>{listed}</attributes>'}</object>\n"
        )

    for at, objects in enumerate(images):
        size = "<size><width>353</width><height>500</height><depth>3</depth></size>"
        body = "".join(element(*one) for one in objects)
        text = f"<annotation><filename>p{at}.jpg</filename>{size}\n{body}</annotation>\n"
        yield f"Annotations/p{at}.xml", text


def cvat(images: Images) -> Files:
    def box(name: str, attributes: list[str]) -> str:
        listed = "".join(
            f'<attribute name="look{at}">{escape(value)}</attribute>'
            for at, value in enumerate(attributes)
        )
        place = 'source="manual" occluded="0" xtl="1.5" ytl="2.5" xbr="30.5" ybr="40.5" z_order="0"'
        return f"<box label={quoteattr(name)} {place}>{listed}</box>\n"

    body = "".join(
        f'<image id="{at}" name="p{at}.jpg" width="640" height="480">\n'
        f"{''.join(box(*one) for one in objects)}</image>\n"
        for at, objects in enumerate(images)
    )
    head = '<?xml version="1.0" encoding="utf-8"?>\n<annotations><version>1.1</version><meta/>\n'
    yield "annotations.xml", f"{head}{body}</annotations>\n"


def labelme(images: Images) -> Files:
    for at, objects in enumerate(images):
        drawn = {"points": [[191.0, 107.36], [313.0, 329.36]], "shape_type": "rectangle"}
        shapes = [
            {"label": name, **drawn, "group_id": None, "flags": dict.fromkeys(attributes, True)}
            for name, attributes in objects
        ]
        image = {"imagePath": f"p{at}.jpg", "imageData": None, "imageHeight": 4, "imageWidth": 6}
        content: dict[str, Any] = {"version": "5.5.0", "flags": {}, "shapes": shapes, **image}
        yield f"p{at}.json", json.dumps(content, indent=2, ensure_ascii=False)


def cvat_coco(images: Images) -> Files:
    number = _class_numbers(images)
    annotations = [
        {
            "image_id": at,
            **_segment(number[name]),
            "attributes": {"occluded": False, "rotation": 0.0}
            | {f"look{rank}": value for rank, value in enumerate(attributes)},
        }
        for at, objects in enumerate(images)
        for name, attributes in objects
    ]
    yield "annotations/instances_default.json", _coco(images, annotations)


def coco_panoptic(images: Images) -> Files:
    number = _class_numbers(images)
    annotations = [
        {"image_id": at, "segments_info": [_segment(number[name]) for name, _ in objects]}
        for at, objects in enumerate(images)
    ]
    yield "panoptic.json", _coco(images, annotations)


def label_studio(images: Images) -> Files:
    def results(objects: list[tuple[str, list[str]]]) -> Iterator[dict[str, Any]]:
        for at, (name, attributes) in enumerate(objects):
            for kind, values in ("rectanglelabels", [name]), ("choices", attributes):
                names = {"id": f"r{at}", "from_name": kind, "to_name": "image", "type": kind}
                yield from [{**names, "value": {**_BOX, kind: values}}] if values else []

    tasks = [
        {
            "id": at,
            "annotations": [{"id": at, "result": [*results(objects)], "was_cancelled": False}],
            "data": {"image": f"/data/upload/1/p{at}.jpg"},
        }
        for at, objects in enumerate(images)
    ]
    yield "project-1.json", json.dumps(tasks)


def label_studio_csv(images: Images) -> Files:
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["annotation_id", "annotator", "id", "image", "label", "lead_time"])
    for at, objects in enumerate(images):
        boxes = json.dumps([{**_BOX, "rectanglelabels": [name]} for name, _ in objects])
        writer.writerow([at, "1", at, f"/data/upload/1/p{at}.jpg", boxes if objects else "", 4.2])
    yield "project-1.csv", text.getvalue()


WRITERS: dict[str, Callable[[Images], Files]] = {
    writer.__name__: writer
    for writer in (
        yolo,
        voc,
        cvat,
        labelme,
        cvat_coco,
        coco_panoptic,
        label_studio,
        label_studio_csv,
    )
}
WITHOUT_ATTRIBUTES = ("yolo", "coco_panoptic", "label_studio_csv")


def _class_numbers(images: Images) -> dict[str, int]:
    names = sorted({name for objects in images for name, _ in objects})
    return {name: at for at, name in enumerate(names)}


def _segment(category: int) -> dict[str, Any]:
    return {"category_id": category, "iscrowd": 0, "bbox": [1.5, 2.5, 30.0, 40.0], "area": 1200.0}


def _coco(images: Images, annotations: list[dict[str, Any]]) -> str:
    categories = [{"id": at, "name": name} for name, at in _class_numbers(images).items()]
    listed = [{"id": at, "file_name": f"p{at}.jpg", "width": 640} for at in range(len(images))]
    numbered = [{"id": at, **one} for at, one in enumerate(annotations)]
    return json.dumps({"categories": categories, "images": listed, "annotations": numbered})
