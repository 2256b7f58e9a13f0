"""The comparison table for the terminal, for spreadsheets and for Markdown."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from vico_eval.results import Omission, Results, Row

TASK_TITLES = {
    "vqa": "Question answering",
    "referring": "Referring expressions",
    "held-out": "Held-out pairs",
    "discriminative-attributes": "Discriminative attributes",
    "similarity": "Word similarity",
}
CSV_COLUMNS = (
    "task,benchmark,subset,metric,vectors,value,deviation,seeds,covered,total,"
    "baseline,difference,low,high"
)
_GAP = 2
_STYLES = {"better": "green", "worse": "red", "unclear": "dim"}


def explain(skipped: Sequence[Omission]) -> list[str]:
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
    """The headline rows, in as many tables as it takes to fit the vectors to the terminal."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 10_000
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
    if any(row.differences for row in rows):
        console.print(_legend(results), style="dim")


def _print_table(
    console: Console, rows: Sequence[Row], names: Sequence[str], widths: Sequence[int]
) -> None:
    def print_line(label: Text, *cells: Text) -> None:
        line = Table.grid(Column(width=widths[0]))
        for width in widths[1:]:
            line.add_column(width=width + _GAP, justify="right", overflow="fold")
        line.add_row(label, *cells)
        console.print(line)

    # Line by line, so that a heading can run across the columns.
    print_line(Text(), Text("covered", "dim"), *(Text(name, "bold") for name in names))
    for heading, group in sections(rows):
        console.print(heading, style="bold")
        for row in group:
            cells = (_terminal_cell(row, name) for name in names)
            print_line(_terminal_label(row), Text(row.coverage, "dim"), *cells)
    console.print()


def _width(cells: Iterable[Text | str]) -> int:
    return max(cell_len(line) for cell in cells for line in str(cell).split("\n"))


def _terminal_label(row: Row) -> Text:
    label = Text(f"  {row.title}")
    for reference, value in row.references.items():
        label.append(f"\n   {reference} {value:.3f}", "dim")
    return label


def _terminal_cell(row: Row, name: str) -> Text:
    cell = Text(str(row.scores.get(name, "-")), "bold" if row.is_best(name) else "")
    if difference := row.difference(name):
        cell.append(f"\n{difference}", f"not bold {_STYLES[row.verdict(difference)]}")
    return cell


def as_markdown(results: Results) -> str:
    names = [entry.name for entry in results.vectors]
    lines = [["", "covered", *map(_escape_markdown, names)], [":--", *["--:"] * (len(names) + 1)]]
    for heading, group in sections(results.rows):
        lines.append([f"**{heading}**", *[""] * (len(names) + 1)])
        for row in group:
            references = (f" ({name} {value:.3f})" for name, value in row.references.items())
            label = _escape_markdown(row.title) + "".join(references)
            lines.append([label, row.coverage, *(_markdown_cell(row, name) for name in names)])
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
    if any(row.differences for row in results.rows):
        return f"{table}\n{_escape_markdown(_legend(results))}\n"
    return table


def _markdown_cell(row: Row, name: str) -> str:
    value = f"**{row.scores[name]}**" if row.is_best(name) else str(row.scores.get(name, "-"))
    difference = row.difference(name)
    return f"{value} ({difference})" if difference else value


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
            writer.writerow({key: _inert(value) for key, value in (shared | record).items()})
    return output.getvalue()


def _csv_records(row: Row) -> Iterator[dict[str, object]]:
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


def _inert(value: object) -> object:
    """Keep a spreadsheet from running a name as a formula."""
    if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r")):
        return f"'{value}"
    return round(value, 6) if isinstance(value, float) else value


def sections(rows: Sequence[Row]) -> Iterator[tuple[str, Iterator[Row]]]:
    def heading(row: Row) -> str:
        task = TASK_TITLES.get(row.task, row.task.capitalize())
        return f"{task}: {row.metric}" + " (lower is better)" * row.lower_is_better

    order = list(dict.fromkeys(map(heading, rows)))
    return groupby(sorted(rows, key=lambda row: order.index(heading(row))), heading)


def _legend(results: Results) -> str:
    used = {row.differences[0].baseline for row in results.rows if row.differences}
    baselines = ", or else from ".join(one.name for one in results.vectors if one.name in used)
    if all(one.margin is None for row in results.rows for one in row.differences):
        return f"Differences are from {baselines}. The items or seeds are too few for intervals."
    return f"Differences are from {baselines}, with paired {results.confidence:.0%} intervals."
