"""The labels in a table's column, whose cells may each hold several."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers.mentions import flatten
from spark_jobs.settings import NONE
from vico.errors import VicoError
from vico.lexicon.words import normalize

_LINE_BREAK = r"\n"  # as it is typed after --separator


def labels_in(
    cells: pa.Array, separators: Sequence[str], column: str
) -> tuple[np.ndarray, pa.Array]:
    """The row of each label, and the labels. A blank is no label."""
    is_text = pa.types.is_string(cells.type)
    row, labels = _split(cells.fill_null(""), separators, column) if is_text else flatten(cells)
    is_filled = pc.not_equal(pc.utf8_trim_whitespace(labels), "").fill_null(False)
    return row[is_filled.to_numpy(zero_copy_only=False)], labels.filter(is_filled)


def _split(cells: pa.Array, separators: Sequence[str], column: str) -> tuple[np.ndarray, pa.Array]:
    row, labels = np.arange(len(cells)), cells
    for separator in separators:
        if separator and separator != NONE:
            at, labels = flatten(pc.split_pattern(labels, separator.replace(_LINE_BREAK, "\n")))
            row = row[at]
    is_unsplit = len(labels) == len(cells) and NONE not in separators
    if is_unsplit and (found := _plain_list(cells)) and found[0] not in separators:
        typed = found[0].replace("\n", _LINE_BREAK)
        raise VicoError(
            f"{column} holds lists, such as {found[1]!r}. Add --separator '{typed}' to split them, "
            f"or --separator {NONE} if each cell is one label."
        )
    if not set(separators) - {NONE}:
        return row, labels
    is_printed_list = pc.match_substring_regex(cells, r"^\s*\[.*\]\s*$")  # ['bowl', 'orange']
    return row, pc.if_else(is_printed_list.take(row), pc.utf8_trim(labels, "[]'\" "), labels)


def _plain_list(cells: pa.Array) -> tuple[str, str] | None:
    """A separator and a cell that it splits, if the column plainly holds lists."""
    distinct = [cell for cell in pc.unique(cells)[:2000].to_pylist() if cell.strip()]
    if printed := [cell for cell in distinct if re.fullmatch(r"\s*\[['\"].*['\"]\]\s*", cell)]:
        return ",", printed[0]
    for separator in ",;|\n":
        joined = [cell for cell in distinct if separator in cell.strip().strip(separator)]
        if not joined or len(joined) < 0.1 * len(distinct):
            continue
        # A name such as "tench, Tinca tinca" has a space after its comma, and parts of its own.
        seen = Counter(
            part for cell in distinct for part in {*map(normalize, cell.split(separator))}
        )
        lists = [
            cell
            for cell in joined
            if separator != ","
            or re.search(r",[^\s\d]", cell)
            or all(seen[normalize(part)] > 1 for part in cell.split(separator))
            or len(joined) > max(1, len(distinct) / 2)
        ]
        if 2 * len(lists) > len(joined):
            return separator, lists[0]
    return None
