"""t-SNE maps of words, as in the paper's Figure 4."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from vico.model import Model
from vico.queries.nearest import unit_length
from vico.vectors import Floats
from vico_eval.harness.comparison import Comparison
from vico_eval.harness.contenders import Contender
from vico_eval.report.labels import frequent_labels, uses_of
from vico_eval.words.categories import Categories

MOST_WORDS, MOST_FREQUENT, FEWEST_WORDS = 600, 300, 4
MOST_GROUPS = 12


def word_maps(
    comparisons: Sequence[Comparison], contenders: Sequence[Contender]
) -> dict[str, Any] | None:
    """Of the first set of categories that was scored, or else of a model's frequent labels."""
    labelled = [one.benchmark for one in comparisons if isinstance(one.benchmark, Categories)]
    models = [one.model for one in contenders if one.model is not None]
    if labelled:
        words, categories = _coarsely_labelled(labelled[0])
    else:
        words, categories = frequent_labels(models[0], MOST_FREQUENT) if models else [], None
    if len(words) < FEWEST_WORDS:
        return None
    layouts = {
        one.name: _layout(one.embed(words, seed=0).rows(words))
        for one in contenders
        if one.kind not in ("raw", "control")
        and one.known(words) == set(words)
        and not (one.model and one.model.why_no_neighbors)
    }
    if not layouts:
        return None
    own = next(one.name for one in contenders if one.name in layouts and (categories or one.model))
    return {
        "words": words,
        "categories": categories,
        "clusters": None if categories else _named_clusters(words, layouts[own]),
        "roles": _roles(words, models),
        "layouts": [{"name": name, "points": points} for name, points in layouts.items()],
    }


def _named_clusters(words: Sequence[str], points: list[list[float]]) -> list[str]:
    """Each word's group on the map, named after its first two words, which are the commonest."""
    count = min(MOST_GROUPS, max(2, len(words) // 10))
    groups = fcluster(linkage(points, "ward"), count, "maxclust")
    names = {
        group: " · ".join(words[at] for at in np.flatnonzero(groups == group)[:2])
        for group in set(groups)
    }
    return [names[group] for group in groups]


def _coarsely_labelled(benchmark: Categories) -> tuple[list[str], list[str]]:
    coarsest = int(benchmark.category_ids().max(axis=1).argmin())
    chosen = np.sort(np.random.default_rng(0).permutation(len(benchmark.items))[:MOST_WORDS])
    items = [benchmark.items[position] for position in chosen]
    return [item.words[0] for item in items], [item.truth[coarsest] for item in items]


def _layout(vectors: Floats) -> list[list[float]]:
    """Points from 0 to 1, both ways."""
    from sklearn.manifold import TSNE  # Slow to import, and a sweep draws no maps.

    if not np.ptp(unit := unit_length(vectors), axis=0).any():
        return [[0.5, 0.5]] * len(vectors)
    start = "pca" if vectors.shape[1] > 1 else "random"
    tsne = TSNE(perplexity=min(30, len(vectors) / 4), max_iter=500, init=start, random_state=0)
    points = tsne.fit_transform(unit).astype(float)
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(min=1e-30)
    return list(points.round(4).tolist())


def _roles(words: Sequence[str], models: Sequence[Model]) -> list[str] | None:
    """How each word is mostly used, by the first model that has objects and attributes."""
    for model in models:
        roles = {
            word: "attribute" if as_attribute > as_object else "object"
            for word, (as_object, as_attribute) in zip(
                model.words, uses_of(model).tolist(), strict=True
            )
            if as_object or as_attribute
        }
        if len(set(roles.values())) > 1:
            return [roles.get(word, "neither") for word in words]
    return None
