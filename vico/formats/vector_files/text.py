"""GloVe, word2vec and fastText text: a token and its numbers on each line, perhaps a header."""

import codecs
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import takewhile
from typing import BinaryIO, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from pyarrow import csv

from vico.errors import VicoError
from vico.formats.vector_files import MAX_LINE_BYTES, ROWS_PER_BLOCK, Blocks, check_size
from vico.io.arrow_memory import reader_of_copy
from vico.vectors import Floats

BYTES_PER_BLOCK = 2 << 20
CUT_MARK = "\N{REPLACEMENT CHARACTER}"
HEADER = re.compile(rb"\s*(\d+)[ \t]+([1-9]\d*)[ \t\r]*\n")

Item = TypeVar("Item")
Result = TypeVar("Result")


class Lines(NamedTuple):
    first_number: int
    content: list[bytes]


def read(stream: BinaryIO, name: str, wanted: set[str] | None) -> Blocks:
    """`wanted` only saves work: most lines of other tokens are skipped without parsing."""
    lines = _next_lines(stream, name, 1) or [b""]
    lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
    start = next((number for number, line in enumerate(lines) if line.strip()), 0)
    if header := HEADER.fullmatch(lines[start]):
        dim, lines[start] = int(header[2]), b"\n"
    else:
        dim = _usual_width(lines[start : start + 25])
    if not 0 < dim <= max(map(len, lines)):
        raise VicoError(
            f"{name} holds no word vectors: expected UTF-8 text with, on each line, "
            "a word and then numbers, separated by spaces."
        )
    check_size(name, int(header[1]) if header and wanted is None else 0, dim)
    found = 0

    def blocks(lines: list[bytes]) -> Iterator[Lines]:
        nonlocal found
        number = 1
        while lines:
            yield Lines(number, lines)
            number += len(lines)
            found += sum(not line.isspace() for line in lines)
            lines = _next_lines(stream, name, number)

    starts = (
        None
        if wanted is None
        else {word.encode(errors="replace").partition(b" ")[0] for word in wanted}
    )
    yield from _in_threads(partial(_parse, name=name, dim=dim, starts=starts), blocks(lines))
    if header and found != int(header[1]):
        raise VicoError(
            f"{name} has {found:,} vectors, but its first line promises {int(header[1]):,}. "
            "Was it cut off?"
        )


def write(stream: BinaryIO, tokens: list[str], vectors: Floats, *, header: bool) -> None:
    """Numbers get the fewest digits that read back exactly."""
    import pyarrow.compute as pc

    def render(start: int) -> bytes:
        rows = slice(start, start + ROWS_PER_BLOCK)
        numbers = pa.array(vectors[rows].ravel()).cast(pa.string())
        offsets = np.arange(0, len(numbers) + 1, vectors.shape[1], dtype=np.int32)
        joined = pc.binary_join(pa.ListArray.from_arrays(offsets, numbers), " ").to_pylist()
        return "".join(map("{} {}\n".format, tokens[rows], joined)).encode()

    if header:
        stream.write(b"%d %d\n" % vectors.shape)
    for block in _in_threads(render, range(0, len(tokens), ROWS_PER_BLOCK)):
        stream.write(block)


def decode_token(token: bytes) -> str:
    """word2vec cuts long tokens by bytes. Half a character at the end becomes CUT_MARK."""
    word, used = codecs.utf_8_decode(token, "strict", False)
    return word + CUT_MARK * (used < len(token))


def _next_lines(stream: BinaryIO, name: str, first_number: int) -> list[bytes]:
    lines = io.BytesIO(stream.read(BYTES_PER_BLOCK)).readlines()
    if lines and not lines[-1].endswith(b"\n"):
        lines[-1] += stream.readline(MAX_LINE_BYTES)
        if len(lines[-1]) >= MAX_LINE_BYTES:
            raise VicoError(
                f"{name}, line {first_number + len(lines) - 1:,}: longer than the limit of "
                f"{MAX_LINE_BYTES >> 20} MB. Each word needs a line that ends in LF or CRLF."
            )
    return lines


def _parse(
    lines: Lines, name: str, dim: int, starts: set[bytes] | None
) -> tuple[list[str], Floats]:
    kept = [stripped for line in lines.content if (stripped := line.strip())]
    if starts is not None:
        # The last line is always parsed, so that a cut-off file is noticed.
        kept = [line for line in kept[:-1] if line.split(None, 1)[0] in starts] + kept[-1:]
    try:
        return _parse_regular(kept, dim)
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return _parse_plainly(lines, name, dim)


def _parse_regular(lines: list[bytes], dim: int) -> tuple[list[str], Floats]:
    """Arrow's CSV reader, for blocks in which every line has exactly dim + 1 fields."""
    columns = [str(column) for column in range(dim)]
    content = b"\n".join([*lines, b""]).replace(b"\t", b" ")
    table = csv.read_csv(
        reader_of_copy(content),
        csv.ReadOptions(
            column_names=["token", *columns], use_threads=False, block_size=len(content) + 1
        ),
        csv.ParseOptions(delimiter=" ", quote_char=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(columns, pa.float32()),
            include_columns=columns,
            null_values=[],
        ),
    )
    if len(table) != len(lines):
        raise pa.ArrowInvalid("a carriage return inside a line")
    tokens = [line.split(None, 1)[0].decode() for line in lines]
    return tokens, np.asarray(table.combine_chunks().to_batches()[0].to_tensor())


def _parse_plainly(lines: Lines, name: str, dim: int) -> tuple[list[str], Floats]:
    """Line by line: for tokens that hold spaces, for odd spacing, and to say what is wrong."""
    tokens, rows = [], []
    for number, line in enumerate(lines.content, lines.first_number):
        if line.isspace():
            continue
        token, *fields = line.strip().rsplit(None, dim)
        if line[:1].isspace() and len(fields) == dim - 1 and _is_number(token):
            token, fields = b"", [token, *fields]  # Its word was a blank or a line break.
        try:
            if b"\r" in line.strip():
                raise ValueError("lines must end in LF or CRLF, not in CR alone")
            if len(fields) < dim or _holds_stray_values(token, fields):
                found = sum(map(_is_number, line.split()[1:]))
                raise ValueError(f"expected a word and {dim} numbers, found {found} numbers")
            rows.append([float(field) for field in fields])
            tokens.append(decode_token(token))
        except ValueError as error:
            raise VicoError(f"{name}, line {number:,}: {error}.") from None
    with np.errstate(over="ignore"):  # The caller refuses infinities.
        return tokens, np.array(rows, np.float32).reshape(-1, dim)


def _holds_stray_values(token: bytes, fields: list[bytes]) -> bool:
    """`route 66` before decimals is a token; `dog 0.25` is a line with a number too many."""
    return any(
        _is_number(piece) and (not piece.isdigit() or any(map(bytes.isdigit, fields)))
        for piece in token.split()[1:]
    )


def _usual_width(lines: list[bytes]) -> int:
    widths = Counter(count_numbers(line) for line in lines if line.strip())
    return max(widths, key=widths.__getitem__, default=0)


def count_numbers(line: bytes) -> int:
    return len(list(takewhile(_is_number, reversed(line.split()[1:]))))


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """An ordered map that, unlike Executor.map, takes only a few items ahead."""
    threads = min(pa.cpu_count(), 8)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
