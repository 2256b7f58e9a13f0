"""Telling whether inputs have changed, for much less than it costs to parse them."""

import hashlib

import msgspec

from spark_jobs.listing.documents import Document, shared_parts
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


def common_glob(documents: list[Document]) -> str:
    """What stands for many small files in a manifest, so that it stays short."""
    folders = {document.uri.rpartition("/")[0] for document in documents}
    return "/".join([*shared_parts(folders), "**"])


def checksum_of_many(documents: list[Document]) -> str:
    """Reading them all would cost as much as counting them, so as in Git their stamps stand in."""
    states = [(one.member or one.uri, one.size, one.stamp) for one in documents]
    classes = {id(one.classes): one.classes for one in documents}
    return hashlib.sha256(msgspec.json.encode([states, *classes.values()])).hexdigest()
