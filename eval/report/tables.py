"""The comparison table for the terminal, for spreadsheets and for Markdown."""

import csv
import html
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from vico.io.tables.spreadsheets import guarded
from vico_eval.registry import SHOWN_TASKS
from vico_eval.results import ResultRow, Results
from vico_eval.task import Skipped

CSV_COLUMNS = (
    "task,benchmark,subset,metric,vectors,value,deviation,seeds,covered,total,"
    "baseline,difference,low,high"
)
_GAP, _ANY_WIDTH = 2, 10_000
_STYLES = {"better": "green", "worse": "red", "unclear": "dim"}


def explain(skipped: Sequence[Skipped]) -> list[str]:
    """A line for each reason to skip, and one for all that can be fetched."""
    unfit = (f"Skipped {one.benchmark}: {one.reason}." for one in skipped if not one.fetch)
    lines = list(dict.fromkeys(unfit))
    if absent := {one.benchmark: one.fetch for one in skipped if one.fetch}:
        command = f"vico fetch {' '.join(absent.values())}"
        lines.append(f"Skipped for lack of data: {', '.join(absent)}. To get it: {command}")
    if any(one.fetch and one.task == "clustering" for one in skipped):
        lines.append("To score categories of your own words, give --labels FILE.")
    return lines


def print_results(results: Results) -> None:
    console = Console(markup=False, highlight=False, emoji=False, force_jupyter=False)
    if not console.is_terminal:
        console.width = _ANY_WIDTH
    _print_tables(console, results)


def as_text(results: Results) -> str:
    output = io.StringIO()
    options: dict[str, Any] = {"markup": False, "emoji": False, "force_jupyter": False}
    _print_tables(Console(file=output, width=_ANY_WIDTH, color_system=None, **options), results)
    return output.getvalue().rstrip() or "\n".join(["No scores.", *explain(results.skipped)])


def _print_tables(console: Console, results: Results) -> None:
    """The headline rows, in as many tables as it takes to fit the vectors to the terminal."""
    rows = [row for row in results.rows if row.headline]
    if not rows:
        return
    lead_widths = [
        _width(map(_terminal_label, rows)),
        _width(["covered", *(row.coverage for row in rows)]),
    ]
    tables: list[dict[str, int]] = [{}]
    for entry in results.vectors:
        if cells := [_terminal_cell(row, entry.name) for row in rows if entry.name in row.scores]:
            widths = [*lead_widths, *tables[-1].values(), _width([entry.name, *cells])]
            if tables[-1] and sum(widths) + _GAP * (len(widths) - 1) > console.width:
                tables.append({})
            tables[-1][entry.name] = widths[-1]
    for columns in tables:
        its_rows = [row for row in rows if row.scores.keys() & columns.keys()]
        _print_table(console, its_rows, list(columns), [*lead_widths, *columns.values()])
    if legend := _legend(results):
        console.print(legend, style="dim")


def _print_table(
    console: Console, rows: Sequence[ResultRow], names: Sequence[str], widths: Sequence[int]
) -> None:
    def print_line(label: Text, *cells: Text) -> None:
        line = Table.grid(Column(width=widths[0]))
        for width in widths[1:]:
            line.add_column(width=width + _GAP, justify="right", overflow="fold")
        line.add_row(label, *cells)
        console.print(line)

    # Line by line, so that a heading can run across the columns.
    print_line(Text(), Text("covered", "dim"), *(Text(name, "bold") for name in names))
    for title, group in sections(rows):
        console.print(title, style="bold")
        for row in group:
            cells = (_terminal_cell(row, name) for name in names)
            print_line(_terminal_label(row), Text(row.coverage, "dim"), *cells)
    console.print()


def _width(cells: Iterable[Text | str]) -> int:
    return max(cell_len(line) for cell in cells for line in str(cell).split("\n"))


def _terminal_label(row: ResultRow) -> Text:
    label = Text(f"  {row.title}")
    for reference, value in row.references.items():
        label.append(f"\n   {reference} {value:.3f}", "dim")
    return label


def _terminal_cell(row: ResultRow, name: str) -> Text:
    cell = Text(str(row.scores.get(name, "-")), "bold" if row.is_best(name) else "")
    if difference := row.difference(name):
        cell.append(f"\n{difference}", f"not bold {_STYLES[row.outcome(difference)]}")
    return cell


def as_markdown(results: Results) -> str:
    header, *body = _grid(results, _escape_markdown, "**{}**")
    lines = [header, [":--", *["--:"] * (len(header) - 1)], *body]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
    return f"{table}\n{_escape_markdown(legend)}\n" if (legend := _legend(results)) else table


def as_html(results: Results) -> str:
    """For a notebook, which brings its own style."""
    header, *body = _grid(results, html.escape, "<b>{}</b>")
    rows = "".join(f"<tr><td>{'</td><td>'.join(cells)}</td></tr>" for cells in body)
    table = f"<table><thead><tr><th>{'</th><th>'.join(header)}</th></tr></thead>{rows}</table>"
    return f"{table}<p>{html.escape(_legend(results))}</p>"


def _grid(results: Results, escape: Callable[[str], str], bold: str) -> Iterator[list[str]]:
    def cell(row: ResultRow, name: str) -> str:
        value = (bold if row.is_best(name) else "{}").format(row.scores.get(name, "-"))
        return f"{value} ({difference})" if (difference := row.difference(name)) else value

    names = [entry.name for entry in results.vectors]
    yield ["", "covered", *map(escape, names)]
    for title, group in sections(results.rows):
        yield [bold.format(title), *[""] * (len(names) + 1)]
        for row in group:
            references = (f" ({name} {value:.3f})" for name, value in row.references.items())
            label = escape(row.title) + "".join(references)
            yield [label, row.coverage, *(cell(row, name) for name in names)]


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))


def as_csv(results: Results) -> str:
    """A line per row and set of vectors, and one for each reference, such as chance."""
    output = io.StringIO()
    writer = csv.DictWriter(output, CSV_COLUMNS.split(","))
    writer.writeheader()
    for row in results.rows:
        shared = {key: value for key, value in vars(row).items() if key in writer.fieldnames}
        for record in _csv_records(row):
            writer.writerow({key: _csv_cell(value) for key, value in (shared | record).items()})
    return output.getvalue()


def _csv_records(row: ResultRow) -> Iterator[dict[str, object]]:
    for name, score in row.scores.items():
        record: dict[str, object] = {
            "vectors": name,
            "value": score.value,
            "deviation": score.deviation,
            "seeds": len(score.by_seed),
        }
        if difference := row.difference(name):
            record |= {"baseline": difference.baseline, "difference": difference.value}
            if (margin := difference.margin) is not None:
                record |= {"low": difference.value - margin, "high": difference.value + margin}
        yield record
    for name, value in row.references.items():
        yield {"vectors": name, "value": value}


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        return guarded(value)
    return round(value, 6) if isinstance(value, float) else value


def heading(score: Any) -> str:
    """Of a row of the results, or of a sweep's score."""
    title = SHOWN_TASKS[score.task].title
    return f"{title}: {score.metric}" + " (lower is better)" * score.lower_is_better


def sections(rows: Sequence[ResultRow]) -> Iterator[tuple[str, Iterator[ResultRow]]]:
    order = list(dict.fromkeys(map(heading, rows)))
    return groupby(sorted(rows, key=lambda row: order.index(heading(row))), heading)


def _legend(results: Results) -> str:
    used = {row.differences[0].baseline for row in results.rows if row.differences}
    if not used:
        return ""
    names = dict.fromkeys([*(one.name for one in results.vectors), *sorted(used)])
    baselines = ", or else from ".join(name for name in names if name in used)
    if all(one.margin is None for row in results.rows for one in row.differences):
        return f"Differences are from {baselines}. The items or seeds are too few for intervals."
    return f"Differences are from {baselines}, with paired {results.confidence:.0%} intervals."
