"""CSV, TSV and workbooks as people and spreadsheets save them. Every cell stays text."""

import io
import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from vico.errors import VicoError
from vico.io import storage
from vico.io.storage import Uri
from vico.io.tables import workbooks
from vico.io.tables.delimited import (
    HEADER_SEARCH_LINES,
    MAX_LINE_BYTES,
    Row,
    TextFile,
    TextSheet,
    require_short_lines,
)
from vico.io.tables.workbooks import Worksheet

Names = Mapping[str, Sequence[str]]
Sheet = TextSheet | Worksheet  # a header, and the rows under it

log = logging.getLogger("vico")


@contextmanager
def open_text(
    uri: Uri, member: str | None = None, encoding: str | None = None
) -> Iterator[io.TextIOWrapper]:
    file = TextFile(uri, member, encoding)
    with storage.open_stream(uri, member) as stream:
        try:
            yield io.TextIOWrapper(stream, "utf-8-sig" if file.is_utf8 else encoding, newline="")
        except UnicodeError as error:
            raise file.undecodable(error) from None


def lines_of(text: io.TextIOWrapper, uri: Uri) -> Iterator[str]:
    """Like iterating over `text`, which would hold a line of any length."""
    while line := text.readline(MAX_LINE_BYTES + 1):
        require_short_lines(line.encode(), str(uri))
        yield line


def possible_sheets(file: TextFile) -> dict[str, Sequence[Sheet]]:
    """By each sheet's name, the ways to take one of its first rows for the header."""
    if not storage.plain_name(file.member or file.uri).endswith(workbooks.SUFFIXES):
        return {"": file.sheets()}
    return {
        name: [Worksheet(row, rows, at + 1) for at, row in enumerate(rows[:HEADER_SEARCH_LINES])]
        for name, rows in workbooks.visible_sheets(file.uri, file.member)
        if rows
    }


def no_header(
    name: str, sheets: Mapping[str, Sequence[Sheet]], wanted: Row, advice: str
) -> VicoError:
    rows = (",".join(way.header).strip(", ") for ways in sheets.values() for way in ways)
    if not (first := next(filter(None, rows), None)):
        return VicoError(f"{name} is empty.")
    listed = " and ".join(map(repr, wanted))
    cause = f"{name} has no header with the columns {listed}; it starts {first[:100]!r}."
    return VicoError(f"{cause} {advice}".strip())


def read_columns(
    uri: Uri,
    required: Names,
    optional: Names | None = None,
    *,
    is_data: Callable[[Row], bool] | None = None,
    advice: str = "",
    encoding: str | None = None,
) -> Iterator[dict[str, list[str]]]:
    """Batches of the wanted columns, each given as a key and the headings it may have.

    Title rows and empty rows are skipped. Without a header, a first row that `is_data` accepts
    starts a table whose columns are the required ones, in order.
    """
    wanted = [names[0] for names in required.values()]

    def chosen(ways: Sequence[Sheet]) -> Sheet | None:
        for way in ways:
            if _find_columns(way.header, required, optional or {}, uri):
                return way
        for way in ways:
            if is_data and (spare := len(way.header) - len(wanted)) >= 0 and is_data(way.header):
                return way.as_data(wanted + [""] * spare)
        return None

    possible = possible_sheets(TextFile(uri, None, encoding))
    sheets = {name: chosen(ways) for name, ways in possible.items()}
    if not any(sheets.values()):
        raise no_header(str(uri), possible, wanted, advice)
    for name, sheet in sheets.items():
        if not sheet:
            log.warning(f"Passed over the sheet {name!r} of {uri}: it lacks the columns.")
            continue
        positions = _find_columns(sheet.header, required, optional or {}, uri)
        for batch in sheet.rows(least=1 + max(positions[key] for key in required)):
            # The header comes again where files were joined end to end.
            if rows := [row for row in batch if row != sheet.header]:
                yield {key: [row[at] for row in rows] for key, at in positions.items()}


def plain_heading(cell: str) -> str:
    return re.sub(r"[\s_\u200b-\u200f\u202a-\u202e-]+", "", cell.casefold())


def columns_called(header: Sequence[str], names: Sequence[str]) -> list[int]:
    """The columns with the first of these names, or else with any."""
    headings, wanted = [*map(plain_heading, header)], [*map(plain_heading, names)]
    wanted = wanted[:1] if wanted[0] in headings else wanted
    return [at for at, heading in enumerate(headings) if heading in wanted]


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
