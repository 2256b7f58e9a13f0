import pickle

import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import v_measure_score
from sklearn.tree import DecisionTreeClassifier

from vico import VicoError
from vico_eval.evaluation import plan
from vico_eval.registry import EvalSettings
from vico_eval.task import Embedding, Item
from vico_eval.words.analogies import Analogies, read_questions
from vico_eval.words.categories import read_labels
from vico_eval.words.clustering import CLUSTER_COUNTS, Clustering
from vico_eval.words.discriminative_attributes import Attributes
from vico_eval.words.partitioning import DEPTHS, TreePartitioning, predict_by_depth
from vico_eval.words.similarity import Similarity, read_ratings


def embedding_of(**vectors):
    index = {word: row for row, word in enumerate(vectors)}
    return Embedding(index, [np.array(list(vectors.values()), "f")])


def read(reader, tmp_path, text):
    (tmp_path / "table.txt").write_text(text, "utf-8")
    return reader(str(tmp_path / "table.txt"))


@pytest.mark.parametrize("words", [8, 30, 200])
def test_clustering_equals_a_fit_for_each_number_of_clusters(words):
    random = np.random.default_rng(words)
    truth = random.integers(5, size=words)
    vectors = (np.eye(5)[truth] + random.normal(0, 0.5, (words, 5))).astype("f")
    methods = [
        AgglomerativeClustering(count, metric="cosine", linkage="average")
        for count in CLUSTER_COUNTS
        if count <= words
    ]
    expected = np.mean([v_measure_score(truth, one.fit_predict(vectors)) for one in methods])
    items = [Item((str(row),), (category,)) for row, category in enumerate(truth)]
    embedding = Embedding({str(row): row for row in range(words)}, [vectors])
    assert Clustering("", items, ("",)).score(embedding, 0)[0].value == pytest.approx(expected)


def test_one_deep_tree_answers_as_a_tree_of_each_depth():
    # With one feature, no tie between splits is broken at random.
    random = np.random.default_rng(0)
    vectors, queries = random.normal(size=(2, 300, 1)).astype("f")
    truth = 2 * random.integers(6, size=300)
    for depth, found in zip(DEPTHS, predict_by_depth(vectors, truth, queries, 0), strict=True):
        tree = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=2).fit(vectors, truth)
        np.testing.assert_array_equal(found, tree.predict(queries))


def test_cross_validation_tells_structure_from_memory():
    index = {str(row): row for row in range(200)}
    items = [Item((word,), (row % 4,)) for word, row in index.items()]
    noise = np.random.default_rng(0).normal(size=(200, 20)).astype("f")
    planted = noise + 20 * np.eye(20, dtype="f")[np.arange(200) % 4]
    (memorised, guessed), (_, learned) = (
        TreePartitioning("", items, ("",)).score(Embedding(index, [vectors]), 0)
        for vectors in (noise, planted)
    )
    assert memorised.value > 0.75
    assert guessed.value < 0.35
    assert learned.value > 0.9


def test_similarity_by_hand():
    embedding = embedding_of(x=[1, 0], near=[9, 1], middle=[1, 1], far=[0, 5])
    items = [Item(("x", "near"), 9), Item(("x", "middle"), 1), Item(("x", "far"), 2)]
    assert Similarity("", items).score(embedding, 0)[0].value == pytest.approx(0.5)


def test_attributes_weigh_each_part_on_its_own():
    random = np.random.default_rng(0)
    noise, signal = random.normal(size=(2, 50, 5)).astype("f")
    unit = signal / np.linalg.norm(signal, axis=1, keepdims=True)
    items = [
        Item((str(a), str(b), str(c)), bool(unit[c] @ (unit[a] - unit[b]) > 0.2))
        for a, b, c in random.integers(50, size=(1000, 3))
    ]
    index, parts = {str(row): row for row in range(50)}, [10 * noise, signal]
    benchmark = Attributes("", items[:300], items[300:])
    assert benchmark.score(Embedding(index, parts), 0)[0].value > 0.95
    assert benchmark.score(Embedding(index, [np.hstack(parts)]), 0)[0].value < 0.65


def test_analogies_choose_among_candidates_or_all_but_the_inputs():
    embedding = embedding_of(
        man=[1, 0, 0],
        king=[1, 0, 0.2],
        woman=[0, 1, 0],
        Woman=[0, 1, 0.1],
        queen=[0, 1, 0.7],
        girl=[0, 1, -0.5],
        boy=[1, 0, -0.5],
    )
    for ending, is_right in {"queen": 1, "girl": 0, "girl boy": 1, "girl boy queen": 0}.items():
        question = Item(("man", "king", "woman", *ending.split()), None)
        assert Analogies("", [question]).score(embedding, 0)[0].value == is_right


def test_held_out_pairs_beat_frequencies_and_cells_can_be_pickled(world):
    _, comparisons, _ = plan(world.model, EvalSettings(labels=world.labels))
    scores = {}
    for comparison in comparisons:
        *_, benchmark, embedding, seed = pickle.loads(pickle.dumps(next(comparison.cells())))
        scores[comparison.task] = pickle.loads(pickle.dumps(benchmark.score(embedding, seed)))
    ranking, error = scores["held-out"]
    assert ranking.value == 1
    assert ranking.reference[1] == pytest.approx(0.5, abs=0.1)
    assert error.value < 0.01 < 0.3 < error.reference[1]


@pytest.mark.parametrize(
    "text",
    [
        "word,category\nnull,a\ntraffic light,b\n",
        "\ufeffMy words;;\r\n;Category;WORD\r\n0;B ;Traffic_Light\r\n;;\r\n1;a;null\r\n2;a;\r\n",
        "word\tcategory\nnull\ta\nnull\ta\nbat\ta\nbat\tb\nblank\t\ntraffic light\tb\n",
    ],
)
def test_labels_as_people_save_them(tmp_path, text):
    expected = [Item(("null",), ("a",)), Item(("traffic light",), ("b",))]
    assert read(read_labels, tmp_path, text) == (expected, ("",))


@pytest.mark.parametrize(
    "text",
    ["cat\tdog\t7.5\r\n", "Word 1,Word 2,Human (mean)\ncat,dog,7.5\n", "cat;dog;7,5\nTotal;;7,5\n"],
)
def test_ratings_as_people_save_them(tmp_path, text):
    assert read(read_ratings, tmp_path, text) == [Item(("cat", "dog"), 7.5)]


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        (": family\nman king woman queen\n", ()),
        ("man,king,woman,queen\n", ()),
        (
            "a,b,c,answer,candidates\nman,king,woman,queen,girl|Queen| old maid\n",
            ("girl", "old maid"),
        ),
    ],
)
def test_questions_in_each_layout(tmp_path, text, wrong):
    (question,) = read(read_questions, tmp_path, text)
    assert question.words == ("man", "king", "woman", "queen", *wrong)


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_labels, "word,colour\ncat,black\n", "category"),
        (read_labels, "word,category\n", "no rows"),
        (read_labels, "cat,animal\n", "no header"),
        (read_ratings, "cat,dog,7\ncat,car,low\n", "'low', not a number"),
        (read_ratings, "cat,dog,n/a\ncat,car,1\n", "'n/a', not a number"),
        (read_questions, "", "no questions"),
        (read_questions, "a b c d\nman king woman\n", "line 2"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, reader, text, message):
    with pytest.raises(VicoError, match=message):
        read(reader, tmp_path, text)
