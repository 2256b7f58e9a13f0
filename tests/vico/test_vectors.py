import numpy as np
import pytest
from gensim.models import KeyedVectors

import vico
from vico import VicoError
from vico.queries import nearest


def vectors_of(**rows):
    return vico.Vectors(list(rows), np.array(list(rows.values())))


@pytest.fixture(scope="module")
def ours_and_gensim():
    words = [f"w{row}" for row in range(2000)]
    matrix = np.random.default_rng(0).normal(size=(2000, 16)).astype(np.float32)
    theirs = KeyedVectors(16)
    theirs.add_vectors(words, matrix)
    return vico.Vectors(words, matrix), theirs


def assert_same(ours, theirs):
    assert [word for word, _ in ours] == [word for word, _ in theirs]
    assert [score for _, score in ours] == pytest.approx([score for _, score in theirs], abs=1e-5)


def test_queries_agree_with_gensim(ours_and_gensim):
    ours, theirs = ours_and_gensim
    assert_same(ours.most_similar("w1"), theirs.most_similar("w1"))
    assert_same(ours.most_similar(ours["w1"]), theirs.most_similar(theirs["w1"]))
    assert_same(ours.most_similar(negative="w1"), theirs.most_similar(negative=["w1"]))
    assert_same(ours.analogy("w1", "w2", "w3"), theirs.most_similar(["w2", "w3"], ["w1"]))
    assert_same(ours.most_similar(np.array(["w1", "w2"])), theirs.most_similar(["w1", "w2"]))
    assert ours.most_similar_batch("w1") == [ours.most_similar("w1")]
    assert ours.similarity("w1", "w2") == pytest.approx(theirs.similarity("w1", "w2"), abs=1e-6)


def test_a_batch_of_several_blocks_agrees_with_gensim(ours_and_gensim):
    ours, theirs = ours_and_gensim
    queries = ours.words[-300:]
    for query, found in zip(queries, ours.most_similar_batch(queries, topn=3), strict=True):
        assert_same(found, theirs.most_similar(query, topn=3))


@pytest.mark.parametrize("seed", range(30))
def test_nearest_equals_a_full_sort_even_with_ties(seed):
    random = np.random.default_rng(seed)
    size, count = int(random.integers(1, 600)), int(random.choice([1, 3, 10, 1000]))
    table, queries = (random.integers(-3, 4, (n, 3)).astype(np.float32) for n in (size, 5))
    excluded = [random.integers(size, size=random.integers(4)).tolist() for _ in queries]
    found = nearest.nearest(table, queries, count, excluded)
    for query, skipped, (rows, _) in zip(queries, excluded, found, strict=True):
        ranking = np.argsort(-table @ query, kind="stable").tolist()
        assert rows == [row for row in ranking if row not in skipped][:count]


def test_a_phrase_is_looked_up_whole_then_as_the_mean_of_all_its_words():
    vectors = vectors_of(hot=[2, 0], dog=[0, 2], tea=[4, 4], hot_dog=[9, 9])
    assert vectors["hot dog"].tolist() == [9, 9]
    assert vectors["hot tea"].tolist() == vectors["Hot_Tea"].tolist() == [3, 2]
    assert "hot dog" in vectors
    assert "hot tea" not in vectors
    assert [word for word, _ in vectors.most_similar("hot tea")] == ["hot_dog", "dog"]
    assert vectors.get("hot zzz") is vectors.get("") is vectors.get(" _ ") is None
    with pytest.raises(VicoError, match="nor for its word 'zzz'"):
        vectors["hot zzz"]


def test_the_exact_spelling_comes_first():
    vectors = vectors_of(apple=[1], Apple=[2], New_York=[3], **{"café au lait": [4]})
    words = ["apple", "Apple", "APPLE", "New York", " Cafe\u0301_au  LAIT"]
    assert vectors[words].ravel().tolist() == [1, 2, 1, 3, 4]


def test_an_unknown_word_is_a_key_error_with_suggestions():
    with pytest.raises(KeyError) as caught:
        vectors_of(giraffe=[1], zebra=[2]).most_similar("Girafe")
    assert str(caught.value) == "There is no vector for 'Girafe'. Did you mean 'giraffe'?"


def test_a_zero_vector_is_similar_to_nothing():
    vectors = vectors_of(pad=[0, 0], dog=[1, 0], cat=[1, 0])
    assert vectors.most_similar("dog") == [("cat", 1), ("pad", 0)]
    assert vectors.similarity("pad", "dog") == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "at least one word"),
        ({"positive": "dog", "topn": 0}, "at least 1"),
        ({"positive": np.ones(3)}, "2 finite numbers"),
        ({"positive": "dog", "space": "context"}, "only a model folder"),
    ],
)
def test_bad_queries_name_their_cause(arguments, cause):
    with pytest.raises(VicoError, match=cause):
        vectors_of(dog=[1, 0]).most_similar(**arguments)


def test_a_frozen_embedding_follows_the_users_vocabulary(caplog):
    vectors = vectors_of(red=[2, 0], car=[0, 2])
    layer = vectors.torch_embedding(["<pad>", "Car", "red car", "red"], padding_idx=0)
    assert layer.weight.tolist() == [[0, 0], [0, 2], [1, 1], [2, 0]]
    assert not layer.weight.requires_grad
    assert layer.padding_idx == 0
    assert caplog.text == ""
    vectors.torch_embedding(["<pad>", "okapi", "red"], padding_idx=0)
    assert "1 of 3 tokens have no vector" in caplog.text
    by_id = vectors.torch_embedding({"red": 2, "car": 0})
    assert by_id.weight.tolist() == [[0, 2], [0, 0], [2, 0]]
