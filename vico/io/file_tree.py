"""The files that a folder, a glob or a zip archive stands for, less those that are hidden."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatch, fnmatchcase
from functools import partial
from typing import NamedTuple

from pyarrow import fs

from vico._runtime import memory
from vico.errors import VicoError
from vico.io import archives, storage

KEY_BYTES = 16
MEMORY_PER_BYTE = 5  # of a file that is read whole, and then decoded or parsed
_WILDCARD = re.compile(r"[*?[]")

Entry = tuple[str, fs.FileInfo]  # a URI, and what is there


class File(NamedTuple):
    """Known by its key at once, and read only when needed."""

    name: str  # for messages
    key: bytes  # changes when the file does
    read: Callable[[], bytes]


def matches(pattern: str) -> list[Entry]:
    """The file or folder at a path, or else those that it matches as a glob. At least one."""
    whole = storage.absolute(pattern)
    if storage.exists(whole) if storage.is_s3(whole) else os.path.exists(whole):  # Windows: no *
        return [(whole, storage.file_info(whole))]
    if not _WILDCARD.search(pattern) or not (wildcard := _WILDCARD.search(whole)):
        raise VicoError(f"{pattern} does not exist.")
    root = whole[: whole.rindex("/", 0, wildcard.start()) + 1]
    if not (found := list(_glob(root, whole.removeprefix(root).split("/")))):
        raise VicoError(f"No file matches {pattern}.")
    return found


def entries(folder: str) -> list[Entry]:
    with storage.located(folder) as (filesystem, path):
        infos = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))
    named = ((storage.join(folder, info.base_name), info) for info in infos)
    return [entry for entry in named if not entry[1].base_name.startswith(archives.HIDDEN)]


def walk(folder: str) -> Iterator[Entry]:
    """The files at any depth."""
    for uri, info in entries(folder):
        if info.type == fs.FileType.Directory:
            yield from walk(uri)
        elif info.is_file:
            yield uri, info


def file_at(uri: str) -> File:
    return _loose_file(uri, storage.require_file(uri, storage.file_info(uri)))


def files_under(uri: str) -> dict[str, File]:
    """Every file in a folder or a zip archive, by its path within."""
    if storage.file_info(uri).type != fs.FileType.Directory:
        return dict(sorted(_in_zip(uri)))
    root = storage.join(uri, "")
    return {at.removeprefix(root): _loose_file(at, info) for at, info in sorted(walk(uri))}


def require_room(name: str, size: int) -> None:
    memory.require(MEMORY_PER_BYTE * size, f"Reading {name}", "Is it the right file?")


def key_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:KEY_BYTES]


def _glob(folder: str, globs: list[str]) -> Iterator[Entry]:
    first, *rest = globs
    if first == "**" and rest:
        yield from _glob(folder, rest)
    match = fnmatchcase if storage.is_s3(folder) else fnmatch  # Windows ignores letter case
    for uri, info in entries(folder):
        if info.base_name == first or match(info.base_name, first):
            if not rest:
                yield uri, info
            elif info.type == fs.FileType.Directory:
                yield from _glob(uri, globs if first == "**" else rest)


def _loose_file(uri: str, info: fs.FileInfo) -> File:
    identity = (storage.absolute(uri), info.size, info.mtime_ns)
    return _file(uri, info.size, identity, partial(storage.read_bytes, uri))


def _in_zip(uri: str) -> Iterator[tuple[str, File]]:
    def read(path: str) -> bytes:
        with archives.damage_explained(f"{uri}/{path}", "zip"), archive.open(path) as stream:
            return stream.read()

    archive = storage.open_zip(uri)
    for path, member in archive.members.items():
        identity = (path, member.file_size, member.CRC)
        yield path, _file(f"{uri}/{path}", member.file_size, identity, partial(read, path))


def _file(name: str, size: int, identity: object, read: Callable[[], bytes]) -> File:
    def read_if_it_fits() -> bytes:
        require_room(name, size)
        return read()

    return File(name, key_of(repr(identity).encode()), read_if_it_fits)
