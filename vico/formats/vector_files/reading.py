"""Telling the formats apart by their first bytes, and the checks that all of them share."""

import codecs
import io
import json
import logging
import posixpath
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, cast
from zipfile import BadZipFile

import numpy as np

from vico.errors import VicoError
from vico.formats.vector_files import PARTS_SUFFIX, Blocks, arrays, binary, check_size, text
from vico.io import storage
from vico.vectors import Floats, Vectors

log = logging.getLogger("vico")

HEAD_BYTES = 1 << 16
PARSING_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    EOFError,
    RuntimeError,
    BadZipFile,
    zlib.error,
)
REFUSED_BEGINNINGS = {
    b"\xba\x16\x4f\x2f": "a fastText model; give its .vec file",
    b"\x93NUMPY": "a NumPy array without words; save `words` and `vectors` in one .npz file",
    b"\x80": "a pickle; in gensim, write it with save_word2vec_format",
    b"\x1f\x8b": "compressed; end its name in .gz",
    codecs.BOM_UTF16_LE: "UTF-16 text; save it as UTF-8",
    codecs.BOM_UTF16_BE: "UTF-16 text; save it as UTF-8",
}


def read_file(uri: str, wanted: set[str] | None) -> Vectors:
    record: dict[str, Any] = {}
    try:
        if storage.exists(uri + PARTS_SUFFIX):
            record = json.loads(storage.read_bytes(uri + PARTS_SUFFIX))
        with _open(uri) as stream:
            words, matrix = _collect(_blocks(stream, uri, wanted, record), uri, wanted)
        parts, visual_words = record.get("parts", {}), set(record.get("visual_words", ()))
    except (*PARSING_ERRORS, OSError) as error:
        if isinstance(error, VicoError):
            raise
        raise VicoError(f"{uri} is damaged, or not a vector file: {error}") from error
    if parts and sum(parts.values()) != matrix.shape[1]:
        raise VicoError(
            f"{uri}{PARTS_SUFFIX} describes {sum(parts.values())} dimensions, but the vectors "
            f"have {matrix.shape[1]}. Delete it if it is left from another export."
        )
    return Vectors(words, matrix, parts=parts, visual_words=visual_words.intersection(words))


@contextmanager
def _open(uri: str) -> Iterator[io.BufferedReader]:
    file, member = storage.file_and_member(uri)
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(storage.open_stream(file, member))
        except VicoError as error:
            if uri.lower().endswith(".zip") and storage.exists(uri) and not error.__cause__:
                raise VicoError(f"{error} Choose one as {uri}/NAME.") from None
            raise
        yield io.BufferedReader(cast(io.RawIOBase, opened), HEAD_BYTES)


def _blocks(
    stream: io.BufferedReader, uri: str, wanted: set[str] | None, record: dict[str, Any]
) -> Blocks:
    head, keeps_all = stream.peek(HEAD_BYTES), wanted is None
    for beginning, what in REFUSED_BEGINNINGS.items():
        if head.startswith(beginning):
            raise VicoError(f"{uri} is {what}.")
    if head.startswith(b"PK\x03\x04"):
        return arrays.read_numpy(stream, uri, keeps_all)
    if head.startswith(b"PAR1\x15"):
        return arrays.read_parquet(stream, uri, keeps_all)
    if head.startswith(b"\x89HDF"):
        return arrays.read_authors(
            stream, posixpath.dirname(storage.absolute(uri)), record, keeps_all
        )
    if binary.recognizes(head):
        return binary.read(stream, uri, keeps_all)
    return text.read(stream, uri, wanted)


def _collect(blocks: Blocks, uri: str, wanted: set[str] | None) -> tuple[list[str], Floats]:
    kept: dict[str, None] = {}
    repeated, blank, dim = [], 0, 0
    values = bytearray()  # It grows in place; concatenating blocks would double the memory.
    for words, block in blocks:
        if block.ndim != 2 or len(block) != len(words) or dim not in (0, block.shape[1]):
            raise ValueError(f"{len(words):,} words go with an array of shape {block.shape}")
        dim, rows = block.shape[1], []
        for row, word in enumerate(words):
            if not word:
                blank += 1
            elif word in kept:
                repeated.append(word)
            elif wanted is None or word in wanted:
                kept[word] = None
                rows.append(row)
        block = block[rows].astype(np.float32, order="C", copy=False)
        if not (is_finite := np.isfinite(block).all(axis=1)).all():
            word = words[rows[is_finite.argmin()]]
            raise VicoError(f"{uri}: the vector of {word!r} holds NaN or infinity.")
        check_size(uri, len(kept), dim)
        values += block.data
    if not dim or (wanted is None and not kept):
        raise VicoError(f"{uri} holds no word vectors.")
    if repeated:
        log.warning(
            f"{uri}: ignored {len(repeated):,} later vector(s) of a word that already had one, "
            f"such as {repeated[0]!r}."
        )
    if blank:
        log.warning(f"{uri}: skipped {blank:,} vector(s) with no word.")
    if cut := [word for word in kept if word.endswith(text.CUT_MARK)]:
        log.warning(
            f"{uri}: {len(cut):,} word(s) end in half a UTF-8 character, which was replaced, "
            f"such as {cut[0]!r}."
        )
    return list(kept), np.frombuffer(values, np.float32).reshape(-1, dim)
