"""Are the commonest labels' neighbours related to them? A text encoder is the judge.

The other word tasks rank within short lists, so they cannot see a stray word from outside one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from vico.model import Model
from vico.queries.nearest import unit_length
from vico.text.encoder import Encoder
from vico.vectors import Vectors
from vico_eval.harness.metrics import cosines
from vico_eval.registry import NeighborSettings
from vico_eval.task import Benchmark, Embedding, Item, Score, Skipped

LABELS, NEIGHBORS = 300, 10
UNRELATED_BELOW = 0.05  # the judge's cosine, centred on the labels


def benchmarks(
    settings: NeighborSettings, models: Sequence[Model]
) -> Iterator[Benchmark | Skipped]:
    model = next((one for one in models if one.uses is not None and one.uses.any()), None)
    if model is None or model.uses is None:
        yield Skipped("commonest labels", "it needs a model folder that records its labels' use")
        return
    ranked = np.argsort(-model.uses, kind="stable")
    uses = {model.words[row]: int(model.uses[row]) for row in ranked}
    items = [Item((label,), None) for label in islice(uses, LABELS) if uses[label]]
    yield NeighborLists("commonest labels", items, uses, settings.judge)


@dataclass(frozen=True)
class NeighborLists(Benchmark):
    uses: dict[str, int]  # of every word of the model, all of which may be neighbours
    judge: str

    unit = "labels"

    def words(self) -> set[str]:
        return set(self.uses)

    def shortfall(self) -> str | None:
        return None if len(self.items) > 2 * NEIGHBORS else f"{2 * NEIGHBORS + 1} labels"

    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        words = list(embedding.index)
        queries, rows = [item.words[0] for item in self.items], embedding.rows(embedding.index)
        encoder, scores = Encoder(self.judge), []
        asked = unit_length(encoder.encode(queries))
        centre = asked.mean(axis=0)
        for subset, uses in {
            "among labels": np.array([self.uses[word] for word in words]),
            "among all words": np.ones(len(words), bool),
        }.items():
            lists = Vectors(words, rows, uses=uses).most_similar_batch(queries, NEIGHBORS)
            owners = np.repeat(np.arange(len(queries)), list(map(len, lists)))
            found = unit_length(encoder.encode([word for one in lists for word, _ in one]))
            is_unrelated = cosines(asked[owners] - centre, found - centre) < UNRELATED_BELOW
            scores.append(
                Score.mean("unrelated", is_unrelated, owners, subset=subset, lower_is_better=True)
            )
        return scores
