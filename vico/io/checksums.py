"""Telling whether a file's content has changed, for much less than it costs to parse it."""

import hashlib

from vico.io import storage
from vico.io.s3 import objects

WHOLE_BYTES = 4 << 30  # about two seconds
TAIL_BYTES = 1 << 20
OF_THE_END = "end-"  # before a checksum that may miss a change


def checksum(uri: str, size: int) -> str:
    """On S3, the ETag. Of a zip, its members' CRCs. Of Parquet or a huge file, only the end.

    Zips and Parquet may hold images. Parquet ends with each column's sizes and extremes.
    """
    with storage.located(uri) as (_, path):
        if storage.is_s3(uri):
            return objects.etag(path)
        if storage.is_zip(uri):
            members = storage.open_zip(uri).members.items()
            listed = repr([(path, member.CRC) for path, member in members])
            return hashlib.sha256(listed.encode()).hexdigest()
        with open(path, "rb") as file:
            is_partial = size > (TAIL_BYTES if uri.lower().endswith(".parquet") else WHOLE_BYTES)
            file.seek(size - TAIL_BYTES if is_partial else 0)
            return OF_THE_END * is_partial + hashlib.file_digest(file, "sha256").hexdigest()
