"""CSV and TSV files as people and spreadsheets save them. Every cell stays text."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import NamedTuple

from vico import storage
from vico.errors import VicoError
from vico.storage import Uri

DELIMITERS = "\t,;|"
HEADER_SEARCH_LINES = 30
MAX_LINE_CHARACTERS = 1 << 20
_BATCH_ROWS = 2_000  # few enough to stay in the processor's cache

Names = Mapping[str, Sequence[str]]


class _Layout(NamedTuple):
    lines_before_data: int
    delimiter: str
    first_row: list[str]
    positions: dict[str, int]


@contextmanager
def open_text(uri: Uri, member: str | None = None) -> Iterator[io.TextIOWrapper]:
    with storage.open_stream(uri, member) as stream:
        try:
            yield io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 20) : error.end + 20]
            raise VicoError(f"{uri} is not UTF-8 text, near {near!r}. Save it as UTF-8.") from None


def lines_of(text: io.TextIOWrapper, uri: Uri) -> Iterator[str]:
    """Like iterating over `text`, which would hold a line of any length."""

    def next_lines() -> list[str]:
        lines = io.StringIO(text.read(1 << 16), newline="").readlines()
        if lines and not lines[-1].endswith("\n"):
            lines[-1:] = io.StringIO(lines[-1] + text.readline(MAX_LINE_CHARACTERS), newline="")
            if len(lines[-1]) >= MAX_LINE_CHARACTERS:
                raise VicoError(
                    f"{uri} has a line past the limit of {MAX_LINE_CHARACTERS:,} characters; "
                    f"it starts {lines[-1][:60]!r}."
                )
        return lines

    return chain.from_iterable(iter(next_lines, []))


def read_columns(
    uri: Uri,
    required: Names,
    optional: Names | None = None,
    *,
    is_data: Callable[[list[str]], bool] | None = None,
    advice: str = "",
    member: str | None = None,
) -> Iterator[dict[str, list[str]]]:
    """Batches of the wanted columns, each given as a key and the headings it may have.

    The header is the first line that has every required column; title rows above it and empty
    rows are skipped. Without one, a first row that `is_data` accepts starts a table whose
    columns are the required ones, in order.
    """
    with open_text(uri, member) as text:
        lines = lines_of(text, uri)
        head = list(islice(lines, HEADER_SEARCH_LINES))
        layout = _with_header(uri, head, required, optional or {})
        has_header = layout is not None
        skipped, delimiter, header, positions = layout or _without_header(
            uri, head, required, is_data, advice
        )
        rows = csv.reader(
            chain(head[skipped:], lines), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        least, most = 1 + max(positions[key] for key in required), len(header)
        batch: list[list[str]] = []
        line = 0
        try:
            for row in rows:
                line = rows.line_num
                if len(row) != most or not row[0]:
                    if not "".join(row).strip():
                        continue
                    if len(row) < least or "".join(row[most:]).strip():
                        raise VicoError(
                            f"{uri}, line {skipped + line}: {len(row)} cells where the table has "
                            f"{most} columns: {delimiter.join(row)[:80]!r}. The file is cut off, "
                            f"or a cell that holds {delimiter!r} needs quotes."
                        )
                    row += [""] * (most - len(row))
                if has_header and row == header:  # files joined end to end
                    continue
                batch.append(row)
                if len(batch) == _BATCH_ROWS:
                    yield {key: [row[at] for row in batch] for key, at in positions.items()}
                    batch = []
        except csv.Error as error:
            cause = (
                f"a cell is past the limit of {csv.field_size_limit():,} characters, "
                "or a quote is left open"
                if "field limit" in str(error)
                else f"a quote is left open or misplaced ({error})"
            )
            raise VicoError(f"{uri}, line {skipped + line + 1}: {cause}.") from None
        if batch:
            yield {key: [row[at] for row in batch] for key, at in positions.items()}


def find_columns(
    header: Sequence[str], required: Names, optional: Names, uri: Uri
) -> dict[str, int] | None:
    """Each key's position, if all the required are there. A key's first heading beats the rest."""
    headings = [_heading(cell) for cell in header]
    matches = {}
    for key, names in {**required, **optional}.items():
        wanted = [_heading(name) for name in names]
        wanted = wanted[:1] if wanted[0] in headings else wanted
        if found := [index for index, heading in enumerate(headings) if heading in wanted]:
            matches[key] = found
    if not matches.keys() >= required.keys():
        return None
    for key, found in matches.items():
        if len(found) > 1:
            rivals = " and ".join(repr(header[index]) for index in found)
            raise VicoError(f"{uri}: the columns {rivals} could each be the {key} column.")
    return {key: found[0] for key, found in matches.items()}


def _heading(cell: str) -> str:
    return re.sub(r"[\s_-]+", "", cell.casefold())


def _candidate_rows(head: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    for index, line in enumerate(head):
        for delimiter in DELIMITERS:
            if delimiter in line and len(line) < csv.field_size_limit():
                row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                yield index, delimiter, row


def _with_header(uri: Uri, head: list[str], required: Names, optional: Names) -> _Layout | None:
    for index, delimiter, row in _candidate_rows(head):
        if positions := find_columns(row, required, optional, uri):
            return _Layout(index + 1, delimiter, row, positions)
    return None


def _without_header(
    uri: Uri,
    head: list[str],
    required: Names,
    is_data: Callable[[list[str]], bool] | None,
    advice: str,
) -> _Layout:
    for index, delimiter, row in _candidate_rows(head):
        if is_data and len(row) >= len(required) and is_data(row):
            return _Layout(index, delimiter, row, {key: at for at, key in enumerate(required)})
    first = next((line.strip() for line in head if line.strip()), None)
    if first is None:
        raise VicoError(f"{uri} is empty.")
    wanted = " and ".join(repr(names[0]) for names in required.values())
    cause = f"{uri} has no header with the columns {wanted}; it starts {first[:100]!r}."
    raise VicoError(f"{cause} {advice}".strip())
