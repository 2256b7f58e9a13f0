"""Hierarchical precision: are a classifier's other guesses at least near the truth in WordNet?"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from vico.lexicon.wordnet import WordNet, choose_sense, lemma_of
from vico.lexicon.words import normalize

Hops = NDArray[np.float64]  # between each two classes

# The classes of CIFAR-100 and AwA2 whose pictures do not show the likeliest sense. Model-labelled.
PICTURED_SENSES = """
    castle.n.02 dolphin.n.02 flatfish.n.02 girl.n.02 lobster.n.02 maple.n.02 mole.n.06
    mushroom.n.05 oak.n.02 palm.n.03 plate.n.04 ray.n.07 seal.n.09 sweet_pepper.n.02
    television.n.03 trout.n.02 turtle.n.02
""".split()  # noqa: SIM905


def senses_of(wordnet: WordNet, phrases: Sequence[str], synsets: Sequence[str]) -> list[str | None]:
    """The one among `synsets` that a phrase names, else its sense as a pictured thing."""
    stated = {normalize(lemma_of(name)): name for name in (*PICTURED_SENSES, *synsets)}
    return [
        wordnet.canonical(stated.get(phrase, "")) or _likeliest(wordnet, phrase)
        for phrase in phrases
    ]


def hops_between(wordnet: WordNet, senses: Sequence[str]) -> Hops:
    """Hypernym edges on the shortest path through the classes' ancestors."""
    nodes = set(senses).union(*map(wordnet.ancestors, senses))
    row = {name: at for at, name in enumerate(nodes)}
    edges = [(row[name], row[up]) for name in nodes for up in wordnet.synsets[name].parents]
    ends = np.array(edges, np.int32).reshape(-1, 2).T
    graph = coo_array((np.ones(len(edges)), tuple(ends)), (len(nodes), len(nodes)))
    rows = [row[sense] for sense in senses]
    return shortest_path(graph, directed=False, indices=rows)[:, rows]


def near_sets(hops: Hops, k: int) -> NDArray[np.bool_]:
    """For each class, those within the fewest whole hops that reach k classes, itself included."""
    return hops <= np.sort(hops, axis=1)[:, k - 1, None]


def _likeliest(wordnet: WordNet, phrase: str) -> str | None:
    """Failing the whole phrase, its ending: an aquarium fish is a fish."""
    words = phrase.split()
    endings = (choose_sense(wordnet, " ".join(words[at:])) for at in range(len(words)))
    return next(filter(None, endings), None)
