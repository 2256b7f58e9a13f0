"""Do the words of one category cluster together? Average linkage on cosine distance."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from vico.queries.nearest import unit_length
from vico.vectors import Floats
from vico_eval.harness.intervals import halves
from vico_eval.harness.metrics import Ids, adjusted_rand, contingency, v_measure
from vico_eval.settings import BenchmarkSettings
from vico_eval.task import Benchmark, Embedding, Score, Skipped
from vico_eval.words.categories import Categories, read_categories

CLUSTER_COUNTS = (1, 4, 8, 16, 24, 32, 40, 48, 56, 64, 72, 80)


def benchmarks(settings: BenchmarkSettings, _: object) -> Iterator[Benchmark | Skipped]:
    return read_categories(Clustering, settings)


class Clustering(Categories):
    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        vectors, truths = embedding.rows(self.labelled_words()), self.category_ids()
        size, counts = len(vectors), [n for n in CLUSTER_COUNTS if n <= len(vectors)]
        curves = _agreement(vectors, truths, counts)
        draws = 100 if size <= 1000 else 30  # Each is a new clustering, of quadratic cost.
        on_halves = np.array(
            [
                _agreement(vectors[half], truths[:, half], counts).mean(axis=-1)
                for half in halves(size, draws)
            ]
        ).reshape(-1, *curves.shape[:2])
        return [
            Score(
                metric,
                float(curves[which, row].mean()),
                on_halves[:, which, row],
                size,
                subset=labelling,
                headline=which == 0,
                is_charted=which == 0,
                curve=dict(zip(counts, curves[which, row].tolist(), strict=True)),
            )
            for which, metric in enumerate(("V-measure", "ARI"))
            for row, labelling in enumerate(self.labellings)
        ]


def _agreement(vectors: Floats, truths: Ids, counts: Sequence[int]) -> NDArray[np.float64]:
    """Indexed by metric (V-measure, ARI), labelling and number of clusters."""
    unit = unit_length(vectors)
    tree = linkage((1 - squareform(unit @ unit.T, checks=False)).clip(min=0), "average")
    tree[:, 2] = np.arange(len(tree))  # Cut by order of merging, so that ties keep the count.
    cuts = [fcluster(tree, count, "maxclust") for count in counts]
    tables = [[contingency(truth, cut) for cut in cuts] for truth in truths]
    return np.array(
        [[list(map(metric, row)) for row in tables] for metric in (v_measure, adjusted_rand)]
    )
