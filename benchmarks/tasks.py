"""Seconds to score each benchmark once, intervals included. It takes the flags of `vico eval`.

python -m benchmarks.tasks VECTORS [--task NAME] [--with-text FILE] [--data DIR] [--plain]
"""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import typer
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, v_measure_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from benchmarks.timing import median_seconds
from vico.vectors import Floats
from vico_cli.flags import settings_as_flags
from vico_eval.evaluation import plan
from vico_eval.harness.metrics import Ids
from vico_eval.registry import EvalSettings
from vico_eval.words.categories import Categories
from vico_eval.words.clustering import CLUSTER_COUNTS
from vico_eval.words.partitioning import DEPTHS, FOLDS


def plain_clustering(vectors: Floats, truths: Ids) -> None:
    for count in CLUSTER_COUNTS:
        method = AgglomerativeClustering(count, metric="cosine", linkage="average")
        found = method.fit_predict(vectors)
        for truth in truths:
            v_measure_score(truth, found)
            adjusted_rand_score(truth, found)


def plain_partitioning(vectors: Floats, truths: Ids) -> None:
    for truth in truths:
        for depth in DEPTHS:
            tree = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=2)
            tree.fit(vectors, truth).score(vectors, truth)
            cross_val_score(tree, vectors, truth, cv=KFold(FOLDS, shuffle=True), n_jobs=-1)


PLAIN: dict[str, Callable[[Floats, Ids], None]] = {
    "clustering": plain_clustering,
    "partitioning": plain_partitioning,
}


@settings_as_flags
def main(vectors: str, settings: EvalSettings, plain: bool = False) -> None:
    """With text vectors, the joined ones are timed. --plain also times clustering and partitioning
    in scikit-learn: a fit for each number of clusters or depth, and no interval."""
    started = time.perf_counter()
    once = replace(settings, seeds=1, no_controls=True)
    _, comparisons, _ = plan([vectors], once)
    print(f"imports and inputs: {time.perf_counter() - started:.1f} s")
    totals: dict[str, float] = defaultdict(float)
    for comparison in comparisons:
        *_, benchmark, embedding, seed = list(comparison.cells())[-1]
        seconds = median_seconds(partial(benchmark.score, embedding, seed))
        print(f"{comparison.task}, {benchmark.name}: {seconds:.2f} s", flush=True)
        totals[comparison.task] += seconds
        if plain and isinstance(benchmark, Categories):
            inputs = embedding.rows(benchmark.labelled_words()), benchmark.category_ids()
            seconds = median_seconds(partial(PLAIN[comparison.task], *inputs))
            totals[f"{comparison.task} in scikit-learn"] += seconds
    print("in all:", ", ".join(f"{task} {seconds:.1f} s" for task, seconds in totals.items()))


if __name__ == "__main__":
    typer.run(main)
