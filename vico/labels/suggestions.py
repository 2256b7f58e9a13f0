"""Suggesting the labels that an image lacks."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from vico.labels.counts import Ids, LabelCounts
from vico.labels.ease import Ease
from vico.labels.images import Images, batches
from vico.labels.ranking import BlendedRanker

# Least squares shrinks a rare label the most. A score is multiplied by images ** -RARITY_BONUS.
RARITY_BONUS = 0.1
_IMAGES_ADDED = 10  # so that a label seen once gains little over one seen five times


class Suggestion(NamedTuple):
    label: str
    score: float
    because: str | None  # the given label that added most; None where none added anything


class Suggester:
    def __init__(self, ease: Ease) -> None:
        self.counts = counts = ease.counts
        plain, uses = ease.ranker(), counts.as_object
        bonus = (uses + _IMAGES_ADDED) ** -RARITY_BONUS
        bonus *= uses.sum() / (bonus @ uses)  # which keeps scores near to probabilities
        plain.tail.data *= bonus[plain.tail.indices]
        of_head = bonus[: counts.head]
        shares = counts.head_context / (uses[: counts.head, None] + ease.penalty)
        self.ranker = BlendedRanker(
            plain.base * of_head, plain.head * of_head, plain.tail, shares * of_head, counts.usual
        )

    def for_labels(self, given: Ids, topn: int) -> list[Suggestion]:
        _, labels, scores, causes = self._best(given[None], topn)
        names = self.counts.labels
        return [
            Suggestion(names[label], score, names[cause] if cause >= 0 else None)
            for label, score, cause in zip(labels, scores.tolist(), causes, strict=True)
        ]

    def for_images(self, images: Images, topn: int) -> pa.Table:
        found = []
        for batch, given in batches(images.objects_in(self.counts)[0]):
            rows, *columns = self._best(given, topn)
            found.append((batch[rows], *columns))
        return suggestion_table(images, self.counts, *map(np.concatenate, zip(*found, strict=True)))

    def table(self, labels: Iterable[str], partners: int) -> dict[str, Any]:
        """The largest parts of the ranker, for a page that suggests by itself.

        Each label's row lists partner, weight and share. For m given labels, with
        w = max(0, 1 - (m + 1) / usual)², a score is (1 - w) base + Σ (weight + w share / m).
        """
        ranker, names, head = self.ranker, self.counts.labels, np.arange(self.counts.head)
        rows = {}
        for label in labels:
            if (row := self.counts.index.get(label, len(names))) >= self.counts.objects:
                continue
            span = slice(*ranker.tail.indptr[row : row + 2])
            ids, weights = ranker.tail.indices[span], ranker.tail.data[span]
            shares = np.zeros_like(weights)
            if row < len(head):
                ids, weights = np.append(head, ids), np.append(ranker.head[row], weights)
                shares = np.append(ranker.shares[row] * (head != row), shares)
            best = np.argsort(-(np.abs(weights) + shares / 2), kind="stable")[:partners]
            rows[label] = [(names[ids[at]], float(weights[at]), float(shares[at])) for at in best]
        commonest = np.argsort(-ranker.base, kind="stable")[:partners]
        base = {names[label]: float(ranker.base[label]) for label in commonest}
        return {"usual": ranker.usual, "base": base, "rows": rows}

    def _best(self, given: Ids, topn: int) -> tuple[np.ndarray, ...]:
        """Per suggestion: its row of `given`, its label, its score, and its cause or -1."""
        labels, scores = self.ranker.top(given, topn)
        rows, ranks = np.nonzero(np.isfinite(scores))
        labels, scores = labels[rows, ranks], scores[rows, ranks]
        weights = self.ranker.weights(given[rows], labels[:, None])
        causes = np.where(weights.max(axis=1) > 0, given[rows, weights.argmax(axis=1)], -1)
        return rows, labels, scores, causes


def suggestion_table(images: Images, counts: LabelCounts, *columns: np.ndarray) -> pa.Table:
    """From a suggestion's image, label, score and cause. Images come in their first order."""
    order = np.argsort(columns[0], kind="stable")
    image, label, score, cause = (column[order] for column in columns)
    return pa.table(
        {
            "image": images.ids.take(image),
            "label": counts.names.take(label),
            "score": score,
            "because": counts.names.take(pa.array(cause, mask=cause < 0)),
        }
    )
