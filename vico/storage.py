"""Local paths and s3:// addresses behind one set of functions. Both are called URIs."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

from pyarrow import fs

from vico.errors import VicoError

Uri = str | os.PathLike[str]


def absolute(uri: Uri) -> str:
    """The spelling of `uri` that means the same in a process with another working folder."""
    text = os.fspath(uri)
    if text.startswith("s3://"):
        return text.rstrip("/")
    if "://" in text:
        raise VicoError(f"{text}: only local paths and s3:// addresses are supported.")
    return os.path.abspath(os.path.expanduser(text))


def join(uri: Uri, *names: str) -> str:
    return "/".join([os.fspath(uri).rstrip("/"), *names])


def locate(uri: Uri) -> tuple[fs.FileSystem, str]:
    """The file system that holds `uri`, and the path within it."""
    text = absolute(uri)
    if text.startswith("s3://"):
        return fs.S3FileSystem(), text.removeprefix("s3://")
    return fs.LocalFileSystem(), text


def exists(uri: Uri) -> bool:
    filesystem, path = locate(uri)
    return bool(filesystem.get_file_info(path).type != fs.FileType.NotFound)


def list_names(folder: Uri) -> list[str]:
    filesystem, path = locate(folder)
    entries = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))
    return sorted(entry.base_name for entry in entries)


def read_bytes(uri: Uri) -> bytes:
    filesystem, path = locate(uri)
    with filesystem.open_input_file(path) as file:
        return bytes(file.read())


def write_bytes(uri: Uri, content: bytes, *, exclusive: bool = False) -> None:
    """Write all of `content` or nothing. With `exclusive`, raise FileExistsError if it exists."""
    text = absolute(uri)
    if text.startswith("s3://"):
        _write_object(text, content, exclusive)
    else:
        _write_file(Path(text), content, exclusive)


def remove_folder(uri: Uri) -> None:
    filesystem, path = locate(uri)
    with suppress(FileNotFoundError):
        filesystem.delete_dir(path)


def _write_file(path: Path, content: bytes, exclusive: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        (os.link if exclusive else os.replace)(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _write_object(uri: str, content: bytes, exclusive: bool) -> None:
    if not exclusive:
        filesystem, path = locate(uri)
        with filesystem.open_output_stream(path, compression=None) as stream:
            stream.write(content)
        return
    import boto3  # pyarrow cannot send If-None-Match.

    client = boto3.client("s3")
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    try:
        client.put_object(Bucket=bucket, Key=key, Body=content, IfNoneMatch="*")
    except client.exceptions.ClientError as error:
        if error.response["Error"]["Code"] in ("PreconditionFailed", "ConditionalRequestConflict"):
            raise FileExistsError(uri) from error
        raise
