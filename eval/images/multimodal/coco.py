"""What the data sets that are built on COCO have in common."""

import logging
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

from vico.errors import VicoError
from vico_eval.images.multimodal.files import Files, fetched_files
from vico_eval.images.vision.pictures import is_image
from vico_eval.registry import RegionSettings

log = logging.getLogger("vico")

HELD_OUT_ONE_IN = 10
MOST_HELD_OUT = 1000


class AboutImage(Protocol):
    @property
    def image(self) -> int: ...


Example = TypeVar("Example", bound=AboutImage)


def coco_files(settings: RegionSettings) -> Files:
    if settings.coco:
        return Files(settings.coco)
    return fetched_files("COCO", "coco", settings.data)


def image_files(own: Files, settings: RegionSettings) -> Files:
    """Those of --coco, else a data set's own if it brings any, else the fetched COCO's."""
    uses_own = not settings.coco and any(map(is_image, own.copies))
    return own if uses_own else coco_files(settings)


def apart_from(others: Iterable[Example], training: Sequence[Example], uri: str) -> list[Example]:
    """The training examples whose images are in no other split."""
    images = {one.image for one in training}
    if shared := images.intersection(one.image for one in others):
        log.info("Images left out of training, for being in another split: %s.", f"{len(shared):,}")
    if (left := len(images - shared)) < 2:
        raise VicoError(
            f"{uri} needs 2 training images that are in no other split, and has {left}."
        )
    return [one for one in training if one.image not in shared]


def hold_out(training: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Split off images to choose the epoch by, as the official validation split is the test."""
    images = sorted({one.image for one in training})
    held = set(images[:: max(HELD_OUT_ONE_IN, len(images) // MOST_HELD_OUT)])
    rest = [one for one in training if one.image not in held]
    return rest, [one for one in training if one.image in held]
