"""Reading many small files quickly: loose, on S3 or in one zip."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO

from spark_jobs.listing.documents import Document
from vico._runtime import memory
from vico.io import archives, storage

HEAD_BYTES = 64 << 10  # all of most files that describe one image
_REQUESTS_AT_ONCE = 16
_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class Opener:
    """For the documents of one split, which are all loose, or all in the same zip."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self.archive = storage.open_zip(documents[0].uri) if documents[0].member else None

    def heads(self) -> Iterator[tuple[Document, bytes]]:
        if self.archive or not storage.is_s3(self.documents[0].uri):
            yield from zip(self.documents, map(self._head, self.documents), strict=True)
            return
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            for start in range(0, len(self.documents), 16 * _REQUESTS_AT_ONCE):
                some = self.documents[start : start + 16 * _REQUESTS_AT_ONCE]
                yield from zip(some, threads.map(self._head, some), strict=True)

    def rest(self, document: Document) -> Iterator[bytes]:
        """After its head, in pieces."""
        with self._open(document) as stream:
            stream.read(HEAD_BYTES)
            yield from iter(lambda: stream.read(HEAD_BYTES), b"")

    def whole(self, document: Document, head: bytes) -> bytes:
        if len(head) < HEAD_BYTES:
            return head
        advice = "Split it, or save it as JSON Lines."
        if not self.archive:
            return storage.read_whole(document.uri, memory_per_byte=2, advice=advice)
        memory.require(2 * document.size, f"Reading {document.path}", advice)
        with self._open(document) as stream:
            return stream.read()

    def _head(self, document: Document) -> bytes:
        uri = document.uri
        if not document.member and uri.endswith((".txt", ".xml", ".json")) and "://" not in uri:
            try:  # The usual way takes ten times as long as reading a small file.
                descriptor = os.open(uri, _READ_ONLY)
                try:
                    return os.read(descriptor, HEAD_BYTES)
                finally:
                    os.close(descriptor)
            except OSError:
                pass  # The usual way says why.
        with self._open(document, HEAD_BYTES) as stream:
            return stream.read(HEAD_BYTES)

    @contextmanager
    def _open(self, document: Document, buffer_bytes: int = 4 << 20) -> Iterator[IO[bytes]]:
        if self.archive:
            with archives.damage_explained(document.path, "zip"):
                yield self.archive.open(document.member)
        else:
            with storage.open_stream(document.uri, buffer_bytes=buffer_bytes) as stream:
                yield stream
