"""Which image an annotation is about. Tools restart their ids in each file, so its name decides."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.listing.choosing import IMAGE_SUFFIXES
from spark_jobs.listing.documents import Document
from spark_jobs.listing.scopes import SUBSET
from vico.lexicon.words import INVISIBLE

# The second is Label Studio's, which puts a code of its own before each upload's name.
_FOLDER_OF_IMAGES = re.compile(
    r"^(jpeg)?(images|imgs)/|^/data/upload/\d+/(?=[0-9a-f]{8}-)", re.IGNORECASE
)
# As a camera or a tool numbers its images.
_SERIAL_NAME = re.compile(r"(frame|image|img|photo|pic|dsc\w?)?[ _-]?\d{1,12}", re.IGNORECASE)
_FRAME = re.compile(r"frame_\d{6}")  # CVAT's


def image_name(file_name: str) -> str:
    """Less its suffix, since YOLO knows an image only so."""
    name = file_name if file_name.isascii() else file_name.translate(INVISIBLE)
    name = name.strip().replace("\\", "/").removeprefix("./")
    if "/" in name:
        name = _FOLDER_OF_IMAGES.sub("", name)
    stem, _, suffix = name.rpartition(".")
    return stem if stem and suffix.lower() in IMAGE_SUFFIXES else name


def are_serial(keys: pa.Array) -> np.ndarray:
    """Which names another set of images may well use too, such as `IMG_0042` or `dog_001`."""
    pattern = rf"(?i)(^|/){_SERIAL_NAME.pattern}$|[ _-]\d{{3,6}}$"
    return np.asarray(pc.match_substring_regex(keys, pattern))


def scoped_keys(document: Document, names: Sequence[str], ids: Sequence[object]) -> list[str]:
    """For the images of one file. Those that it lists apart stay apart, whatever their names."""
    keys, scope = list(names), document.scope
    if document.video:
        keys = [document.video + key if _FRAME.fullmatch(key) else key for key in keys]
    if SUBSET.search(scope):
        keys = list(map(document.scoped, keys))
    elif scope:
        is_serial = _SERIAL_NAME.fullmatch
        keys = [scope + key if is_serial(key.rpartition("/")[2]) else key for key in keys]
    if len(set(keys)) < len(keys):
        times = Counter(keys)
        keys = [
            f"{key}#{id_}" if times[key] > 1 else key for key, id_ in zip(keys, ids, strict=True)
        ]
    return keys
