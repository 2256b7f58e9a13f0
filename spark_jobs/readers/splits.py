"""The share of a file that one task reads, and cutting it into blocks of whole records."""

import codecs
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spark_jobs.inputs import InputFile
from spark_jobs.readers.screening import Screen
from spark_jobs.settings import CountSettings
from vico.errors import VicoError
from vico.lexicon.inflections import Nouns

BLOCK_BYTES = 4 << 20
MAX_RECORD_BYTES = 128 << 20
_LOOK_AHEAD_BYTES = 64 << 10

KeyOf = Mapping[str, str | None]  # None where several images could be meant


class ImageKeys(NamedTuple):
    """How other files may know the images of COCO files. See `exports.joining`."""

    by_name: KeyOf
    by_name_or_id: KeyOf


@dataclass(frozen=True)
class Lookups:
    """What readers need besides their file."""

    settings: CountSettings
    screen: Screen
    object_synsets: Mapping[str, str] | None = None
    attribute_synsets: Mapping[str, str] | None = None
    synset_aliases: Mapping[str, str] = field(default_factory=dict)
    class_names: Mapping[str, str] | None = None
    image_keys: ImageKeys | None = None
    nouns: Nouns | None = None  # by which Visual Genome's plurals join their singulars
    memo: dict[str, Any] = field(default_factory=dict)  # what a process's tasks work out once


@dataclass
class Diagnostics:
    """What a reader has to say besides its mentions. The summary and the manifest repeat it."""

    dropped: Counter[tuple[str, str]] = field(default_factory=Counter)  # by reason and example
    columns: set[tuple[str, str]] = field(default_factory=set)  # a use and a heading

    def drop(self, reason: str, example: str = "", count: int = 1) -> None:
        """`reason` completes "Dropped ...", as "sheets that lack the columns" does."""
        if count:
            self.dropped[reason, example] += count


@dataclass
class FileSplit:
    """The records that follow a boundary in [start, end); the first split has the first too."""

    file: InputFile
    number: int = 0
    start: int = 0
    end: float = math.inf
    member: str | None = None  # of a zip archive
    regions_numbered: int = 0
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    rows: Any = None  # in place of a file: a batch of a table, or a list of records

    @property
    def name(self) -> str:
        return f"{self.file.uri} ({self.member})" if self.member else self.file.uri

    def new_regions(self, count: int) -> NDArray[np.int64]:
        """Ids for regions or descriptions: negative, unique in the job, the same on a retry."""
        first = (self.number << 36) + self.regions_numbered
        self.regions_numbered += count
        return ~np.arange(first, first + count)


def blocks(
    stream: IO[bytes], split: FileSplit, boundary: re.Pattern[bytes]
) -> Iterator[tuple[int, bytes, bool]]:
    """Yield (offset, whole records, whether the file ends here), cut at matches of `boundary`.

    A boundary must be recognisable without what comes before it: then the task that stops at
    one and the task that starts there agree on it.
    """
    if split.start:
        stream.seek(split.start)
    offset, pending = split.start, b""

    def next_boundary(position: int) -> re.Match[bytes] | None:
        nonlocal pending
        wanted = position + _LOOK_AHEAD_BYTES
        while not (match := boundary.search(pending, position)):
            if len(pending) > position + MAX_RECORD_BYTES:
                raise VicoError(
                    f"{split.name}, after byte {offset + position:,}: a record is malformed or "
                    f"longer than the limit of {MAX_RECORD_BYTES >> 20} MB."
                )
            if not (more := stream.read(max(wanted - len(pending), len(pending) - position, 1))):
                return None
            pending += more
        return match

    if split.start:
        match = next_boundary(0)
        if not match or offset + match.start() >= split.end:
            return
        offset, pending = offset + match.end(), pending[match.end() :]
    while True:
        match = next_boundary(int(max(0, min(BLOCK_BYTES, split.end - offset))))
        block = pending[: match.start()] if match else pending
        if not offset and block.startswith(codecs.BOM_UTF8):
            block = b"   " + block[3:]  # keeps byte positions
        yield offset, block, not match
        if not match or offset + match.start() >= split.end:
            return
        offset, pending = offset + match.end(), pending[match.end() :]


def json_error(name: str, error: Exception, offset: int, length: int) -> VicoError:
    """Name the place in the file of an error in decoding `length` bytes from `offset`."""
    cause = str(error)
    if isinstance(error, UnicodeDecodeError):
        return VicoError(f"{name} is not UTF-8 text, near {error.object[:60]!r}.")
    if found := re.search(r" \(byte (\d+)\)", cause):
        place, cause = f"byte {offset + int(found[1]):,}", cause.replace(found[0], "")
    elif "truncated" in cause:
        place, cause = f"byte {offset + length:,}", "the file is cut off"
    else:
        place = f"counting records from byte {max(offset, 0):,}"
    return VicoError(f"{name}, {place}: {cause}.")
