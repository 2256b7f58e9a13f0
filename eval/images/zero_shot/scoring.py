"""From a head's scores for the test images to accuracies.

Every metric is a mean over classes, and its interval comes from halves of the classes. A class's
images are right or wrong together, so halves of the images would promise far too much.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vico.vectors import Floats
from vico_eval.harness.intervals import DRAWS, halves
from vico_eval.harness.metrics import Ids
from vico_eval.images.classify.examples import ClassSplit
from vico_eval.images.zero_shot.hierarchy import Hops, near_sets
from vico_eval.task import Score

ZERO_SHOT, SUPERVISED = "zero-shot", "supervised"
HEADLINES = (f"{ZERO_SHOT} accuracy", f"{SUPERVISED} accuracy")
ALL_SPLITS = "mean of the splits"
KS = (2, 5, 10)


class PerClass(NamedTuple):
    name: str
    by_class: NDArray[np.float64]  # by label; NaN for a class that takes no part
    chance: float


def among(
    protocol: str, scores: Floats, labels: Ids, classes: Sequence[int], hops: Hops | None
) -> Iterator[PerClass]:
    """The images of `classes`, named among those alone. `scores` has a column per label."""
    width, count, kept = scores.shape[1], len(classes), np.isin(labels, classes)
    labels, own = labels[kept], np.searchsorted(classes, labels[kept])
    ranked = np.argsort(-scores[kept][:, classes], axis=1)[:, : max(KS)]
    hits, ks = ranked == own[:, None], [k for k in KS if k < count]
    yield PerClass(f"{protocol} accuracy", _by_class(hits[:, 0], labels, width), 1 / count)
    for k in ks:
        yield PerClass(
            f"{protocol} hit@{k}", _by_class(hits[:, :k].any(1), labels, width), k / count
        )
    if hops is not None:
        for k in ks:
            near = near_sets(hops[np.ix_(classes, classes)], k)
            precision = _by_class(near[own[:, None], ranked[:, :k]].mean(axis=1), labels, width)
            yield PerClass(f"{protocol} hierarchical precision@{k}", precision, float(near.mean()))


def generalised(scores: Floats, labels: Ids, split: ClassSplit) -> Iterator[Score]:
    """All the images, named among seen and unseen classes together."""
    classes = np.array(split.seen + split.unseen)
    right = _by_class(classes[scores[:, classes].argmax(axis=1)] == labels, labels, len(scores.T))
    chance, sides = 1 / len(classes), _sides(right, split)
    for side, by_class in sides.items():
        yield as_score(PerClass(f"generalised accuracy, {side} classes", by_class, chance), split)
    (seen, unseen), items = _on_whole_and_halves(np.array([*sides.values()]))
    harmonic = 2 * seen * unseen / np.maximum(seen + unseen, 1e-12)
    yield _score("generalised accuracy, harmonic mean", harmonic, items, split.name, chance)


def open_vocabulary(
    ranks: Ids, labels: Ids, split: ClassSplit, width: int, words: int
) -> Iterator[PerClass]:
    for k, metric in ((1, "accuracy"), (max(KS), f"hit@{max(KS)}")):
        for side, by_class in _sides(_by_class(ranks < k, labels, width), split).items():
            yield PerClass(f"open-vocabulary {metric}, {side} classes", by_class, min(1, k / words))


def as_score(metric: PerClass, split: ClassSplit) -> Score:
    (values,), items = _on_whole_and_halves(metric.by_class[None])
    return _score(metric.name, values, items, split.name, metric.chance)


def over_splits(metrics: Sequence[PerClass]) -> Score:
    """The splits share classes, so each half of the classes is scored in all of them."""
    values, items = _on_whole_and_halves(np.array([metric.by_class for metric in metrics]))
    chance = float(np.mean([metric.chance for metric in metrics]))
    return _score(metrics[0].name, values.mean(axis=0), items, ALL_SPLITS, chance)


def _score(
    metric: str, values: NDArray[np.float64], items: int, subset: str, chance: float
) -> Score:
    headline, reference = metric in HEADLINES, ("chance", chance)
    return Score(
        metric,
        float(values[0]),
        values[1:],
        items,
        subset=subset,
        headline=headline,
        reference=reference,
    )


def _on_whole_and_halves(table: NDArray[np.float64]) -> tuple[NDArray[np.float64], int]:
    """Each row's mean over all its classes, then over each half; and the number of classes."""
    table = table[:, ~np.isnan(table).all(axis=0)]
    members = _members(table.shape[1])
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(table) @ members / (~np.isnan(table) @ members), table.shape[1]


@cache
def _members(classes: int) -> NDArray[np.float64]:
    chosen = [np.arange(classes), *halves(classes, DRAWS)]
    return np.array([np.bincount(some, minlength=classes) for some in chosen], float).T


def _sides(by_class: NDArray[np.float64], split: ClassSplit) -> dict[str, NDArray[np.float64]]:
    labels = np.arange(len(by_class))
    sides = {"seen": split.seen, "unseen": split.unseen}
    return {name: np.where(np.isin(labels, own), by_class, np.nan) for name, own in sides.items()}


def _by_class(values: NDArray[np.generic], labels: Ids, width: int) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return np.bincount(labels, values.astype(float), width) / np.bincount(labels, None, width)
