"""One record for a folder of many small files, so that a manifest stays short."""

import hashlib

import msgspec

from spark_jobs.listing.documents import Document, shared_parts


def common_glob(documents: list[Document]) -> str:
    folders = {document.uri.rpartition("/")[0] for document in documents}
    return "/".join([*shared_parts(folders), "**"])


def checksum_of_many(documents: list[Document]) -> str:
    """Reading them all would cost as much as counting them, so as in Git their stamps stand in."""
    states = [(one.member or one.uri, one.size, one.stamp) for one in documents]
    classes = {id(one.classes): one.classes for one in documents}
    return hashlib.sha256(msgspec.json.encode([states, *classes.values()])).hexdigest()
