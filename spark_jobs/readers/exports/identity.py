"""Which image an annotation is about. Tools restart their ids in each file, so its name decides."""

import re
from collections import Counter
from collections.abc import Sequence

from spark_jobs.listing.choosing import IMAGE_SUFFIXES
from spark_jobs.listing.scopes import SUBSET

_FOLDER_OF_IMAGES = re.compile(r"^(jpeg)?(images|imgs)/", re.IGNORECASE)
# As a camera or a tool numbers its images.
_SERIAL_NAME = re.compile(r"(frame|image|img|photo|pic|dsc\w?)?[ _-]?\d{1,12}", re.IGNORECASE)


def image_name(file_name: str) -> str:
    """Less its suffix, since YOLO knows an image only so."""
    name = file_name.strip().replace("\\", "/").removeprefix("./")
    if "/" in name:
        name = _FOLDER_OF_IMAGES.sub("", name)
    stem, _, suffix = name.rpartition(".")
    return stem if stem and suffix.lower() in IMAGE_SUFFIXES else name


def image_keys(scope: str, names: Sequence[str], ids: Sequence[object]) -> list[str]:
    """For the images of one file. Those that it lists apart stay apart, whatever their names."""
    keys = list(names)
    if scope:
        is_subset = SUBSET.search(scope)
        keys = [
            scope + key if is_subset or _SERIAL_NAME.fullmatch(key.rpartition("/")[2]) else key
            for key in keys
        ]
    if len(set(keys)) < len(keys):
        times = Counter(keys)
        keys = [
            f"{key}#{id_}" if times[key] > 1 else key for key, id_ in zip(keys, ids, strict=True)
        ]
    return keys
