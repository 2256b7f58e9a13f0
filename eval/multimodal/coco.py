"""What the data sets that are built on COCO have in common."""

from collections.abc import Iterable

from eval.multimodal.files import Files, fetched_files
from eval.task import Request
from eval.vision.pictures import is_image
from vico.errors import VicoError

HELD_OUT_ONE_IN = 10
MOST_HELD_OUT = 1000


def coco_files(request: Request) -> Files:
    if request.images.coco:
        return Files(request.images.coco)
    return fetched_files("COCO", "coco", request.benchmarks.data)


def image_files(own: Files, request: Request) -> Files:
    """A data set's own images if it brings any, else COCO's."""
    return own if any(map(is_image, own.copies)) else coco_files(request)


def held_out(training_images: Iterable[int], uri: str) -> set[int]:
    """Those that choose the epoch, where a data set's validation split is one to report."""
    images = sorted(set(training_images))
    if len(images) < 2:
        raise VicoError(f"{uri} needs 2 training images, and has {len(images)}.")
    return set(images[:: max(HELD_OUT_ONE_IN, len(images) // MOST_HELD_OUT)])
