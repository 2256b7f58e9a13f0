"""S3 as an Arrow file system. Arrow's own reads other settings than boto3, and ignores signals."""

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
from pyarrow import fs

from vico.io.s3 import objects
from vico.io.s3.client import request


class Handler(fs.FileSystemHandler):
    """It has no state: sent to another machine, it uses that machine's credentials."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handler)

    def get_type_name(self) -> str:
        return "s3"

    def normalize_path(self, path: str) -> str:
        return path

    def get_file_info(self, paths: list[str]) -> list[fs.FileInfo]:
        return list(map(_info, paths))

    def get_file_info_selector(self, selector: fs.FileSelector) -> list[fs.FileInfo]:
        return list(_listed(selector.base_dir, selector.recursive))

    def open_input_file(self, path: str) -> pa.NativeFile:
        return pa.PythonFile(objects.Reader(path), "r")

    open_input_stream = open_input_file

    def open_output_stream(self, path: str, metadata: object) -> pa.NativeFile:
        return pa.PythonFile(_Writer(path), "w")

    def create_dir(self, path: str, recursive: bool) -> None:
        """A folder is there as soon as a key starts with its name."""

    def delete_file(self, path: str) -> None:
        objects.delete(path)

    def delete_dir(self, path: str) -> None:
        bucket = path.partition("/")[0]
        keys = [one["Key"] for page in objects.pages(path) for one in page.get("Contents", ())]
        for key in reversed(keys):  # One by one, since not every store deletes in bulk.
            objects.delete(f"{bucket}/{key}")

    def _unused(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError

    copy_file = move = open_append_stream = delete_dir_contents = delete_root_dir_contents = _unused


class _Writer(io.BytesIO):
    def __init__(self, path: str) -> None:
        self._path = path

    def close(self) -> None:
        if not self.closed:
            self.seek(0)
            try:
                objects.upload(self._path, self)
            finally:
                super().close()


def _info(path: str) -> fs.FileInfo:
    if "/" not in path.rstrip("/"):
        return fs.FileInfo(path, fs.FileType.Directory)
    with suppress(FileNotFoundError):
        head = request("head_object", path)
        if head.get("ContentType") not in ("application/x-directory", "httpd/unix-directory"):
            size, modified = head["ContentLength"], head["LastModified"]
            return fs.FileInfo(path, fs.FileType.File, size=size, mtime=modified)
    is_folder = any(page.get("Contents") for page in objects.pages(path, MaxKeys=1))
    return fs.FileInfo(path, fs.FileType.Directory if is_folder else fs.FileType.NotFound)


def _listed(folder: str, recursive: bool) -> Iterator[fs.FileInfo]:
    bucket = folder.partition("/")[0]
    for page in objects.pages(folder, Delimiter="/"):
        for one in page.get("Contents", ()):
            if not one["Key"].endswith("/"):  # which some programs write to stand for a folder
                size, modified = one["Size"], one["LastModified"]
                path = f"{bucket}/{one['Key']}"
                yield fs.FileInfo(path, fs.FileType.File, size=size, mtime=modified)
        for one in page.get("CommonPrefixes", ()):
            if not one["Prefix"].endswith("//"):
                yield fs.FileInfo(path := f"{bucket}/{one['Prefix'][:-1]}", fs.FileType.Directory)
                yield from _listed(path, recursive) if recursive else ()
