"""The images that the settings name, in the form that the learners take."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vico.data import downloads
from vico.io import storage
from vico.io.storage import Uri
from vico.vectors import spellings
from vico_eval.harness.reading import not_here
from vico_eval.images.classify import cifar
from vico_eval.images.classify.examples import ImageSet
from vico_eval.images.classify.folders import read_folders
from vico_eval.images.vision.backbone import Backbone
from vico_eval.images.vision.feature_cache import pooled_features
from vico_eval.images.vision.pictures import Unreadable, read_pixels
from vico_eval.registry import SEEN_CLASSES
from vico_eval.settings import FROM_SCRATCH, ClassifierSettings

RESNET_IMAGE_SIZE = 32
TITLES = {"cifar100": cifar.NAME, "awa2": "AwA2"}


def read_images(
    images: str, data_dir: Uri | None, seen: Sequence[int] = (), unseen: Sequence[str] | None = None
) -> ImageSet:
    """With `unseen` None, a folder's classes and images are not split."""
    if images not in TITLES:
        return read_folders(images, unseen)
    if (folder := downloads.find(images, data_dir)) is None:
        raise not_here(TITLES[images], images)
    if images == "cifar100":
        return cifar.read_cifar(folder, sorted(set(seen or SEEN_CLASSES)))
    archives = [name for name in storage.list_names(folder) if fnmatchcase(name, "AwA2-data*.zip")]
    return read_folders(storage.join(folder, *archives[:1]), unseen, TITLES[images])


def backbone_of(settings: ClassifierSettings) -> Backbone | None:
    is_frozen = settings.backbone != FROM_SCRATCH
    return Backbone(settings.backbone, settings.image_size, settings.device) if is_frozen else None


def as_inputs(
    images: ImageSet, is_used: NDArray[np.bool_], backbone: Backbone | None
) -> tuple[ImageSet, NDArray[Any], Unreadable]:
    """The used images that can be read, with a backbone's features or else the ResNet's pixels."""
    used = images.where(is_used)
    unreadable = Unreadable(len(used.pictures))
    inputs = (
        pooled_features(backbone, used.pictures, unreadable)
        if backbone
        else read_pixels(used.pictures, RESNET_IMAGE_SIZE, unreadable=unreadable)
    )
    return (
        used.where(np.array([one not in unreadable for one in used.pictures])),
        inputs,
        unreadable,
    )


def other_words(words: Iterable[str], names: Sequence[str]) -> list[str]:
    """Those that are no spelling of one of `names`."""
    taken = {spelling for name in names for spelling in spellings(name)}
    return [word for word in words if word not in taken and word.lower() not in taken]
