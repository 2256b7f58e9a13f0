from types import SimpleNamespace

import numpy as np
import pytest
import torch

from vico.lexicon.wordnet import Synset
from vico_eval.evaluation import evaluate
from vico_eval.registry import EvalSettings
from vico_eval.task import Embedding
from vico_eval.words import hypernyms
from vico_eval.words.hypernyms import order
from vico_eval.words.hypernyms.edges import closure_by_paths, split_edges, transitive_closure


def pairs(edges):
    return set(map(tuple, edges.tolist()))


def taxonomy(size=1000):
    """A tree with five children a node, in which every seventh has a second parent."""
    parents = {"w0": ()}
    for at in range(1, size):
        above = {(at - 1) // 5, at // 9 if at % 7 == 0 else (at - 1) // 5}
        parents[f"w{at}"] = tuple(f"w{one}" for one in sorted(above))
    return parents


def as_wordnet(parents):
    synsets = {name: Synset((name,), above, 3) for name, above in parents.items()}
    return SimpleNamespace(synsets=synsets, noun_of_id={name: name for name in synsets})


def test_the_loss_and_its_steps_by_hand():
    points = np.array([[1, 2], [1.5, 1], [1, 1], [1.3, 1.4]], "f")
    true, corrupted = np.array([[0, 1]], np.int32), np.array([[2, 3]], np.int32)
    # The gaps are (0.5, 0) and (0.3, 0.4): both energies are 0.25.
    assert order.energy(points, np.vstack([true, corrupted])) == pytest.approx([0.25, 0.25])
    assert order.descend(points, true, corrupted, 0.1) == pytest.approx(0.25 + 0.75)
    np.testing.assert_allclose(points, [[1.05, 2], [1.45, 1], [0.94, 0.92], [1.36, 1.48]], 1e-6)


def test_the_kernel_matches_autograd():
    random = np.random.default_rng(0)
    points = random.uniform(0, 1, (12, 19)).astype("f")
    true, corrupted = random.integers(12, size=(2, 40, 2), dtype=np.int32)
    plain = torch.tensor(points, requires_grad=True)
    for both in zip(true, corrupted, strict=True):
        for (specific, general), is_true in zip(both, (True, False), strict=True):
            energy = (plain[general] - plain[specific]).relu().square().sum()
            (gradient,) = torch.autograd.grad(energy if is_true else (1 - energy).relu(), plain)
            length = gradient[specific].norm().clamp(min=2 if is_true else 1e-20)
            plain.data = (plain - 0.3 * gradient / length).abs()
    order.descend(points, true, corrupted, 0.3)
    np.testing.assert_allclose(points, plain.detach(), atol=1e-3)


def test_the_threshold_cannot_part_equal_energies():
    assert order.best_threshold(np.array([0, 0, 1.0]), np.array([0, 3, 5.0])) == (5 / 6, 2)


def test_the_closure_counts_paths():
    edges = closure_by_paths({"top": [], "a": ["top"], "b": ["top"], "leaf": ["a", "b"]})
    assert sorted(edges.tolist()) == [[1, 0], [2, 0], [3, 0], [3, 0], [3, 1], [3, 2]]
    chain = np.array([[at, at + 1] for at in range(9)])
    np.testing.assert_array_equal(transitive_closure(chain, 10).toarray(), ~np.tri(10, dtype=bool))


def test_only_the_published_protocol_leaks():
    paths = closure_by_paths(taxonomy())
    for leak_free in (False, True):
        training, validation, test = split_edges(paths, 1000, leak_free, seed=0)
        assert pairs(np.vstack([training, validation.true, test.true])) == pairs(paths)
        assert pairs(test.true).isdisjoint(pairs(training) | pairs(validation.true)) == leak_free
        assert pairs(test.corrupted).isdisjoint(pairs(paths)) == leak_free


def test_a_planted_hierarchy_is_recovered_and_a_shuffled_one_is_not():
    _, benchmark = hypernyms.protocols(as_wordnet(taxonomy()))
    (score,) = benchmark.restrict(set()).score(Embedding({}, [np.zeros((0, 4), "f")]), seed=0)
    assert score.value > 0.88

    training, validation, test = benchmark.split
    start = order.starting_points(1000, np.arange(0), np.zeros((0, 4)), seed=0)
    shuffled = np.random.default_rng(0).integers(1000, size=training.shape, dtype=np.int32)
    fitted = order.fit(start, shuffled, validation, seed=0)
    assert fitted.holds(test.true).mean() - fitted.holds(test.corrupted).mean() < 0.3


def test_similar_vectors_give_similar_starts():
    vectors = np.random.default_rng(0).normal(size=(3, 80)).astype("f")[[0, 0, 1, 2]]
    start = order.starting_points(6, np.array([5, 3, 0, 1]), vectors, seed=0)
    assert start.min() >= 0
    assert np.allclose(start[5], start[3]) and not np.allclose(start[5], start[0], atol=0.1)


def test_the_task_reports_both_protocols(tmp_path, world, monkeypatch):
    (tmp_path / "wordnet").mkdir()
    (tmp_path / "wordnet/wordnet.zip").touch()
    monkeypatch.setattr(hypernyms, "read_wordnet", lambda _: as_wordnet(taxonomy()))
    vectors = world.write_vectors("w.txt", [f"w{at}" for at in range(40)], world.vectors)
    tasks = EvalSettings(data=tmp_path, task=("hypernyms",))
    rows = evaluate([vectors], tmp_path, tasks).rows
    assert [row.benchmark for row in rows] == ["WordNet published", "WordNet leak-free"]
    assert (rows[1].coverage, list(rows[1].scores)) == ("40/1,000", ["w", "random(8)"])
    assert 0.8 < rows[1].references["transitive closure"] < 0.95
