"""Whether the result is good, in plain words."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from vico_eval.registry import SUGGESTIONS
from vico_eval.results import Difference, ResultRow, Results

FEWEST_ITEMS = 20  # A smaller benchmark illustrates, and does not measure.

Tone = Literal["good", "mixed", "weak", "unknown"]


class OverallVerdict(NamedTuple):
    tone: Tone
    headline: str
    details: list[str]
    shares: Sequence[tuple[str, float]] = ()  # to draw as bars


class Tally(NamedTuple):
    """On how many benchmarks `vectors` is better than `baseline`, worse, or too close to call."""

    vectors: str
    baseline: str
    better: int
    worse: int
    total: int

    def __str__(self) -> str:
        parts = {
            "better": self.better,
            "worse": self.worse,
            "too close to call": self.total - self.better - self.worse,
        }
        listed = ", ".join(f"{word} on {count}" for word, count in parts.items() if count)
        benchmarks = "1 benchmark" if self.total == 1 else f"{self.total} benchmarks"
        return f"{self.vectors} against {self.baseline}, on {benchmarks}: {listed}."

    def judge(self) -> tuple[Tone, str]:
        vectors, baseline, better, worse, total = self
        where = "" if total in (better, worse) else " on most benchmarks"
        if 2 * better > total:
            return "good", f"Good: {vectors} beats {baseline}{where}."
        if 2 * worse > total:
            return "weak", f"Weak: {vectors} is behind {baseline}{where}."
        if better or worse:
            return "mixed", f"Mixed: between {vectors} and {baseline}, it depends on the benchmark."
        return "mixed", f"No clear difference between {vectors} and {baseline}."


def verdict(results: Results) -> OverallVerdict:
    rows = _deciding([row for row in results.rows if row.task != SUGGESTIONS])
    names = [one.name for one in results.vectors if one.kind not in ("raw", "control")]
    pairs = [(name, names[0]) for name in names[1:]]
    if not pairs:  # A lone set of vectors has only the random control to beat.
        pairs = [(names[0], one.name) for one in results.vectors if one.kind == "control"]
    paired = [tally for pair in pairs if (tally := _against_vectors(rows, *pair)).total]
    paired.sort(key=lambda tally: tally.worse - tally.better)
    references = dict.fromkeys(name for row in rows for name in row.references)
    unpaired = [
        tally
        for name in names
        for reference in references
        if (tally := _against_reference(rows, name, reference)).total
    ]
    tallies = paired + unpaired
    if suggested := next((row for row in results.rows if row.task == SUGGESTIONS), None):
        return _on_suggestions(suggested, list(map(str, paired)))
    if not tallies:
        return OverallVerdict(
            "unknown", "There is too little to score, so there is no verdict.", []
        )
    return OverallVerdict(*tallies[0].judge(), list(map(str, tallies)))


def _on_suggestions(row: ResultRow, more: list[str]) -> OverallVerdict:
    (own,) = row.scores.values()
    outcomes = [row.outcome(difference) for difference in row.differences]
    tone: Tone = "weak" if "worse" in outcomes else "mixed" if "unclear" in outcomes else "good"
    opening = {
        "good": "Good: ViCo's suggestions beat simple counting.",
        "mixed": "No clear gain: simple counting suggests about as well as ViCo.",
        "weak": "Weak: simple counting suggests better than ViCo.",
    }[tone]
    others = " and ".join(f"{value:.0%} by “{name}”" for name, value in row.references.items())
    figures = (
        f"With one label of an image hidden, it is among the top five suggestions {own.value:.0%} "
        f"of the time, against {others}, on {row.covered:,} held-out images."
    )
    return OverallVerdict(
        tone, opening, [figures, *more], [("ViCo", own.value), *row.references.items()]
    )


def _deciding(rows: Sequence[ResultRow]) -> list[ResultRow]:
    """Each benchmark's first headline metric."""
    rows = [row for row in rows if row.headline and row.covered >= FEWEST_ITEMS]
    first = {(row.task, row.benchmark): row.metric for row in reversed(rows)}
    return [row for row in rows if row.metric == first[row.task, row.benchmark]]


def _against_vectors(rows: Sequence[ResultRow], vectors: str, baseline: str) -> Tally:
    outcomes = Counter(
        row.outcome(difference)
        for row in rows
        if baseline in row.scores and (difference := row.difference(vectors, baseline))
    )
    return Tally(vectors, baseline, outcomes["better"], outcomes["worse"], outcomes.total())


def _against_reference(rows: Sequence[ResultRow], vectors: str, reference: str) -> Tally:
    """A reference, such as chance, has no interval. The widest that a share can have stands in."""
    outcomes = Counter(
        row.outcome(Difference(vectors, reference, gain, row.covered**-0.5))
        for row in rows
        if vectors in row.scores and reference in row.references
        for gain in [row.scores[vectors].value - row.references[reference]]
    )
    baseline = f"the baseline “{reference}”"
    return Tally(vectors, baseline, outcomes["better"], outcomes["worse"], outcomes.total())
