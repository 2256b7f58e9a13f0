"""COCO's true masks, and how others are scored against them and shown."""

import base64
import io
import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask
from scipy.ndimage import binary_erosion
from torch import Tensor

from vico_eval.images.multimodal.captions import coco_id
from vico_eval.images.multimodal.files import Files
from vico_eval.images.vision.pictures import Pixels

log = logging.getLogger("vico")

SIDE = 160  # Masks are compared with the image stretched to a square, which keeps their IoU.
MOST_PIXELS = 10**8
OUTLINE = (255, 230, 0)

Mask = NDArray[np.bool_]


class TrueMasks(NamedTuple):
    """A mask for each category in each image that has it: the union of its instances."""

    categories: list[str]
    image_of: NDArray[np.int64]
    category_of: NDArray[np.int64]
    bits: NDArray[np.uint8]
    sizes: list[tuple[int, int]]  # each image's width and height

    def mask(self, number: int) -> Mask:
        return np.unpackbits(self.bits[number]).reshape(SIDE, SIDE).view(bool)


def read_masks(files: Files, name: str, images: Sequence[int | str]) -> TrueMasks:
    row_of = {id: row for row, id in enumerate(images)}
    masks: dict[tuple[int, str], Mask] = defaultdict(lambda: np.zeros((SIDE, SIDE), bool))
    empty = []
    with files.in_format(name, "COCO"):
        content = json.loads(files.text(name))
        sizes = {
            coco_id(one["id"]): (int(one["width"]), int(one["height"])) for one in content["images"]
        }
        names = {one["id"]: " ".join((one["name"] or "").split()) for one in content["categories"]}
        if unlisted := row_of.keys() - sizes.keys():
            raise ValueError(f"it lacks the image {unlisted.pop()}, which has captions")
        for record in content["annotations"]:
            image = coco_id(record["image_id"])
            if image not in sizes or not names.get(record["category_id"]):
                raise ValueError(
                    f"the image or category of annotation {record['id']} is not listed"
                )
            if image not in row_of:
                continue
            try:
                mask = decode(record["segmentation"], *sizes[image][::-1])
            except (ValueError, KeyError, TypeError) as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else error
                raise ValueError(f"in the annotation {record['id']}, {cause}") from error
            if mask.any():
                square = Image.fromarray(mask).resize((SIDE, SIDE), Image.Resampling.NEAREST)
                masks[row_of[image], names[record["category_id"]]] |= np.asarray(square)
            else:
                empty.append(record["id"])
        if not masks:
            raise ValueError("it has no mask in a test image")
    if empty:  # COCO itself has a few.
        log.info("Annotations left out for an empty mask: %s, such as %s.", len(empty), empty[0])
    pairs = sorted(masks)
    categories, category_of = np.unique([name for _, name in pairs], return_inverse=True)
    bits = np.array([np.packbits(masks[pair]) for pair in pairs])
    image_of = np.array([row for row, _ in pairs])
    return TrueMasks(categories.tolist(), image_of, category_of, bits, [sizes[id] for id in row_of])


def decode(segmentation: Any, height: int, width: int) -> Mask:
    """Polygons, or run lengths as a list or as text. COCO's decoder trusts what it is given."""
    if min(height, width) < 1 or height * width > MOST_PIXELS:
        raise ValueError(f"an image of {width} by {height} pixels is out of range")
    if isinstance(segmentation, dict):
        runs = segmentation
        if list(runs["size"]) != [height, width]:
            raise ValueError(f"a mask of size {runs['size']} is in an image of {[height, width]}")
        if isinstance(runs["counts"], list):
            if min(runs["counts"]) < 0 or sum(runs["counts"]) != height * width:
                raise ValueError("a mask's run lengths do not add up to its size")
            runs = coco_mask.frPyObjects(runs, height, width)
        elif coco_mask.encode(coco_mask.decode(runs))["counts"] != runs["counts"].encode():
            raise ValueError("a mask's run lengths are cut off")
    else:
        # The decoder would mistake a polygon of four numbers for a box.
        polygons = [list(map(float, polygon)) for polygon in segmentation if len(polygon) >= 6]
        if not polygons:
            return np.zeros((height, width), bool)
        if not all(abs(number) < 4 * max(height, width) for one in polygons for number in one):
            raise ValueError("a polygon lies far outside its image")
        runs = coco_mask.merge(coco_mask.frPyObjects(polygons, height, width))
    return np.asarray(coco_mask.decode(runs), bool)


def sharpened(soft: Tensor) -> Mask:
    """A mask on the grid at SIDE pixels, cut halfway between its least and greatest values."""
    large = torch.nn.functional.interpolate(soft[None, None], SIDE, mode="bilinear")[0, 0]
    return (large >= (large.min() + large.max()) / 2).numpy()


def iou(first: Mask, second: Mask) -> float:
    return float((first & second).sum() / max(1, (first | second).sum()))


def mean_average_precision(
    least: float, matches: NDArray[np.floating], overlaps: NDArray[np.floating]
) -> float:
    """Each category, a column, ranks the images by `matches`. One is a hit if its mask's IoU is
    at least `least`. `overlaps` is NaN where an image lacks the category."""
    ranked = np.take_along_axis(overlaps, np.argsort(-matches, axis=0, kind="stable"), axis=0)
    hits, wanted = ranked >= least, (~np.isnan(ranked)).sum(axis=0)
    precisions = hits * hits.cumsum(axis=0) / np.arange(1, len(hits) + 1)[:, None]
    by_category = precisions.sum(axis=0)[wanted > 0] / wanted[wanted > 0]
    return float(by_category.mean()) if len(by_category) else np.nan


def drawn(pixels: Pixels, found: Mask, true: Mask, point: NDArray[np.float64] | None = None) -> str:
    """As a JPEG in Base64."""
    shown = np.where(found[..., None], pixels, pixels // 3)
    shown[true & ~binary_erosion(true)] = OUTLINE
    image, content = Image.fromarray(shown), io.BytesIO()
    if point is not None:
        ImageDraw.Draw(image).circle(tuple(SIDE * point), 4, "red", "white")
    image.save(content, "JPEG", quality=85, subsampling=0)
    return base64.b64encode(content.getvalue()).decode()
