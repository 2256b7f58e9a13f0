"""ImageNet: a table of image counts per synset, or a list of image names."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers.mentions import Role, mentions, terms
from spark_jobs.readers.splits import FileSplit, Lookups, blocks
from vico.errors import VicoError
from vico.io import storage
from vico.io.tables import read_columns

_IMAGE_NAME = r"(?P<image>(?P<synset>n\d{8})_\d+)"
_SYNSET_ID = re.compile(r"n\d{8}")
_COLUMNS = {
    "synset": ["synid", "wnid", "synset", "synset_id", "id"],
    "count": ["urls", "count", "images", "image_count", "num_images"],
}


class ClassCount(NamedTuple):
    synset_id: str
    name: str
    images: int


def is_name_list(uri: str) -> bool:
    with storage.open_stream(uri) as stream:
        return bool(re.search(_IMAGE_NAME.encode(), stream.read(4096)))


def read_counts(uri: str) -> Iterator[ClassCount]:
    """The table has a row per class however many images there are, so the driver reads it."""
    seen = set()
    for batch in read_columns(
        uri,
        _COLUMNS,
        {"name": ["class_name", "name"]},
        is_data=lambda row: bool(_SYNSET_ID.fullmatch(row[0].strip())),
        advice="--imagenet takes image counts per synset, or image names like n00004475_6590.",
    ):
        names = batch.get("name") or [""] * len(batch["synset"])
        for cell, name, count in zip(batch["synset"], names, batch["count"], strict=True):
            synset_id = cell.strip().lower()
            if not _SYNSET_ID.fullmatch(synset_id):
                raise VicoError(f"{uri}: {cell!r} is not a synset id like n00004475.")
            if not re.fullmatch(r"\d{1,12}(\.0)?", count.strip() or "0"):
                raise VicoError(f"{uri}: the count of {synset_id} is {count!r}, not plain digits.")
            if synset_id in seen:
                raise VicoError(f"{uri} has two rows for {synset_id}.")
            seen.add(synset_id)
            yield ClassCount(synset_id, name, int(float(count.strip() or 0)))


def read(split: FileSplit, _: Lookups) -> Iterator[pa.Table]:
    with storage.open_stream(split.file.uri) as stream:
        for offset, block, _is_last in blocks(stream, split, re.compile(rb"\n")):
            # Names are ASCII; the URLs that may follow them are in any encoding.
            lines = pc.split_pattern(pa.array([block.decode("latin-1")]), "\n").flatten()
            found = pc.extract_regex(lines, _IMAGE_NAME)
            strays = [line.strip() for line in lines.filter(found.is_null()).to_pylist()]
            has_header = offset == 0 and not found[0].is_valid and not re.search(r"\d", strays[0])
            if stray := next(filter(None, strays[has_header:]), None):
                raise VicoError(
                    f"{split.name}, after byte {offset:,}: the line {stray[:80]!r} has no image "
                    "name like n00004475_6590."
                )
            names, synsets = found.drop_null().flatten()
            yield mentions(names, np.arange(len(names)), Role.OBJECT, label=terms(synsets, str))
