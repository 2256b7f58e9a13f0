"""word2vec's binary format: a header line, then each token, a space and its raw floats."""

import re
from typing import BinaryIO

import numpy as np

from vico.errors import VicoError
from vico.formats.vector_files import MAX_LINE_BYTES, Blocks, check_size
from vico.formats.vector_files.text import BYTES_PER_BLOCK, HEADER, count_numbers, decode_token
from vico.vectors import Floats


def recognizes(head: bytes) -> bool:
    """It has the same header as the text format, so tell them apart by the first vector."""
    if not (header := HEADER.match(head)):
        return False
    dim, body = int(header[2]), head[header.end() :].lstrip()
    if count_numbers(body.partition(b"\n")[0]) >= min(dim, 3):
        return False
    # Text with a faulty first line should get the text reader's message.
    return bool(re.search(rb"[^ -~\s]", body.partition(b" ")[2][: max(4 * dim, 64)]))


def read(stream: BinaryIO, name: str, keeps_all: bool) -> Blocks:
    promised, dim = map(int, stream.readline().split())
    check_size(name, promised * keeps_all, dim)
    found, rest = 0, b""
    while len(rest) < MAX_LINE_BYTES and (more := stream.read(BYTES_PER_BLOCK)):
        content, start, tokens, rows = rest + more, 0, [], []
        while (space := content.find(b" ", start)) >= 0:
            if (end := space + 1 + 4 * dim) > len(content):
                break
            found += 1
            try:
                tokens.append(decode_token(content[start:space].lstrip(b"\n")))
            except UnicodeDecodeError as error:
                raise VicoError(f"{name}, vector {found:,}: {error}.") from None
            rows.append(content[space + 1 : end])
            start = end
        rest = content[start:]
        yield tokens, np.frombuffer(b"".join(rows), "<f4").reshape(-1, dim)
    if found != promised or rest.strip():
        raise VicoError(
            f"{name} has {found:,} whole vectors, but its first line promises {promised:,}. "
            "Was it cut off?"
        )


def write(stream: BinaryIO, tokens: list[str], vectors: Floats) -> None:
    stream.write(b"%d %d\n" % vectors.shape)
    for token, row in zip(tokens, vectors.astype("<f4", copy=False), strict=True):
        stream.write(b"%s %s\n" % (token.encode(), row.tobytes()))
