"""Seconds per word-level task for one set of vectors, intervals included.

    python benchmarks/eval_speed.py VECTORS [--with-text FILE] [--data DIR] [--plain]

--plain also times clustering and partitioning the plain way in scikit-learn: a fit for each number
of clusters or depth, and no interval.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable

from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, v_measure_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from eval.categories import Categories
from eval.evaluation import plan
from eval.metrics import Ids
from eval.settings import BenchmarkSettings, TaskSettings, ZeroShotSettings
from eval.tasks.clustering import CLUSTER_COUNTS
from eval.tasks.partitioning import DEPTHS, FOLDS
from vico.vectors import Floats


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors")
    parser.add_argument("--with-text")
    parser.add_argument("--data")
    parser.add_argument("--plain", action="store_true", help="time scikit-learn too")
    arguments = parser.parse_args()
    settings = BenchmarkSettings(data=arguments.data, with_text=arguments.with_text)
    tasks = TaskSettings(no_controls=True)
    _, comparisons, _ = plan([arguments.vectors], settings, tasks, ZeroShotSettings())

    seconds: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for comparison in comparisons:
        start = time.perf_counter()
        for name, benchmark, embedding, seed in comparison.cells():
            benchmark.score(embedding, seed)
            seconds[name][comparison.task] += (ours := time.perf_counter()) - start
            if arguments.plain and isinstance(benchmark, Categories):
                vectors = embedding.rows(benchmark.labelled_words())
                PLAIN[comparison.task](vectors, benchmark.category_ids())
                seconds[f"{name}, scikit-learn"][comparison.task] += time.perf_counter() - ours
            start = time.perf_counter()
    for name, by_task in seconds.items():
        parts = ", ".join(f"{task} {spent:.2f}" for task, spent in by_task.items())
        print(f"{name}: {sum(by_task.values()):.1f} s ({parts})")


if __name__ == "__main__":
    main()
