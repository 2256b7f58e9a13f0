"""The paper's Figure 5: zero-shot accuracy by split and set of vectors, a chart for each head."""

from collections.abc import Sequence
from typing import Any

from vico_eval.results import Row


def zero_shot_charts(rows: Sequence[Row]) -> list[dict[str, Any]]:
    by_head: dict[str, list[Row]] = {}
    for row in rows:
        if row.metric == "zero-shot accuracy" and row.subset.endswith(" seen"):
            by_head.setdefault(row.benchmark, []).append(row)
    return [_chart(title, splits) for title, splits in by_head.items()]


def _chart(title: str, splits: Sequence[Row]) -> dict[str, Any]:
    return {
        "title": title,
        "splits": [row.subset for row in splits],
        "chance": [row.references["chance"] for row in splits],
        "bars": [
            {
                "name": name,
                "values": [row.scores[name].value for row in splits],
                "deviations": [row.scores[name].deviation or 0 for row in splits],
            }
            for name in splits[0].scores
        ],
    }
