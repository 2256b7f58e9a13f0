"""Local paths and s3:// addresses behind one set of functions. Both are called URIs."""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

from pyarrow import fs

from vico._runtime import memory
from vico.errors import VicoError
from vico.io import local_files, s3

Uri = str | os.PathLike[str]

CODEC_OF_SUFFIX = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zip": "zip"}
_BUFFER_BYTES = 4 << 20  # on S3, every refill is a request


def absolute(uri: Uri) -> str:
    """The spelling of `uri` that means the same in a process with another working folder."""
    text = os.fspath(uri)
    scheme, is_address, rest = text.partition("://")
    if not is_address:
        return os.path.abspath(os.path.expanduser(text))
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


def locate(uri: Uri) -> tuple[fs.FileSystem, str]:
    """The file system that holds `uri`, and the path within it."""
    text = absolute(uri)
    if not is_s3(text):
        return fs.LocalFileSystem(), text
    path = text.removeprefix("s3://")
    with s3.explained(text):
        return s3.filesystem(bucket=path.partition("/")[0]), path


@contextmanager
def located(uri: Uri) -> Iterator[tuple[fs.FileSystem, str]]:
    """Like `locate`, and the disk's or S3's errors within the block come out in plain words."""
    text = absolute(uri)
    with s3.explained(text) if is_s3(text) else local_files.explained(text):
        yield locate(text)


def file_info(uri: Uri) -> fs.FileInfo:
    if is_s3(uri):
        s3.require_bucket(absolute(uri))
    with located(uri) as (filesystem, path):
        return filesystem.get_file_info(path)


def exists(uri: Uri) -> bool:
    return bool(file_info(uri).type != fs.FileType.NotFound)


def list_names(folder: Uri) -> list[str]:
    with located(folder) as (filesystem, path):
        entries = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))
    return sorted(entry.base_name for entry in entries)


def read_bytes(uri: Uri) -> bytes:
    with located(uri) as (filesystem, path), filesystem.open_input_file(path) as file:
        return bytes(file.read())


def is_compressed(uri: Uri) -> bool:
    return PurePosixPath(uri).suffix.lower() in CODEC_OF_SUFFIX


def plain_name(uri: Uri) -> str:
    """The file's name in lower case, less the suffix of its compression."""
    path = PurePosixPath(uri)
    return (path.stem if is_compressed(uri) else path.name).lower()


@contextmanager
def open_stream(uri: Uri, member: str | None = None) -> Iterator[IO[bytes]]:
    """Read a user's file, decompressed as its suffix says. An uncompressed one can seek.

    A zip archive must hold one file, unless `member` names one, with or without its folders.
    """
    with _opened(uri) as opened:
        if isinstance(opened, zipfile.ZipFile):
            try:
                stream = opened.open(_member_of(opened, member, uri))
            except RuntimeError as error:  # a password, or Windows' Deflate64
                cause = "it has a password" if "encrypted" in str(error) else str(error).lower()
                raise VicoError(f"Cannot read {uri}: {cause}. Unpack it first.") from error
            with stream:
                yield stream
        else:
            yield opened


def read_whole(
    uri: Uri, member: str | None = None, *, memory_per_byte: float, advice: str
) -> bytes:
    """All of `open_stream`, unless what the caller makes of it could not fit in memory."""
    name = f"Reading {uri}, which cannot be done piece by piece,"
    with _opened(uri) as opened:
        if isinstance(opened, zipfile.ZipFile):
            size = opened.getinfo(_member_of(opened, member, uri)).file_size
        else:
            size = 0 if is_compressed(uri) else opened.raw.size()
    memory.require(size * memory_per_byte, name, advice)
    content = io.BytesIO()
    with open_stream(uri, member) as stream:
        while piece := stream.read(_BUFFER_BYTES):  # Only a zip archive states its true size.
            content.write(piece)
            memory.require(content.tell() * memory_per_byte, name, advice)
    return content.getvalue()


def file_and_member(uri: str) -> tuple[str, str | None]:
    """`a.zip/b.txt` names a member of an archive, unless a file has that very path."""
    inside = re.fullmatch(r"(.*\.zip)/(.+)", uri, re.IGNORECASE)
    return (inside[1], inside[2]) if inside and not exists(uri) else (uri, None)


def zip_members(uri: Uri) -> list[str]:
    with _opened(uri) as archive:
        return _files_in(archive)


@contextmanager
def _opened(uri: Uri) -> Iterator[Any]:
    with located(uri) as (filesystem, path):  # Unlike `file_info`, a task waits out an outage.
        kind = filesystem.get_file_info(path).type
    if kind in (fs.FileType.NotFound, fs.FileType.Directory):
        cause = "does not exist" if kind == fs.FileType.NotFound else "is a folder, not a file"
        raise VicoError(f"{uri} {cause}.")
    codec = CODEC_OF_SUFFIX.get(PurePosixPath(uri).suffix.lower())
    try:
        with located(uri) as (filesystem, path):
            if codec in (None, "zip"):
                raw = filesystem.open_input_file(path)
            else:
                raw = filesystem.open_input_stream(path, codec, _BUFFER_BYTES)
            with io.BufferedReader(raw, _BUFFER_BYTES) as stream:
                yield zipfile.ZipFile(stream) if codec == "zip" else stream
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if codec is None or isinstance(error, VicoError) or getattr(error, "errno", None):
            raise
        raise VicoError(f"{uri} is cut off, damaged or not a {codec} file: {error}") from error


def _files_in(archive: zipfile.ZipFile) -> list[str]:
    return [
        name
        for name in archive.namelist()
        if not name.endswith(("/", ".DS_Store")) and not name.startswith("__MACOSX/")
    ]


def _member_of(archive: zipfile.ZipFile, wanted: str | None, uri: Uri) -> str:
    names = _files_in(archive)
    if wanted in names:
        return str(wanted)
    found = [name for name in names if wanted is None or name.endswith(f"/{wanted}")]
    if len(found) != 1:
        listing = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
        raise VicoError(
            f"{uri} should hold one {wanted or 'file'}, but holds {listing or 'nothing'}."
        )
    return found[0]


def write_bytes(uri: Uri, content: bytes, *, exclusive: bool = False) -> None:
    """Write all of `content` or nothing. With `exclusive`, raise FileExistsError if it exists."""
    text = absolute(uri)
    if not is_s3(text):
        local_files.write(Path(text), content, exclusive=exclusive)
    elif exclusive:
        s3.swap_object(text, None, content)
    else:
        with (
            located(text) as (filesystem, path),
            filesystem.open_output_stream(path, compression=None) as stream,
        ):
            stream.write(content)


def replace_bytes(uri: Uri, expected: bytes, content: bytes) -> None:
    """Replace a file that still holds `expected`. Raise FileExistsError if it has changed."""
    if is_s3(uri):
        s3.swap_object(absolute(uri), expected, content)
    else:
        local_files.replace(Path(absolute(uri)), expected, content)


def remove_file(uri: Uri) -> None:
    with suppress(FileNotFoundError), located(uri) as (filesystem, path):
        filesystem.delete_file(path)


def remove_folder(uri: Uri) -> None:
    with suppress(FileNotFoundError), located(uri) as (filesystem, path):
        filesystem.delete_dir(path)
