"""Signs that one id stands for different images, which show only where all its rows meet.

A reader gives each image a value for some kind of sign, in rows that say that the image exists.
"""

from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from spark_jobs.readers.hashing import as_region_ids, hashed, numbered
from spark_jobs.readers.mentions import Role, mentions
from vico.errors import VicoError


class Sign(IntEnum):
    SUBSET = 1
    SIZE = 2
    FILE = 3  # the COCO file that lists it with no name
    SERIAL = 4  # a description that knows it only by a name such as 0001.jpg


_APART = "count the files apart and merge with --separate-images"
_PROBLEMS = {
    Sign.SUBSET: (
        "is in two splits, by a table's column",
        "save each split as a file of its own, such as train.csv and test.csv",
    ),
    Sign.SIZE: ("has two sizes in the COCO files", _APART),
    Sign.FILE: ("is in two COCO files, with no file_name", _APART),
    Sign.SERIAL: ("has a serial name, and two files give it no label in common", _APART),
}


def signs(ids: pa.Array, image: ArrayLike, sign: Sign, values: pa.Array) -> pa.Table:
    return mentions(ids, image, Role.IMAGE, sign, detail=as_region_ids(hashed(values)))


def refuse_namesakes(table: pa.Table, image: np.ndarray, ids: pa.Array, term: np.ndarray) -> None:
    """`image` holds each row's position in `ids`, and `term` a number for its label."""
    role = table["role"].to_numpy()
    rows = np.flatnonzero(role == Role.IMAGE.value)
    kinds = table["region"].to_numpy()[rows]
    for sign, (problem, remedy) in _PROBLEMS.items():
        if not len(signed := rows[kinds == sign.value]):
            continue
        detail = table["detail"].to_numpy()
        doubtful = signed[are_repeated(image[signed], detail[signed])]
        if sign == Sign.SERIAL and len(doubtful):
            is_object = (role != Role.IMAGE.value) & (role != Role.ATTRIBUTE.value)
            objects = np.flatnonzero(is_object & np.isin(detail, detail[doubtful]))
            doubtful = objects[_share_no_term(image[objects], detail[objects], term[objects])]
        if len(doubtful):
            raise VicoError(
                f"The image {ids[int(image[doubtful[0]])].as_py()!r} {problem}. If these are "
                f"different images, {remedy}. If they are one, add --same-images."
            )


def are_repeated(image: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Which of these rows belong to an image whose rows differ in their values."""
    last = np.zeros(image.max(initial=0) + 1, np.int64)
    last[image] = values
    return np.bincount(image[last[image] != values], minlength=len(last))[image] > 0


def _share_no_term(image: np.ndarray, description: np.ndarray, term: np.ndarray) -> np.ndarray:
    """The rows of each description that has nothing in common with its image's others."""
    is_shared = are_repeated(numbered(image, term), description)
    return are_repeated(image, description) & ~np.isin(description, description[is_shared])
