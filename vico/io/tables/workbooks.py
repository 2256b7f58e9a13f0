"""The sheets of an Excel workbook, as rows of text."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa

from vico.errors import VicoError
from vico.io import storage
from vico.io.storage import Uri
from vico.io.tables.delimited import SAMPLE_ROWS

SUFFIXES = (".xlsx", ".xlsm", ".xls")
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits


@dataclass(frozen=True)
class Worksheet:
    """The rows under a header, with the methods of `delimited.TextSheet`."""

    header: list[str]
    cells: list[list[str]]
    first_row: int

    def as_data(self, header: list[str]) -> Self:
        return replace(self, header=header, first_row=self.first_row - 1)

    def sample(self) -> list[list[str]]:
        return self._filled()[:SAMPLE_ROWS]

    def rows(self, least: int) -> Iterator[list[list[str]]]:
        yield self._filled()

    def columns(
        self, positions: Sequence[int], least: int, start: int = 0, end: float = math.inf
    ) -> Iterator[dict[int, pa.Array]]:
        rows = self._filled()
        yield {at: pa.array([row[at] for row in rows], pa.string()) for at in positions}

    def _filled(self) -> list[list[str]]:
        return [row for row in self.cells[self.first_row :] if "".join(row).strip()]


def visible_sheets(uri: Uri, member: str | None) -> Iterator[tuple[str, list[list[str]]]]:
    """Each sheet's name and rows. A cell that is merged down several rows is in each."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    content = storage.read_whole(uri, member, memory_per_byte=50, advice="Save it as CSV.")
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for entry in workbook.sheets_metadata:
            if (entry.typ, entry.visible) != (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible):
                continue
            sheet = workbook.get_sheet_by_name(entry.name, load_merged_cells=True)
            rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
            for (top, left), (bottom, right) in sheet.merged_cell_ranges:
                for row in rows[top + 1 : bottom + 1]:
                    row[left : right + 1] = rows[top][left : right + 1]
            yield entry.name, rows
    except CalamineError as error:
        raise VicoError(f"{uri} cannot be read as a workbook: {error}") from None


def _text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    # As a spreadsheet shows it: 17 and not 17.0, and a number that has lost digits as rounded.
    return f"{value:.15g}" if abs(value) < _EXACT_BELOW else f"{value:.5E}"
