"""Local paths and s3:// addresses behind one set of functions. Both are called URIs."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path, PurePosixPath
from typing import IO

from pyarrow import fs

from vico._runtime import memory
from vico.errors import VicoError
from vico.io import local_files
from vico.io.archives import Archive, damage_explained
from vico.io.s3 import client, objects, swapping
from vico.io.s3.filesystem import Handler

Uri = str | os.PathLike[str]

CODEC_OF_SUFFIX = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zip": "zip"}
_BUFFER_BYTES = 4 << 20  # on S3, every refill is a request
_ZIP_BUFFER_BYTES = 64 << 10  # members are read in any order, and many are small


def absolute(uri: Uri) -> str:
    """The spelling of `uri` that means the same in a process with another working folder."""
    text = os.fspath(uri)
    scheme, is_address, rest = text.partition("://")
    if not is_address:
        return os.path.abspath(os.path.expanduser(text)).replace(os.sep, "/")  # on Windows too
    # Neither message repeats the address, which may hold a password.
    if scheme.lower() not in ("s3", "s3a"):
        raise VicoError(f"Only local paths and s3:// addresses are supported, not {scheme}://.")
    if not rest or "@" in rest.partition("/")[0] or ":" in rest.partition("/")[0]:
        raise VicoError(
            "An S3 address is s3://BUCKET/KEY. Credentials and the endpoint belong in the "
            "standard AWS variables or files."
        )
    return "s3://" + rest.rstrip("/")


def is_s3(uri: Uri) -> bool:
    return absolute(uri).startswith("s3://")


def join(uri: Uri, *names: str) -> str:
    return "/".join([os.fspath(uri).rstrip("/"), *names])


def parent(uri: Uri) -> str:
    return os.path.dirname(absolute(uri))


def locate(uri: Uri) -> tuple[fs.FileSystem, str]:
    """The file system that holds `uri`, and the path within it."""
    text = absolute(uri)
    if not is_s3(text):
        return fs.LocalFileSystem(), text
    return fs.PyFileSystem(Handler()), s3_path(text)


def s3_path(uri: Uri) -> str:
    return absolute(uri).removeprefix("s3://")


@contextmanager
def located(uri: Uri) -> Iterator[tuple[fs.FileSystem, str]]:
    """Like `locate`, and the disk's errors within the block come out in plain words, as S3's do."""
    text = absolute(uri)
    with nullcontext() if is_s3(text) else local_files.explained(text):
        yield locate(text)


def file_info(uri: Uri) -> fs.FileInfo:
    if is_s3(uri):
        client.require_bucket(s3_path(uri))
    with located(uri) as (filesystem, path):
        return filesystem.get_file_info(path)


def exists(uri: Uri) -> bool:
    return bool(file_info(uri).type != fs.FileType.NotFound)


def list_names(folder: Uri) -> list[str]:
    with located(folder) as (filesystem, path):
        entries = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))
    return sorted(entry.base_name for entry in entries)


def read_bytes(uri: Uri) -> bytes:
    if is_s3(uri):
        return objects.read(s3_path(uri))
    with located(uri) as (filesystem, path), filesystem.open_input_file(path) as file:
        return bytes(file.read())


def is_compressed(uri: Uri) -> bool:
    return PurePosixPath(uri).suffix.lower() in CODEC_OF_SUFFIX


def plain_name(uri: Uri) -> str:
    """The file's name in lower case, less the suffix of its compression."""
    path = PurePosixPath(uri)
    return (path.stem if is_compressed(uri) else path.name).lower()


def is_zip(uri: Uri) -> bool:
    return os.fspath(uri).lower().endswith(".zip")


def open_zip(uri: Uri) -> Archive:
    with damage_explained(uri, "zip"), located(uri):
        return Archive(os.fspath(uri), _open(uri, None, _ZIP_BUFFER_BYTES))


@contextmanager
def open_stream(
    uri: Uri, member: str | None = None, *, buffer_bytes: int = _BUFFER_BYTES
) -> Iterator[IO[bytes]]:
    """Read a user's file, decompressed as its suffix says. An uncompressed one can seek.

    A zip archive must hold one file, unless `member` names one, with or without its folders.
    """
    codec = CODEC_OF_SUFFIX.get(PurePosixPath(uri).suffix.lower())
    with damage_explained(uri, codec), located(uri), ExitStack() as stack:
        if codec == "zip":
            yield stack.enter_context(stack.enter_context(closing(open_zip(uri))).open(member))
        else:
            yield stack.enter_context(_open(uri, codec, buffer_bytes))


def read_whole(
    uri: Uri, member: str | None = None, *, memory_per_byte: float, advice: str
) -> bytes:
    """All of `open_stream`, unless what the caller makes of it could not fit in memory."""
    name = f"Reading {uri}, which cannot be done piece by piece,"
    content = io.BytesIO()
    with open_stream(uri, member) as stream:
        # A compressed file is at least this large, and is checked again as it is unpacked.
        size = open_zip(uri).find(member).file_size if is_zip(uri) else file_info(uri).size
        memory.require(size * memory_per_byte, name, advice)
        while piece := stream.read(_BUFFER_BYTES):
            content.write(piece)
            memory.require(content.tell() * memory_per_byte, name, advice)
    return content.getvalue()


def file_and_member(uri: str) -> tuple[str, str | None]:
    """`a.zip/b.txt` names a member of an archive, unless a file has that very path."""
    inside = re.fullmatch(r"(.*\.zip)/(.+)", uri.replace(os.sep, "/"), re.IGNORECASE)
    return (inside[1], inside[2]) if inside and not exists(uri) else (uri, None)


def require_file(uri: Uri, info: fs.FileInfo) -> fs.FileInfo:
    if info.type in (fs.FileType.NotFound, fs.FileType.Directory):
        cause = "does not exist" if info.type == fs.FileType.NotFound else "is a folder, not a file"
        raise VicoError(f"{uri} {cause}.")
    return info


def _open(uri: Uri, codec: str | None, buffer_bytes: int) -> IO[bytes]:
    with located(uri) as (filesystem, path):  # Unlike `file_info`, a task waits out an outage.
        require_file(uri, filesystem.get_file_info(path))
        if codec:
            raw = filesystem.open_input_stream(path, codec, buffer_bytes)
        else:
            raw = filesystem.open_input_file(path)
        return io.BufferedReader(raw, buffer_bytes)


def write_bytes(uri: Uri, content: bytes, *, exclusive: bool = False) -> None:
    """Write all of `content` or nothing. With `exclusive`, raise FileExistsError if it exists."""
    text = absolute(uri)
    if not is_s3(text):
        local_files.write(Path(text), content, exclusive=exclusive)
    elif exclusive:
        swapping.swap(s3_path(text), None, content)
    else:
        objects.upload(s3_path(text), io.BytesIO(content))


def replace_bytes(uri: Uri, expected: bytes, content: bytes) -> None:
    """Replace a file that still holds `expected`. Raise FileExistsError if it has changed."""
    if is_s3(uri):
        swapping.swap(s3_path(uri), expected, content)
    else:
        local_files.replace(Path(absolute(uri)), expected, content)


def remove_file(uri: Uri) -> None:
    with suppress(FileNotFoundError), located(uri) as (filesystem, path):
        filesystem.delete_file(path)


def remove_folder(uri: Uri) -> None:
    with suppress(FileNotFoundError), located(uri) as (filesystem, path):
        filesystem.delete_dir(path)
