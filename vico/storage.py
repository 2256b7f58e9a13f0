"""Local paths and s3:// addresses behind one set of functions. Both are called URIs."""

import errno
import io
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

from pyarrow import fs

from vico import s3
from vico.errors import VicoError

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


def join(uri: Uri, *names: str) -> str:
    return "/".join([os.fspath(uri).rstrip("/"), *names])


def locate(uri: Uri) -> tuple[fs.FileSystem, str]:
    """The file system that holds `uri`, and the path within it."""
    text = absolute(uri)
    if not text.startswith("s3://"):
        return fs.LocalFileSystem(), text
    path = text.removeprefix("s3://")
    with s3.explained(text):
        return s3.filesystem(bucket=path.partition("/")[0]), path


@contextmanager
def located(uri: Uri) -> Iterator[tuple[fs.FileSystem, str]]:
    """Like `locate`, and S3's errors within the block come out in plain words."""
    with s3.explained(absolute(uri)):
        yield locate(uri)


def file_info(uri: Uri) -> fs.FileInfo:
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
            with opened.open(_member_of(opened, member, uri)) as stream:
                yield stream
        else:
            yield opened


def zip_members(uri: Uri) -> list[str]:
    with _opened(uri) as archive:
        return _files_in(archive)


@contextmanager
def _opened(uri: Uri) -> Iterator[Any]:
    kind = file_info(uri).type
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
    if not text.startswith("s3://"):
        _write_file(Path(text), content, exclusive)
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
    text = absolute(uri)
    if text.startswith("s3://"):
        s3.swap_object(text, expected, content)
        return
    from filelock import FileLock

    path = Path(text)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if path.read_bytes() != expected:
            raise FileExistsError(text)
        _write_file(path, content, exclusive=False)


def remove_folder(uri: Uri) -> None:
    with suppress(FileNotFoundError), located(uri) as (filesystem, path):
        filesystem.delete_dir(path)


def _write_file(path: Path, content: bytes, exclusive: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        (_publish_exclusively if exclusive else os.replace)(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _publish_exclusively(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EINVAL):
            raise
        # No hard links here (exFAT, some network mounts): claim the name, then fill it.
        path.touch(exist_ok=False)
        os.replace(draft, path)
