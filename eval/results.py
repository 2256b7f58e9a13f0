"""What an evaluation found. `results.json` is this, field for field."""

from dataclasses import dataclass, field
from typing import Literal

from vico_eval.harness.intervals import CONFIDENCE
from vico_eval.task import Skipped


@dataclass(frozen=True)
class MeanScore:
    """One set of vectors on one row, over all seeds."""

    value: float  # the mean of `by_seed`
    deviation: float | None
    by_seed: list[float]
    covers: int  # items that it could be scored on if it stood alone
    curve: dict[int, float] | None

    def __str__(self) -> str:
        spread = "" if self.deviation is None else f" sd {self.deviation:.3f}"
        return f"{self.value:.3f}{spread}"


@dataclass(frozen=True)
class Difference:
    """`vectors` minus `baseline`, give or take `margin`: None for too few items or seeds."""

    vectors: str
    baseline: str
    value: float
    margin: float | None

    def __str__(self) -> str:
        return f"{self.value:+.3f}" + ("" if self.margin is None else f" ±{self.margin:.3f}")


@dataclass(frozen=True)
class ResultRow:
    task: str
    benchmark: str
    subset: str
    metric: str
    lower_is_better: bool
    headline: bool
    is_charted: bool
    covered: int
    total: int
    unit: str
    references: dict[str, float]
    scores: dict[str, MeanScore]
    differences: list[Difference]  # each set of vectors against each earlier one

    @property
    def title(self) -> str:
        return f"{self.benchmark} {self.subset}".strip()

    @property
    def coverage(self) -> str:
        return f"{self.covered:,}/{self.total:,}"

    def difference(self, vectors: str, baseline: str | None = None) -> Difference | None:
        """A baseline with no score here gives way to the row's own first baseline."""
        if self.differences and (baseline not in self.scores or len(self.scores) == 1):
            baseline = self.differences[0].baseline
        for found in self.differences:
            if (found.vectors, found.baseline) == (vectors, baseline):
                return found
            if (found.baseline, found.vectors) == (vectors, baseline):
                return Difference(vectors, found.vectors, -found.value, found.margin)
        return None

    def outcome(self, difference: Difference) -> Literal["better", "worse", "unclear"]:
        if difference.margin is None or abs(difference.value) <= difference.margin:
            return "unclear"
        return "better" if (difference.value < 0) == self.lower_is_better else "worse"

    def is_best(self, vectors: str) -> bool:
        values = [score.value for score in self.scores.values()]
        best = min(values) if self.lower_is_better else max(values)
        return (
            len(set(values)) > 1 and vectors in self.scores and self.scores[vectors].value == best
        )


@dataclass(frozen=True)
class ScoredVectors:
    name: str
    kind: str
    dim: int
    uri: str | None


@dataclass(frozen=True)
class Failure:
    task: str
    benchmark: str
    vectors: str
    error: str

    def __str__(self) -> str:
        return f"Failed: {self.task} on {self.benchmark} for {self.vectors}: {self.error}"


@dataclass(frozen=True)
class Results:
    vectors: list[ScoredVectors]
    rows: list[ResultRow]
    skipped: list[Skipped]
    failed: list[Failure] = field(default_factory=list)
    settings: dict[str, object] = field(default_factory=dict)
    confidence: float = CONFIDENCE
    format_version: int = 1

    def __repr__(self) -> str:
        from vico_eval.report.tables import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from vico_eval.report.tables import as_html

        return as_html(self)
