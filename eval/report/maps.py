"""t-SNE maps of the labelled words, as in the paper's Figure 4."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from eval.categories import Categories
from eval.comparison import Comparison
from eval.contenders import Contender
from vico.counts import load_counts
from vico.errors import VicoError
from vico.nearest import unit_length
from vico.vectors import Floats

MOST_WORDS = 600


def word_maps(comparisons: Sequence[Comparison]) -> dict[str, Any] | None:
    """For the first set of categories that was scored, under its coarsest labelling."""
    for comparison in comparisons:
        if isinstance(benchmark := comparison.benchmark, Categories):
            break
    else:
        return None
    coarsest = int(benchmark.category_ids().max(axis=1).argmin())
    chosen = np.sort(np.random.default_rng(0).permutation(len(benchmark.items))[:MOST_WORDS])
    items = [benchmark.items[position] for position in chosen]
    words = [item.words[0] for item in items]
    return {
        "words": words,
        "categories": [item.truth[coarsest] for item in items],
        "roles": _roles(words, comparison.contenders),
        "layouts": [
            {"name": one.name, "points": _layout(one.embed(words, seed=0).rows(words))}
            for one in comparison.contenders
            if one.kind != "control"
        ],
    }


def _layout(vectors: Floats) -> list[list[float]]:
    from sklearn.manifold import TSNE  # Slow to import, and a sweep draws no maps.

    if not np.ptp(unit := unit_length(vectors), axis=0).any():
        return [[0.0, 0.0]] * len(vectors)
    start = "pca" if vectors.shape[1] > 1 else "random"
    tsne = TSNE(perplexity=min(30, len(vectors) / 4), max_iter=500, init=start, random_state=0)
    return list(tsne.fit_transform(unit).astype(float).round(2).tolist())


def _roles(words: Sequence[str], contenders: Sequence[Contender]) -> list[str] | None:
    """How each word is mostly used, by the first model whose counts are still there."""
    for model in (one.model for one in contenders if one.model is not None):
        with suppress(KeyError, OSError, VicoError):
            counts = load_counts(model.manifest.statistics["counts"]["uri"])
            roles = {
                word: "attribute" if as_attribute > as_object else "object"
                for word, (as_object, as_attribute) in zip(
                    counts.words, counts.roles.tolist(), strict=True
                )
                if as_object or as_attribute
            }
            return [roles.get(word, "neither") for word in words] if roles else None
    return None
