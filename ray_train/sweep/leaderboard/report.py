"""Showing the leaderboard: as a page that works offline, and in the terminal."""

import io
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace
from rich import box
from rich.console import Console
from rich.table import Table

from ray_train.sweep.definition import Definition, Range
from ray_train.sweep.leaderboard import Standing
from ray_train.sweep.records import TrialScore, label, shown
from vico.model import Model
from vico_eval.harness.intervals import CONFIDENCE
from vico_eval.registry import LOSS, SHOWN_TASKS
from vico_eval.report import render_page
from vico_eval.report.glossary import explain_metric
from vico_eval.report.tables import heading

TERMINAL_ROWS = 10
ON_LOSS = (
    "These counts are too small to hide pairs, so the trials are ranked by training loss, "
    "which says little about the vectors. Give --labels to rank them by your categories."
)


def render_report(
    standings: Sequence[Standing],
    definition: Definition,
    text_name: str | None,
    text_scores: Sequence[TrialScore],
) -> str:
    # By split and whether joined, then by heading and benchmark: the key of that column's scores.
    tables: dict[Any, Any] = defaultdict(lambda: defaultdict(dict))
    for score in (score for standing in standings for score in standing.scores):
        tables[score.split, score.joined][heading(score), _about(score)][score.benchmark] = (
            score.key
        )
    return render_page(
        "ray_train.sweep.leaderboard",
        "report.html",
        definition=definition,
        rows=[
            (standing, {score.key: score for score in standing.scores}) for standing in standings
        ],
        winner=standings[0] if standings[0].rank else None,
        best=_best_scores(standings),
        ties=_ties(standings),
        tables=sorted(tables.items()),
        text_name=text_name,
        text_scores={replace(score, joined=True).key: score for score in text_scores},
        warning=ON_LOSS if _is_ranked_by_loss(standings) else None,
        confidence=CONFIDENCE,
        data=[_against(name, standings, definition) for name in definition.swept],
        label=label,
        gap=_gap,
    )


def _about(score: TrialScore) -> str:
    return f"{SHOWN_TASKS[score.task].about} {explain_metric(score.metric)}"


def _best_scores(standings: Sequence[Standing]) -> dict[object, float]:
    """Of each column in which the trials differ."""
    columns = defaultdict(list)
    for score in (score for standing in standings for score in standing.scores):
        columns[score.key, score.lower_is_better].append(score.value)
    return {
        key: min(values) if lower_is_better else max(values)
        for (key, lower_is_better), values in columns.items()
        if min(values) < max(values)
    }


def _ties(standings: Sequence[Standing]) -> str | None:
    ranks = [standing.rank for standing in standings if standing.is_tied]
    if len(ranks) < 2:
        return None
    is_top = ranks[-1] == len(ranks)
    which = f"The top {len(ranks)} trials" if is_top else f"Trials {', '.join(map(str, ranks))}"
    return f"{which} are tied: their gaps to the winner are too small to tell from chance."


def _against(name: str, standings: Sequence[Standing], definition: Definition) -> dict[str, Any]:
    """A chart of the validation score against one setting."""
    ranked = [standing for standing in standings if standing.rank]
    values = [
        standing.swept.get(name, (standing.settings or {}).get(name, "default"))
        for standing in ranked
    ]
    is_numeric = all(isinstance(value, int | float) for value in values)
    axis = definition.spaces[0].get(name)
    is_wide = is_numeric and bool(values) and 0 < 20 * min(values) < max(values)
    is_log = axis.log if isinstance(axis, Range) else is_wide
    return {
        "setting": name,
        "type": "log" if is_log else "linear" if is_numeric else "category",
        "x": values if is_numeric else list(map(shown, values)),
        "y": [standing.validation for standing in ranked],
        "labels": [label(standing.swept) for standing in ranked],
    }


class Leaderboard(NamedTuple):
    """What a sweep found. It shows as a table."""

    standings: list[Standing]
    best: Model

    def __repr__(self) -> str:
        text = io.StringIO()
        options: dict[str, Any] = {"markup": False, "emoji": False, "force_jupyter": False}
        _print(self.standings, Console(file=text, width=10_000, color_system=None, **options))
        return text.getvalue().rstrip()


def _print(standings: Sequence[Standing], console: Console) -> None:
    style: dict[str, Any] = {"box": box.SIMPLE_HEAD, "pad_edge": False, "show_edge": False}
    board = Table("", "trial", "validation", "behind", **style)
    for standing in standings[:TERMINAL_ROWS]:
        shown_score = (
            standing.status if standing.validation is None else f"{standing.validation:.4f}"
        )
        board.add_row(str(standing.rank or ""), label(standing.swept), shown_score, _gap(standing))
    console.print(board)
    if more := standings[TERMINAL_ROWS:]:
        console.print(f"... and {len(more)} more")
    for standing in standings:
        for error in standing.errors:
            console.print(f"Failed: {label(standing.swept)}: {error}", soft_wrap=True)
    if ties := _ties(standings):
        console.print(ties)
    if _is_ranked_by_loss(standings):
        console.print(ON_LOSS)

    tests = Table("The winner's test scores", "", "", "covered", **style)
    for score in (score for score in standings[0].scores if score.split == "test"):
        title = score.benchmark + ", joined with text" * score.joined
        tests.add_row(
            heading(score), title, f"{score.value:.3f}", f"{score.covered:,}/{score.total:,}"
        )
    if tests.rows:
        console.print("", tests)


def _gap(standing: Standing) -> str:
    if standing.behind is None or standing.rank == 1:
        return ""
    margin = f" ±{standing.margin:.4f}" if standing.margin else ""
    return f"{standing.behind:.4f}{margin}" + " (tied)" * standing.is_tied


def _is_ranked_by_loss(standings: Sequence[Standing]) -> bool:
    return any(score.task == LOSS for score in standings[0].scores)
