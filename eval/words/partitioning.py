"""How easily does a decision tree sort the words into their categories?"""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from vico.vectors import Floats
from vico_eval.harness.intervals import on_halves
from vico_eval.harness.metrics import Ids
from vico_eval.settings import BenchmarkSettings
from vico_eval.task import Benchmark, Embedding, Score, Skipped
from vico_eval.words.categories import Categories, read_categories

DEPTHS = (1, *range(4, 37, 4), *range(42, 79, 6))
FOLDS = 5


def benchmarks(settings: BenchmarkSettings, _: object) -> Iterator[Benchmark | Skipped]:
    return read_categories(TreePartitioning, settings)


class TreePartitioning(Categories):
    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        vectors, scores = embedding.rows(self.labelled_words()), []
        size = len(vectors)
        folds = list(KFold(min(FOLDS, size), shuffle=True, random_state=seed).split(vectors))
        protocols = {
            "training accuracy": [(np.arange(size),) * 2],
            "cross-validated accuracy": folds,
        }
        with warnings.catch_warnings(), ThreadPoolExecutor() as threads:  # Trees free the GIL.
            # Few words in many categories look like a regression target.
            warnings.filterwarnings("ignore", "The number of unique classes")
            jobs = {
                (metric, labelling, row): [
                    threads.submit(predict_by_depth, vectors[fit], truth[fit], vectors[test], seed)
                    for fit, test in splits
                ]
                for metric, splits in protocols.items()
                for row, (labelling, truth) in enumerate(
                    zip(self.labellings, self.category_ids(), strict=True)
                )
            }
        for (metric, labelling, row), trees in jobs.items():
            order = np.concatenate([test for _, test in protocols[metric]])
            predicted = np.hstack([tree.result() for tree in trees])[:, np.argsort(order)]
            right = predicted == self.category_ids()[row]
            scores.append(
                Score(
                    metric,
                    float(right.mean()),
                    on_halves(np.mean, right.mean(axis=0)),
                    size,
                    subset=labelling,
                    headline=len(trees) > 1,
                    curve=dict(zip(DEPTHS, right.mean(axis=1).tolist(), strict=True)),
                )
            )
        return scores


def predict_by_depth(vectors: Floats, truth: Ids, queries: Floats, seed: int) -> Ids:
    """A row of predictions per depth. Growth is greedy, so one deep tree holds all the others."""
    tree = DecisionTreeClassifier(max_depth=DEPTHS[-1], min_samples_leaf=2, random_state=seed)
    paths = tree.fit(vectors, truth).decision_path(queries)
    starts, leaves = paths.indptr[:-1], paths.indptr[1:] - 1
    nodes = paths.indices[np.minimum(starts + np.array(DEPTHS)[:, None], leaves)]
    return np.asarray(tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)][nodes])
