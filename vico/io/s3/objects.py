"""Reading, writing, listing and deleting objects. A path is BUCKET/KEY."""

import base64
import hashlib
import io
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from vico.errors import StorageError
from vico.io.s3.client import request

PART_BYTES = 64 << 20


def read(path: str) -> bytes:
    """In one request, so that an object that is being replaced comes whole."""
    return bytes(request("get_object", path)["Body"])


def etag(path: str) -> str:
    return bare_etag(request("head_object", path))


def bare_etag(response: dict[str, Any]) -> str:
    return str(response.get("ETag", "")).removeprefix("W/").strip('"')


def put(path: str, content: bytes, **conditions: Any) -> None:
    request("put_object", path, **_body(content), **conditions)


def upload(path: str, source: IO[bytes]) -> None:
    """Of any size. The object appears whole, or not at all."""
    piece = source.read(PART_BYTES)
    if len(piece) < PART_BYTES:
        put(path, piece)
        return
    ours = {"UploadId": request("create_multipart_upload", path)["UploadId"]}
    parts: list[dict[str, Any]] = []
    try:
        while piece:
            number = len(parts) + 1
            sent = request("upload_part", path, PartNumber=number, **ours, **_body(piece))
            parts.append({"PartNumber": number, "ETag": sent["ETag"]})
            piece = source.read(PART_BYTES)
        try:
            request("complete_multipart_upload", path, MultipartUpload={"Parts": parts}, **ours)
        except FileNotFoundError:  # The upload is gone if an earlier try only lost its answer.
            digests = b"".join(bytes.fromhex(bare_etag(part)) for part in parts)
            if etag(path) != f"{_md5(digests).hex()}-{len(parts)}":
                raise
    except BaseException:
        with suppress(OSError):  # Or the parts are billed for ever.
            request("abort_multipart_upload", path, **ours)
        raise


def _body(content: bytes) -> dict[str, Any]:
    """With the one checksum that all stores know."""
    return {"Body": content, "ContentMD5": base64.b64encode(_md5(content)).decode()}


def _md5(content: bytes) -> bytes:
    return hashlib.md5(content, usedforsecurity=False).digest()


def delete(path: str) -> None:
    with suppress(FileNotFoundError):
        request("delete_object", path)


def pages(folder: str, **options: Any) -> Iterator[dict[str, Any]]:
    """The responses that list a folder. Each has at most 1,000 keys."""
    prefix = f"{folder.rstrip('/')}/".partition("/")[2]
    while True:
        yield (page := request("list_objects_v2", folder, Prefix=prefix, **options))
        if not page.get("IsTruncated"):
            return
        options["ContinuationToken"] = page["NextContinuationToken"]


class Reader(io.RawIOBase):
    """An object as a file that can seek. Each read is a request."""

    def __init__(self, path: str) -> None:
        head = request("head_object", path)
        self._path, self._size, self._etag = path, int(head["ContentLength"]), bare_etag(head)
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        end = self._size if size < 0 else min(self._size, self._position + size)
        if end <= self._position:
            return b""
        response = request("get_object", self._path, Range=f"bytes={self._position}-{end - 1}")
        if bare_etag(response) != self._etag:
            raise StorageError(f"s3://{self._path} was replaced while it was being read.")
        self._position = end
        return bytes(response["Body"])
