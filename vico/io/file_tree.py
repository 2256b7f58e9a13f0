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


class Entry(NamedTuple):
    uri: str
    is_folder: bool
    size: int = 0
    modified_ns: int = 0
    changed_ns: int = 0  # of a listed local file: unlike `modified_ns`, no program can set it


class File(NamedTuple):
    """Known by its key at once, and read only when needed."""

    name: str  # for messages
    key: bytes  # changes when the file does
    read: Callable[[], bytes]


def matches(pattern: str) -> list[Entry]:
    """The file or folder at a path, or else those that it matches as a glob. At least one."""
    whole = storage.absolute(pattern)
    if storage.exists(whole) if storage.is_s3(whole) else os.path.exists(whole):  # Windows: no *
        return [_entry(whole, storage.file_info(whole))]
    if not _WILDCARD.search(pattern) or not (wildcard := _WILDCARD.search(whole)):
        raise VicoError(f"{pattern} does not exist.")
    root = whole[: whole.rindex("/", 0, wildcard.start()) + 1]
    if not (found := list(_glob(root, whole.removeprefix(root).split("/")))):
        raise VicoError(f"No file matches {pattern}.")
    return found


def entries(folder: str) -> list[Entry]:
    start = storage.join(folder, "")
    with storage.located(folder) as (filesystem, path):
        if not storage.is_s3(folder):
            return list(_local_entries(start, path)) if os.path.isdir(path) else []
        infos = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))
    shown = (info for info in infos if not info.base_name.startswith(archives.HIDDEN))
    return [_entry(start + info.base_name, info) for info in shown]


def walk(folder: str) -> list[Entry]:
    """The files at any depth."""
    found = entries(folder)
    below = [file for entry in found if entry.is_folder for file in walk(entry.uri)]
    return [entry for entry in found if not entry.is_folder] + below


def files_matching(pattern: str) -> list[Entry]:
    """The files that a path or glob names, and those within the folders that it names."""
    return [
        file for one in matches(pattern) for file in (walk(one.uri) if one.is_folder else [one])
    ]


def file_at(uri: str) -> File:
    return _loose_file(_entry(uri, storage.require_file(uri, storage.file_info(uri))))


def files_under(uri: str) -> dict[str, File]:
    """Every file in a folder or a zip archive, by its path within."""
    if storage.file_info(uri).type != fs.FileType.Directory:
        return dict(sorted(_in_zip(uri)))
    root = storage.join(uri, "")
    return {entry.uri.removeprefix(root): _loose_file(entry) for entry in sorted(walk(uri))}


def require_room(name: str, size: int) -> None:
    memory.require(MEMORY_PER_BYTE * size, f"Reading {name}", "Is it the right file?")


def key_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:KEY_BYTES]


def _glob(folder: str, globs: list[str]) -> Iterator[Entry]:
    first, *rest = globs
    if first == "**" and rest:
        yield from _glob(folder, rest)
    match = fnmatchcase if storage.is_s3(folder) else fnmatch  # Windows ignores letter case
    for entry in entries(folder):
        if (name := entry.uri.rpartition("/")[2]) == first or match(name, first):
            if not rest:
                yield entry
            elif entry.is_folder:
                yield from _glob(entry.uri, globs if first == "**" else rest)


def _entry(uri: str, info: fs.FileInfo) -> Entry:
    return Entry(uri, info.type == fs.FileType.Directory, info.size or 0, info.mtime_ns or 0)


def _local_entries(start: str, path: str) -> Iterator[Entry]:
    """Twice as fast as Arrow's listing, which tells when there is a file for each image."""
    with os.scandir(path) as found:
        for entry in found:
            if (name := entry.name).startswith(archives.HIDDEN):
                continue
            if not name.isascii() and name != name.encode(errors="replace").decode():
                raise VicoError(f"The name of {start + name!r} is not UTF-8. Rename it.")
            if entry.is_file():
                stat = entry.stat()
                yield Entry(start + name, False, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            elif entry.is_dir():
                yield Entry(start + name, True)


def _loose_file(entry: Entry) -> File:
    identity = (storage.absolute(entry.uri), entry.size, entry.modified_ns)
    return _file(entry.uri, entry.size, identity, partial(storage.read_bytes, entry.uri))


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
