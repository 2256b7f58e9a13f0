"""The rows under the header of a CSV or TSV file, whole or between two byte offsets."""

import codecs
import csv
import io
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import pyarrow as pa

from vico.errors import VicoError
from vico.io import storage
from vico.io.arrow_memory import reader_of_copy
from vico.io.storage import Uri
from vico.io.tables.quoting import MAX_CELL_CHARACTERS, MisplacedQuote, quoting_of

DELIMITERS = "\t,;|"
HEADER_SEARCH_LINES = 30
MAX_LINE_BYTES = 1 << 20
BLOCK_BYTES = 16 << 20
WINDOW_BYTES = 1 << 20  # longer than any cell, so one with no quote lies outside all quotes
SAMPLE_ROWS = 5_000
_SAMPLE_BYTES = 256 << 10

Row = list[str]


@dataclass(frozen=True)
class TextFile:
    uri: Uri
    member: str | None = None
    encoding: str | None = None  # None is UTF-8 too, where no flag could say otherwise

    @property
    def name(self) -> str:
        return f"{self.uri} ({self.member})" if self.member else str(self.uri)

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding or "utf-8").name in ("utf-8", "utf-8-sig")

    @contextmanager
    def reader(self, offset: int = 0) -> Iterator[Callable[[int], bytes]]:
        """A function that reads on from `offset`. It gives, and offsets count, bytes of UTF-8."""
        with storage.open_stream(self.uri, self.member) as stream:
            if self.is_utf8:
                stream.seek(offset) if stream.seekable() else stream.read(offset)
                yield stream.read
                return
            try:
                text = io.TextIOWrapper(stream, self.encoding, newline="")
                while offset > 0 and (character := text.read(1)):
                    offset -= len(character.encode())
                yield lambda size: text.read(size).encode()
            except UnicodeError as error:
                raise self.undecodable(error) from None

    def undecodable(self, error: UnicodeError) -> VicoError:
        if not (self.is_utf8 and isinstance(error, UnicodeDecodeError)):
            return VicoError(
                f"{self.name} is not {self.encoding} text, as --encoding says: {error}."
            )
        near = error.object[max(0, error.start - 20) : error.end + 20]
        is_csv = storage.plain_name(self.member or self.uri).endswith(".csv")
        remedy = "Save it as UTF-8" + ' (in Excel, as "CSV UTF-8")' * is_csv
        if self.encoding:
            remedy += (
                ", or name its encoding: --encoding cp1252 is Windows' for Western Europe, and "
                "--encoding utf-16 is Excel's Unicode Text"
            )
        return VicoError(f"{self.name} is not UTF-8 text, near {near!r}. {remedy}.")

    def sheets(self) -> list["TextSheet"]:
        """Each way to take one of the first lines for the header, the likeliest first."""
        with self.reader() as read:
            head = read(MAX_LINE_BYTES + 1)
        require_short_lines(head, self.name)
        lines = head.splitlines(keepends=True)[:HEADER_SEARCH_LINES] if head else []
        try:
            codecs.utf_8_decode(head)  # which allows a character to be cut at the end
        except UnicodeDecodeError as error:
            raise self.undecodable(error) from None
        texts = [line.decode(errors="ignore").replace("\ufeff", "") for line in lines]
        sheets = []
        for at in range(len(lines)):
            for delimiter in DELIMITERS:
                reader = csv.reader(texts[at:], delimiter=delimiter, skipinitialspace=True)
                try:
                    row = next(reader)
                except csv.Error:
                    continue
                if len(row) > 1 or delimiter == ("\t" if ".tsv" in self.name.lower() else ","):
                    edges = [sum(map(len, lines[:end])) for end in (at, at + reader.line_num)]
                    sheets.append(TextSheet(self, delimiter, row, *edges))
        return sorted(sheets, key=lambda sheet: len(sheet.header) < 2)


@dataclass(frozen=True)
class TextSheet:
    file: TextFile
    delimiter: str
    header: Row
    header_start: int
    data_start: int

    def as_data(self, header: Row) -> Self:
        """For a table with no header: the row that was taken for one is its first."""
        return replace(self, header=header, data_start=self.header_start)

    def sample(self) -> list[Row]:
        """The first rows. The same for every task, so that all read the table in one way."""
        blocks = self._blocks(self.data_start, math.inf, _SAMPLE_BYTES)
        return next((self._rows(*block, least=0, most=SAMPLE_ROWS) for block in blocks), [])

    def rows(self, least: int) -> Iterator[list[Row]]:
        """Batches of rows as wide as the header. One with fewer than `least` cells is an error."""
        return (
            self._rows(*block, least) for block in self._blocks(self.data_start, math.inf, 1 << 20)
        )

    def columns(
        self, positions: Sequence[int], least: int, start: int = 0, end: float = math.inf
    ) -> Iterator[dict[int, pa.Array]]:
        """Batches of some columns. Ranges of bytes that cover the file share out its rows."""
        if self.file.is_utf8:
            first, last = self._boundary(start), self._boundary(end)
        else:  # offsets mean nothing, so the first task reads it all
            first, last = math.inf if start else self.data_start, math.inf
        for block, line_of in self._blocks(int(first), last, BLOCK_BYTES) if first < last else ():
            if not (found := self._parsed_by_arrow(block, positions)):
                rows = self._rows(block, line_of, least)
                found = [pa.array([row[at] for row in rows], pa.string()) for at in positions]
            yield dict(zip(positions, found, strict=True))

    def _boundary(self, offset: float) -> float:
        """The start of a row near `offset`, on which the tasks before and after it agree."""
        if offset <= self.data_start or offset == math.inf:
            return max(offset, self.data_start)
        at = math.ceil(offset / WINDOW_BYTES) * WINDOW_BYTES
        if at >= storage.file_info(self.file.uri).size:
            return math.inf
        with self.file.reader(at) as read:
            while len(window := read(WINDOW_BYTES)) == WINDOW_BYTES:
                if start := quoting_of(self.delimiter).start_of_a_row(window):
                    return at + start
                at += WINDOW_BYTES
        return math.inf

    def _blocks(
        self, start: int, end: float, size: int
    ) -> Iterator[tuple[bytes, Callable[[int], int]]]:
        """Whole, well-quoted rows, and a function that numbers their lines as in the file."""
        lines_read, pending, left = 0, b"", end - start

        def line_of(line_in_block: int) -> int:
            lines, unread = 0, start
            with self.file.reader() as read:
                while unread > 0 and (piece := read(min(unread, BLOCK_BYTES))[:unread]):
                    lines, unread = lines + _line_count(piece), unread - len(piece)
            return lines + lines_read + line_in_block

        with self.file.reader(start) as read:
            while left:
                more = read(wanted := int(min(size, left)))
                left = left - len(more) if len(more) >= wanted else 0
                text = pending + more
                require_short_lines(text, self.file.name)
                cut = (text.rfind(b"\n") + 1 or text.rfind(b"\r") + 1) if left else len(text)
                try:
                    block, pending = quoting_of(self.delimiter).whole_rows(
                        self._checked(text[:cut]), len(self.header), is_last=not left
                    )
                except MisplacedQuote as error:
                    raise VicoError(
                        f"{self.file.name}, line {line_of(_line_count(error.args[0]) + 1)}: a "
                        "quote is left open or misplaced."
                    ) from None
                pending += text[cut:]
                if block:
                    yield block, line_of
                lines_read += _line_count(block) if left else 0

    def _checked(self, text: bytes) -> bytes:
        if text.isascii():
            return text
        try:
            text.decode()
        except UnicodeDecodeError as error:
            raise self.file.undecodable(error) from None
        return text.replace(codecs.BOM_UTF8, b"")  # where files were joined end to end

    def _parsed_by_arrow(self, block: bytes, positions: Sequence[int]) -> list[pa.Array] | None:
        """None if a row is ragged or a cell too long: the csv module pads it or names its line."""
        import pyarrow.compute as pc
        import pyarrow.csv

        names = [str(at) for at in range(len(self.header))]
        wanted = dict.fromkeys(map(str, positions), pa.string())
        try:
            table = pyarrow.csv.read_csv(
                reader_of_copy(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=wanted, include_columns=list(wanted)
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        longest = max(pc.max(pc.binary_length(column)).as_py() or 0 for column in columns)
        return columns if longest <= MAX_CELL_CHARACTERS else None

    def _rows(
        self, block: bytes, line_of: Callable[[int], int], least: int, most: int | None = None
    ) -> list[Row]:
        reader = csv.reader(
            io.StringIO(block.decode(), newline=""), delimiter=self.delimiter, skipinitialspace=True
        )
        rows, width = [], len(self.header)
        try:
            for row in islice(reader, most):
                if not (row and (row[0].strip() or "".join(row).strip())):
                    continue
                if len(row) != width:
                    if len(row) < least or "".join(row[width:]).strip():
                        raise VicoError(
                            f"{self.file.name}, line {line_of(reader.line_num)}: {len(row)} cells "
                            f"where the table has {width} columns: "
                            f"{self.delimiter.join(row)[:80]!r}. The file is cut off, or a cell "
                            f"that holds {self.delimiter!r} needs quotes."
                        )
                    row += [""] * (width - len(row))
                rows.append(row)
        except csv.Error:
            raise VicoError(
                f"{self.file.name}, line {line_of(reader.line_num)}: a cell is past the limit of "
                f"{csv.field_size_limit():,} characters, or a quote is left open."
            ) from None
        return rows


def _line_count(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def require_short_lines(text: bytes, name: str) -> None:
    start = 0
    while (end := start + MAX_LINE_BYTES) < len(text):
        if not (after := text.rfind(b"\n", start, end) + 1 or text.rfind(b"\r", start, end) + 1):
            raise VicoError(
                f"{name} has a line past the limit of {MAX_LINE_BYTES:,} bytes; it starts "
                f"{text[start : start + 60].decode(errors='replace')!r}."
            )
        start = after
