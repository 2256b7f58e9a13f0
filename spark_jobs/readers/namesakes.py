"""Signs that one id stands for different images, which show only where all its rows meet.

A reader gives each image a value for some kind of sign, in rows that say that the image exists.
"""

from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from spark_jobs.readers.hashing import as_region_ids, hashed
from spark_jobs.readers.mentions import Role, mentions
from vico.errors import VicoError


class Sign(IntEnum):
    SUBSET = 1
    SIZE = 2
    FILE = 3  # the COCO file that lists it with no name


_APART = "If they are different images, count the files apart and merge with --separate-images."
_PROBLEMS = {
    Sign.SUBSET: "is in two splits, by a table's column. If they are different images, save each "
    "split as a file of its own, such as train.csv and test.csv. If not, rename that column.",
    Sign.SIZE: f"has two sizes in the COCO files. {_APART} If not, make the sizes agree.",
    Sign.FILE: f"is in two COCO files, with no file_name. {_APART} If not, give it a file_name.",
}


def signs(ids: pa.Array, image: ArrayLike, sign: Sign, values: pa.Array) -> pa.Table:
    return mentions(ids, image, Role.IMAGE, sign, merged_into=as_region_ids(hashed(values)))


def refuse_namesakes(table: pa.Table, image: np.ndarray, ids: pa.Array) -> None:
    """`image` holds each row's position in `ids`."""
    rows = np.flatnonzero(table["role"].to_numpy() == Role.IMAGE.value)
    kinds = table["region"].to_numpy()[rows]
    for sign, problem in _PROBLEMS.items():
        if len(signed := rows[kinds == sign.value]):
            values, last = table["merged_into"].to_numpy()[signed], np.zeros(len(ids), np.int64)
            last[image[signed]] = values
            for at in image[signed[last[image[signed]] != values]][:1]:
                raise VicoError(f"The image {ids[int(at)].as_py()!r} {problem}")
