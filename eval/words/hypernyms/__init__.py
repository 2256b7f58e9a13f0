"""Is one WordNet noun a kind of another? Order embeddings answer, started from the vectors."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vico.lexicon.wordnet import WordNet, read_wordnet
from vico_eval.harness.reading import absent, find_files
from vico_eval.settings import BenchmarkSettings
from vico_eval.task import Benchmark, Embedding, Item, Score, Skipped
from vico_eval.words.hypernyms import order
from vico_eval.words.hypernyms.edges import (
    EdgeSplit,
    closure_by_paths,
    holds,
    split_edges,
    transitive_closure,
)

NAME = "WordNet"
PROTOCOLS = {"published": False, "leak-free": True}
SPLIT_SEED = 0  # All seeds answer the same questions.


def benchmarks(settings: BenchmarkSettings, _: object) -> Iterator[Benchmark | Skipped]:
    if not (files := find_files("wordnet", settings.data)):
        yield absent(NAME, "wordnet")
        return
    yield from protocols(read_wordnet(files[0]))


def protocols(wordnet: WordNet) -> Iterator["Hypernyms"]:
    nouns = {name: wordnet.synsets[name] for name in wordnet.noun_of_id.values()}
    paths = closure_by_paths({name: synset.parents for name, synset in nouns.items()})
    items = [Item(synset.lemmas[:1], number) for number, synset in enumerate(nouns.values())]
    for protocol, leak_free in PROTOCOLS.items():
        split = split_edges(paths, len(nouns), leak_free, SPLIT_SEED)
        known = transitive_closure(np.vstack([split.training, split.validation.true]), len(nouns))
        baseline = _right(*(holds(known, side) for side in split.test)).mean()
        yield Hypernyms(f"{NAME} {protocol}", items, len(nouns), split, float(baseline))


@dataclass(frozen=True)
class Hypernyms(Benchmark):
    """An item is a synset, named by its first lemma. One that is not covered starts at random:
    it still takes part, so every set of vectors answers the same questions."""

    concepts: int
    split: EdgeSplit = field(repr=False)
    closure_accuracy: float

    unit = "synsets"

    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        known = np.array([item.truth for item in self.items], np.intp)
        vectors = embedding.rows(item.words[0] for item in self.items)
        start = order.starting_points(self.concepts, known, vectors, seed)
        fitted = order.fit(start, self.split.training, self.split.validation, seed)
        right = _right(*map(fitted.holds, self.split.test))
        baseline = "transitive closure", self.closure_accuracy
        return [Score.of("accuracy", np.mean, right, reference=baseline)]


def _right(true: NDArray[np.bool_], corrupted: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each edge and its corrupted copy, the share of the two verdicts that is right."""
    return np.mean([true, ~corrupted], axis=0)
