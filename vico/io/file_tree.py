"""The files in a folder or a zip archive: known by a key at once, and read only when needed."""

import hashlib
import posixpath
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pyarrow import fs

from vico._runtime import memory
from vico.errors import VicoError
from vico.io import storage

KEY_BYTES = 16
MEMORY_PER_BYTE = 5  # of a file that is read whole, and then decoded or parsed


class File(NamedTuple):
    name: str  # for messages
    key: bytes  # changes when the file does
    read: Callable[[], bytes]


def file_at(uri: str) -> File:
    info = storage.file_info(uri)
    if not info.is_file:
        cause = "does not exist" if info.type == fs.FileType.NotFound else "is not a file"
        raise VicoError(f"{uri} {cause}.")
    return _from_info(uri, info)


def files_under(uri: str) -> dict[str, File]:
    """Every file in a folder or a zip archive that is not hidden, by its path within."""
    kind = storage.file_info(uri).type
    if kind == fs.FileType.NotFound:
        raise VicoError(f"{uri} does not exist.")
    files = _in_folder(uri) if kind == fs.FileType.Directory else _in_zip(uri)
    return {
        path: files[path]
        for path in sorted(files)
        if not any(part.startswith((".", "__MACOSX")) for part in path.split("/"))
    }


def require_room(name: str, size: int) -> None:
    memory.require(MEMORY_PER_BYTE * size, f"Reading {name}", "Is it the right file?")


def _in_folder(uri: str) -> dict[str, File]:
    with storage.located(uri) as (filesystem, root):
        entries = filesystem.get_file_info(fs.FileSelector(root, recursive=True))
    infos = {posixpath.relpath(info.path, root): info for info in entries if info.is_file}
    return {path: _from_info(storage.join(uri, path), info) for path, info in infos.items()}


def _from_info(uri: str, info: fs.FileInfo) -> File:
    def read() -> bytes:
        require_room(uri, info.size)
        return storage.read_bytes(uri)

    key = key_of(repr((storage.absolute(uri), info.size, info.mtime_ns)).encode())
    return File(uri, key, read)


def _in_zip(uri: str) -> dict[str, File]:
    def read(member: zipfile.ZipInfo) -> bytes:
        require_room(f"{uri}/{member.filename}", member.file_size)
        try:
            return archive.read(member)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise VicoError(f"{uri}/{member.filename} cannot be unpacked: {error}") from error

    try:
        with storage.located(uri) as (filesystem, path):
            archive = zipfile.ZipFile(filesystem.open_input_file(path))
    except zipfile.BadZipFile as error:
        raise VicoError(f"{uri} is neither a folder nor a whole zip archive.") from error
    return {
        member.filename: File(
            f"{uri}/{member.filename}",
            key_of(repr((member.filename, member.file_size, member.CRC)).encode()),
            partial(read, member),
        )
        for member in archive.infolist()
        if not member.is_dir()
    }


def key_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:KEY_BYTES]
