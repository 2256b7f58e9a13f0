"""Label tables whose cells are all text: CSV, TSV and the sheets of a workbook."""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers.label_tables.cells.labels import holds
from spark_jobs.readers.label_tables.headings import ADVICE, named_columns
from spark_jobs.readers.label_tables.layout import Sample, TableLayout
from spark_jobs.readers.label_tables.recognition import find_layout, may_be_header
from spark_jobs.readers.label_tables.rows import Rows, numbered_rows
from spark_jobs.readers.splits import FileSplit, Lookups
from spark_jobs.settings import NONE, ReadingSettings
from vico.errors import VicoError
from vico.io.tables import Sheet, no_header, possible_sheets, read_columns
from vico.io.tables.delimited import TextFile

_TOTALS = ["total", "totals", "grand total", "sum"]


def read_class_names(uri: str, encoding: str) -> dict[str, str]:
    columns = {"id": ["label_name", "id", "class_id"], "name": ["display_name", "name"]}
    return {
        class_id.strip(): name
        for batch in read_columns(uri, columns, is_data=lambda row: True, encoding=encoding)
        for class_id, name in zip(batch["id"], batch["name"], strict=True)
    }


def read(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    settings = lookups.settings
    possible = possible_sheets(TextFile(split.file.uri, split.member, settings.encoding))
    found = {name: _table_among(ways, settings, split.name) for name, ways in possible.items()}
    if not any(found.values()):
        named = {"image": ["image_id"], "object": ["object"]} | named_columns(settings)
        wanted = [name for names in named.values() for name in names if name != NONE]
        advice = f"{ADVICE} If that line is data, add a header above it."
        raise no_header(split.name, possible, wanted, advice)
    rows_read = 0
    for name, table in found.items():
        if not table:
            split.diagnostics.drop("sheets that lack the columns", f"{name} in {split.name}")
            continue
        sheet, layout = table
        has_ids, start, end = "image" in layout.uses, split.start, split.end
        if not has_ids:  # Rows are numbered, so the first task reads them all.
            start, end = (start, start) if start else (0, math.inf)
        firsts = (
            layout.uses[use][0] for use in ("image", "object", "caption") if use in layout.uses
        )
        for cells in sheet.columns(layout.positions, 1 + max(firsts), start, end):
            cells = _without_totals(_without_headers(cells, layout, split.name), layout, split)
            if count := len(cells[layout.positions[0]]):
                ids = None if has_ids else numbered_rows(split.name, rows_read, count)
                yield from Rows(split, lookups, layout, cells, ids).mentions()
                rows_read += count


def _table_among(
    ways: Sequence[Sheet], settings: ReadingSettings, name: str
) -> tuple[Sheet, TableLayout] | None:
    for of_flags in (False, True):
        for sheet in (
            way for way in ways if may_be_header(way.header, settings, of_flags=of_flags)
        ):
            if layout := find_layout(_sample(sheet, name), settings):
                return sheet, layout
    return None


def _sample(sheet: Sheet, name: str) -> Sample:
    @functools.cache
    def rows() -> list[list[str]]:
        no_data = {sheet.header[0].strip().lower(), *_TOTALS} - {""}
        return [row for row in sheet.sample() if row[0].strip().lower() not in no_data]

    cells = functools.cache(lambda at: pa.array([row[at] for row in rows()], pa.string()))
    return Sample(name, sheet.header, cells)


def _without_totals(
    cells: dict[int, pa.Array], layout: TableLayout, split: FileSplit
) -> dict[int, pa.Array]:
    """Under columns of flags, a row of sums would be an image with every label."""
    if "image" not in layout.uses or not any(way.is_flag for way in layout.readings.values()):
        return cells
    ids = pc.utf8_lower(pc.utf8_trim_whitespace(cells[layout.uses["image"][0]]))
    is_total = pc.is_in(ids, pa.array(_TOTALS))
    split.diagnostics.drop("rows of totals", count=is_total.true_count)
    return {at: column.filter(pc.invert(is_total)) for at, column in cells.items()}


def _without_headers(
    cells: dict[int, pa.Array], layout: TableLayout, name: str
) -> dict[int, pa.Array]:
    """The header comes again where files were joined end to end."""

    def plain(column: pa.Array) -> pa.Array:
        return pc.utf8_lower(pc.utf8_trim_whitespace(column))

    header = plain(pa.array(layout.header))
    first = cells[layout.uses.get("image", layout.positions)[0]]
    spellings = {
        case(cell.strip()) for cell in layout.header[:9] for case in (str, str.lower, str.title)
    }
    if not holds(first, *filter(None, spellings)):
        return cells
    rows = np.flatnonzero(
        np.asarray(
            pc.is_in(pc.utf8_trim_whitespace(first), pa.array([*spellings - {""}], pa.string()))
        )
    )
    found = {at: plain(column.take(rows)) for at, column in cells.items()}
    is_header = np.all([np.asarray(pc.is_in(column, header)) for column in found.values()], axis=0)
    if any(pc.any(pc.not_equal(found[at].filter(is_header), header[at])).as_py() for at in found):
        raise VicoError(
            f"{name} has a second header, with the columns in another order. Give the files that "
            "were joined to make it."
        )
    is_kept = np.ones(len(first), bool)
    is_kept[rows[is_header]] = False
    return (
        {at: column.filter(is_kept) for at, column in cells.items()} if is_header.any() else cells
    )
