"""Showing the leaderboard: as a page that works offline, and in the terminal."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from ray_train.sweep.definition import Definition, Range
from ray_train.sweep.leaderboard import MeanScore, Record
from ray_train.sweep.records import label, shown
from ray_train.sweep.scoring import LOSS
from vico_eval.harness.intervals import CONFIDENCE
from vico_eval.report import render_page
from vico_eval.report.tables import TASK_TITLES

TERMINAL_ROWS = 10
ON_LOSS = (
    "These counts are too small to hide pairs, so the trials are ranked by training loss, "
    "which says little about the vectors. Give --labels to rank them by your categories."
)


class Column(NamedTuple):
    split: str
    task: str
    metric: str
    benchmark: str
    joined: bool

    @property
    def heading(self) -> str:
        return f"{TASK_TITLES.get(self.task, self.task.capitalize())}: {self.metric}"


def by_column(scores: Sequence[MeanScore]) -> dict[Column, MeanScore]:
    return {Column(s.split, s.task, s.metric, s.benchmark, s.joined): s for s in scores}


def render_report(
    records: Sequence[Record],
    definition: Definition,
    text_name: str | None,
    text_scores: Sequence[MeanScore],
) -> str:
    rows = [(record, by_column(record.scores)) for record in records]
    columns = list(dict.fromkeys(column for _, scores in rows for column in scores))
    headings = list(dict.fromkeys(column.heading for column in columns))
    columns.sort(key=lambda column: headings.index(column.heading))
    tables = []
    for split, joined in (
        ("test", False),
        ("test", True),
        ("validation", False),
        ("validation", True),
    ):
        if chosen := [one for one in columns if (one.split, one.joined) == (split, joined)]:
            groups = [(name, len(list(its))) for name, its in groupby(chosen, lambda c: c.heading)]
            tables.append({"split": split, "joined": joined, "columns": chosen, "groups": groups})
    return render_page(
        "ray_train.sweep",
        "report.html",
        definition=definition,
        rows=rows,
        winner=records[0] if records[0].rank else None,
        tables=tables,
        text_name=text_name,
        text_scores={key._replace(joined=True): s for key, s in by_column(text_scores).items()},
        warning=ON_LOSS if _is_ranked_by_loss(records) else None,
        confidence=CONFIDENCE,
        data=[_against(name, records, definition) for name in definition.swept],
        label=label,
        gap=_gap,
    )


def _against(name: str, records: Sequence[Record], definition: Definition) -> dict[str, Any]:
    """A chart of the validation score against one setting."""
    ranked = [record for record in records if record.rank]
    values = [
        record.swept.get(name, (record.settings or {}).get(name, "default")) for record in ranked
    ]
    is_numeric = all(isinstance(value, int | float) for value in values)
    axis = definition.spaces[0].get(name)
    is_wide = is_numeric and bool(values) and 0 < 20 * min(values) < max(values)
    is_log = axis.log if isinstance(axis, Range) else is_wide
    return {
        "setting": name,
        "type": "log" if is_log else "linear" if is_numeric else "category",
        "x": values if is_numeric else list(map(shown, values)),
        "y": [record.validation for record in ranked],
        "labels": [label(record.swept) for record in ranked],
    }


def print_leaderboard(records: Sequence[Record]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 10_000
    style: dict[str, Any] = {"box": box.SIMPLE_HEAD, "pad_edge": False, "show_edge": False}
    board = Table("", "trial", "validation", "behind", **style)
    for record in records[:TERMINAL_ROWS]:
        shown_score = record.status if record.validation is None else f"{record.validation:.4f}"
        board.add_row(str(record.rank or ""), label(record.swept), shown_score, _gap(record))
    console.print(board)
    if more := records[TERMINAL_ROWS:]:
        console.print(f"... and {len(more)} more")
    for record in records:
        for error in record.errors:
            console.print(f"Failed: {label(record.swept)}: {error}", soft_wrap=True)
    if _is_ranked_by_loss(records):
        console.print(ON_LOSS)

    tests = Table("The winner's test scores", "", "", "covered", **style)
    for column, score in by_column(records[0].scores).items():
        if column.split == "test":
            title = column.benchmark + ", joined with text" * column.joined
            tests.add_row(
                column.heading, title, f"{score.value:.3f}", f"{score.covered:,}/{score.total:,}"
            )
    if tests.rows:
        console.print("", tests)


def _gap(record: Record) -> str:
    if record.behind is None or record.rank == 1:
        return ""
    return f"{record.behind:.4f}" + (f" ±{record.margin:.4f}" if record.margin else "")


def _is_ranked_by_loss(records: Sequence[Record]) -> bool:
    return any(score.task == LOSS for score in records[0].scores)
