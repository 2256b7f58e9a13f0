"""WordNet's noun closure, split into training, validation and test edges."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

Edges = NDArray[np.int32]  # rows of (specific, general)

HELD_OUT = 4000  # for the test, and as many for validation


class Questions(NamedTuple):
    """Held-out edges, and a corrupted copy of each."""

    true: Edges
    corrupted: Edges


class EdgeSplit(NamedTuple):
    training: Edges
    validation: Questions
    test: Questions


def closure_by_paths(parents: Mapping[str, Sequence[str]]) -> Edges:
    """Each concept with each of its ancestors, once for every path between the two."""
    number = {name: at for at, name in enumerate(parents)}

    @cache
    def above(name: str) -> list[int]:
        return [at for parent in parents[name] for at in (number[parent], *above(parent))]

    specific = np.repeat(np.arange(len(parents)), [len(above(name)) for name in parents])
    general = [at for name in parents for at in above(name)]
    return np.column_stack([specific, general]).astype(np.int32)


def split_edges(paths: Edges, concepts: int, leak_free: bool, seed: int) -> EdgeSplit:
    """As published, a test edge with two paths stays in training, and a corrupted edge may be
    true. The leak-free protocol allows neither."""
    random = np.random.default_rng(seed)
    truth = as_matrix(paths, concepts)
    edges = np.column_stack(truth.nonzero()).astype(np.int32) if leak_free else paths
    edges, count = edges[random.permutation(len(edges))], min(HELD_OUT, len(edges) // 10)
    held = edges[: 2 * count]
    corrupted = corrupt(held, concepts, random)
    while leak_free and (unfit := holds(truth, corrupted) | np.equal(*corrupted.T)).any():
        corrupted[unfit] = corrupt(held[unfit], concepts, random)
    validation, test = map(Questions, np.split(held, 2), np.split(corrupted, 2))
    return EdgeSplit(edges[2 * count :], validation, test)


def transitive_closure(edges: Edges, concepts: int) -> csr_array:
    reached = as_matrix(edges, concepts)
    while (further := reached + reached @ reached).nnz > reached.nnz:
        reached = further
    return reached


def as_matrix(edges: Edges, concepts: int) -> csr_array:
    return coo_array((np.ones(len(edges), bool), tuple(edges.T)), (concepts, concepts)).tocsr()


def holds(matrix: csr_array, edges: Edges) -> NDArray[np.bool_]:
    return np.asarray(matrix[edges[:, 0], edges[:, 1]])


def corrupt(edges: Edges, concepts: int, random: np.random.Generator) -> Edges:
    corrupted, count = edges.copy(), len(edges)
    sides = random.integers(2, size=count)
    corrupted[np.arange(count), sides] = random.integers(concepts, size=count)
    return corrupted
