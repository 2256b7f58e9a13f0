"""How a label table is read, and the first rows from which that is decided."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers.label_tables.cells.labels import Reading
from spark_jobs.readers.label_tables.cells.numbers import numbers_in
from spark_jobs.readers.label_tables.headings import Uses
from spark_jobs.settings import NONE
from vico.errors import VicoError

_CELLS_JUDGED = 2_000


@dataclass(frozen=True)
class TableLayout:
    header: Sequence[str]
    uses: Uses  # with no "image", each row is one
    readings: dict[int, Reading]  # of the columns of labels, and of one that holds lists of scores
    full_confidence: float = 1

    @property
    def positions(self) -> list[int]:
        return sorted(set().union(*self.uses.values()))

    def place(self, name: str, at: int) -> str:
        return f"{name}: the column {self.header[at].strip()!r}"

    def separator_flag(self, at: int, separator: str) -> str:
        """As it is typed. It names the column, unless no other could be changed by it."""
        text = separator.replace("\n", r"\n").replace("\t", r"\t")
        if len(self.uses.get("object", []) + self.uses.get("attribute", [])) > 1:
            text = f"{self.header[at].strip()}={text}"
        return f"--separator {text if text == NONE else shell_quoted(text)}"


@dataclass
class Sample:
    """A table's first rows."""

    name: str
    header: Sequence[str]
    cells: Callable[[int], pa.Array]  # a column's, as text or lists of text
    headings: Sequence[str] = ()  # where the header holds the paths of nested columns
    index: list[int] = field(default_factory=list)  # the columns that were pandas' index
    is_typed: bool = False
    has_row_per_image: bool = False

    def distinct(self, at: int) -> list[str]:
        cells = self.cells(at)
        return distinct_cells(cells.flatten() if pa.types.is_list(cells.type) else cells)

    def numbers(self, at: int) -> np.ndarray | None:
        """The column's distinct numbers, if it holds nothing else."""
        try:
            values = numbers_in(pa.array(self.distinct(at), pa.string()))
        except ValueError:
            return None
        return values[~np.isnan(values)]

    def repeats(self, at: int) -> bool:
        cells = self.cells(at)
        return len(pc.unique(cells)) < len(cells)


def shell_quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def distinct_cells(cells: pa.Array) -> list[str]:
    return [cell for cell in pc.unique(cells)[:_CELLS_JUDGED].to_pylist() if cell and cell.strip()]


def maybe_lists(layout: TableLayout, name: str, at: int, mark: str, cell: str) -> VicoError:
    return VicoError(
        f"{layout.place(name, at)} may hold lists, such as {cell[:80]!r}. Add "
        f"{layout.separator_flag(at, mark)} to split them, or {layout.separator_flag(at, NONE)} if "
        "each cell is one label."
    )
