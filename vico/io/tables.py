"""CSV, TSV and workbooks as people and spreadsheets save them. Every cell stays text."""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice

from vico.errors import VicoError
from vico.io import storage, workbooks
from vico.io.storage import Uri

DELIMITERS = "\t,;|"
HEADER_SEARCH_LINES = 30
MAX_LINE_CHARACTERS = 1 << 20
_BATCH_ROWS = 2_000  # few enough to stay in the processor's cache

Names = Mapping[str, Sequence[str]]
Row = list[str]
LeastCells = Callable[[Row], int | None]
Batches = Iterator[tuple[Row, list[Row]]]
_Layout = tuple[int, str, Row]  # how many rows come before, the delimiter, and a row

log = logging.getLogger("vico")


@contextmanager
def open_text(
    uri: Uri, member: str | None = None, encoding: str = "utf-8"
) -> Iterator[io.TextIOWrapper]:
    with storage.open_stream(uri, member) as stream:
        try:
            yield io.TextIOWrapper(
                stream, encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline=""
            )
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 20) : error.end + 20]
            is_csv = storage.plain_name(uri).endswith(".csv")
            remedy = "Save it as UTF-8" + (' (in Excel, as "CSV UTF-8").' if is_csv else ".")
            raise VicoError(f"{uri} is not UTF-8 text, near {near!r}. {remedy}") from None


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
    is_data: Callable[[Row], bool] | None = None,
    advice: str = "",
    encoding: str = "utf-8",
) -> Iterator[dict[str, list[str]]]:
    """Batches of the wanted columns, each given as a key and the headings it may have.

    Without a header, a first row that `is_data` accepts starts a table whose columns are the
    required ones, in order.
    """

    def positions(header: Row) -> dict[str, int]:
        return _find_columns(header, required, optional or {}, uri)

    def least_cells(header: Row) -> int | None:
        found = positions(header)
        return 1 + max(found[key] for key in required) if found else None

    def warn(sheet: str) -> None:
        log.warning(f"Passed over the sheet {sheet!r} of {uri}: it lacks the columns.")

    wanted = [names[0] for names in required.values()]
    for header, rows in read_rows(
        uri, least_cells, wanted, warn, is_data=is_data, advice=advice, encoding=encoding
    ):
        yield {key: [row[at] for row in rows] for key, at in positions(header).items()}


def read_rows(
    uri: Uri,
    least_cells: LeastCells,
    wanted: Row,
    on_skipped_sheet: Callable[[str], None],
    *,
    is_data: Callable[[Row], bool] | None = None,
    advice: str = "",
    member: str | None = None,
    encoding: str = "utf-8",
) -> Batches:
    """A header, and a batch of rows as wide as it. Title rows and empty rows are skipped.

    The header is the first row for which `least_cells` says how many cells a row must have.
    `wanted` is the header that errors ask for, and that a table without one is given.
    """

    def find_header(candidates: list[_Layout]) -> _Layout | None:
        for index, delimiter, row in candidates:
            if least_cells(row):
                return index + 1, delimiter, row
        for index, delimiter, row in candidates:
            if is_data and len(row) >= len(wanted) and is_data(row):
                return index, delimiter, wanted + [""] * (len(row) - len(wanted))
        return None

    def no_header(head: Iterable[str]) -> VicoError:
        if not (first := next(filter(None, map(str.strip, head)), None)):
            return VicoError(f"{uri} is empty.")
        listed = " and ".join(map(repr, wanted))
        cause = f"{uri} has no header with the columns {listed}; it starts {first[:100]!r}."
        return VicoError(f"{cause} {advice}".strip())

    if storage.plain_name(member or uri).endswith(workbooks.SUFFIXES):
        sheets = {name: rows for name, rows in workbooks.visible_sheets(uri, member) if rows}
        headers = {
            name: find_header([(at, "", row) for at, row in enumerate(rows[:HEADER_SEARCH_LINES])])
            for name, rows in sheets.items()
        }
        if not any(headers.values()):
            raise no_header(",".join(row).strip(",") for row in chain(*sheets.values()))
        for name, found in headers.items():
            if found:
                yield from _batches(sheets[name][found[0] :], found[2])
            else:
                on_skipped_sheet(name)
        return

    with open_text(uri, member, encoding) as text:
        lines = lines_of(text, uri)
        head = list(islice(lines, HEADER_SEARCH_LINES))
        if not (found := find_header(list(_candidate_rows(head)))):
            raise no_header(head)
        skipped, _, header = found
        rows = _whole_rows(uri, chain(head[skipped:], lines), found, least_cells(header) or 0)
        yield from _batches(rows, header)


def plain_heading(cell: str) -> str:
    return re.sub(r"[\s_-]+", "", cell.casefold())


def columns_called(header: Sequence[str], names: Sequence[str]) -> list[int]:
    """The columns with the first of these names, or else with any."""
    headings, wanted = [*map(plain_heading, header)], [*map(plain_heading, names)]
    wanted = wanted[:1] if wanted[0] in headings else wanted
    return [at for at, heading in enumerate(headings) if heading in wanted]


def _whole_rows(uri: Uri, lines: Iterable[str], layout: _Layout, least: int) -> Iterator[Row]:
    skipped, delimiter, header = layout
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, most = 0, len(header)
    try:
        for row in rows:
            line = rows.line_num
            if len(row) != most and "".join(row).strip():
                if len(row) < least or "".join(row[most:]).strip():
                    raise VicoError(
                        f"{uri}, line {skipped + line}: {len(row)} cells where the table has "
                        f"{most} columns: {delimiter.join(row)[:80]!r}. The file is cut off, "
                        f"or a cell that holds {delimiter!r} needs quotes."
                    )
                row += [""] * (most - len(row))
            yield row
    except csv.Error as error:
        cause = f"a quote is left open or misplaced ({error})"
        if "field limit" in str(error):
            limit = f"{csv.field_size_limit():,} characters"
            cause = f"a cell is past the limit of {limit}, or a quote is left open"
        raise VicoError(f"{uri}, line {skipped + line + 1}: {cause}.") from None


def _batches(rows: Iterable[Row], header: Row) -> Batches:
    # The header comes again where files were joined end to end.
    data = (
        row for row in rows if row and (row[0].strip() or "".join(row).strip()) and row != header
    )
    while batch := list(islice(data, _BATCH_ROWS)):
        yield header, batch


def _find_columns(header: Row, required: Names, optional: Names, uri: Uri) -> dict[str, int]:
    """Each key's position, if all the required are there."""
    wanted = {**required, **optional}
    matches = {key: found for key in wanted if (found := columns_called(header, wanted[key]))}
    if not matches.keys() >= required.keys():
        return {}
    for key, found in matches.items():
        if len(found) > 1:
            rivals = " and ".join(repr(header[index]) for index in found)
            raise VicoError(f"{uri}: the columns {rivals} could each be the {key} column.")
    return {key: found[0] for key, found in matches.items()}


def _candidate_rows(head: list[str]) -> Iterator[_Layout]:
    for index, line in enumerate(head):
        for delimiter in DELIMITERS:
            if delimiter in line and len(line) < csv.field_size_limit():
                row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                yield index, delimiter, row
