"""Senses and inflections in queries, and which words a neighbour list offers."""

import numpy as np
import pytest

import vico
from ray_train.plurals import pull_rare_plurals
from tests.tiny_wordnet import OFFSET, write_wordnet
from vico.lexicon.inflections import heads, spelling_key
from vico.vectors import UnknownWordError

WORDS = [
    "dog",
    "leaf",
    "mouse",
    "sit",
    "run",
    "t-shirt",
    "skis",
    "sky",
    "traffic light",
    "glass",
    "glasses",
]


@pytest.mark.parametrize(
    ("asked", "found"),
    [("Dogs", "dog"), ("leaves", "leaf"), ("mice", "mouse"), ("sitting", "sit"), ("ran", "run"),
     ("T shirts", "t-shirt"), ("ski", "skis"), ("traffic_lights", "traffic light"),
     ("glasses", "glasses"), ("skies", "sky")],
)  # fmt: skip
def test_an_inflection_finds_its_lemma(asked, found, tmp_path):
    vectors = vico.Vectors(WORDS, np.eye(len(WORDS)))
    vico.export(vectors, tmp_path / "v.txt")
    for loaded in (vectors, vico.load(tmp_path / "v.txt", words=[asked])):
        assert np.array_equal(loaded[asked], vectors[found])
    assert found not in dict(vectors.most_similar(asked))


@pytest.mark.parametrize(
    ("held", "asked"), [("new", "news"), ("glass", "glasses"), ("shorts", "short")]
)
def test_a_word_that_only_looks_like_a_form_of_another_does_not_find_it(held, asked):
    assert vico.Vectors([held], np.eye(1)).get(asked) is None


def test_a_rare_plural_lies_by_its_singular_and_a_warm_start_leaves_it_there(tmp_path):
    rooms = [["lamp", "bed", "glass"], ["lamp", "sofa", "glass"], ["car", "road"], ["car", "tree"]]
    images = [*rooms * 60, ["beds", "glasses", "car", "road"], *[["lamps", "car", "road"]] * 20]
    model = vico.fit(images, no_wordnet=True, dim=8, out=tmp_path)
    assert model.similarity("beds", "bed") > 0.99
    assert model.similarity("glasses", "glass") < model.similarity("glasses", "road")
    again = vico.train(model.counts, dim=8, warm_start=tmp_path / "model")
    assert again.similarity("lamps", model["lamps"]) > 0.97


def test_an_attribute_is_not_the_singular_of_an_object():
    vectors, roles = np.eye(2, dtype=np.float32), np.array([[3, 100], [2, 0]])
    pull_rare_plurals(["orange", "oranges"], vectors, roles, set())
    assert np.array_equal(vectors, np.eye(2))


def test_a_page_of_text_has_few_heads():
    endings = heads("very " * 1000 + "old sign")
    assert (len(endings), endings[-2:]) == (128, ["old sign", "sign"])


def test_spellings_share_a_key_and_other_words_do_not():
    alike = [["t-shirt", "t shirts", "tshirt"], ["box", "boxes"], ["horse", "horses"],
             ["puppy", "puppies"], ["cookie", "cookies"], ["woman", "women"], ["bus", "buses"],
             ["cap"], ["cape"], ["1-2"], ["12"], ["plan"], ["plane", "planes"],
             ["glass"], ["glasses"], ["cloth", "cloths"], ["clothes"]]  # fmt: skip
    keys = [set(map(spelling_key, spellings)) for spellings in alike]
    assert {len(key) for key in keys} == {1}
    assert len(set().union(*keys)) == len(alike)


def test_a_list_offers_labels_once_each_however_many_spellings_come_first():
    spellings = [f"a{one}b{two}c{three}de{end}" for one in ("", " ", "-") for two in ("", " ", "-")
                 for three in ("", " ") for end in ("", "s")]  # fmt: skip
    words = ["cup", "cups", "vessel", *spellings, "mug", "bowl"]
    angles = np.linspace(0, 1, len(words))
    uses = np.array([word != "vessel" for word in words])
    vectors = vico.Vectors(words, np.column_stack([np.cos(angles), np.sin(angles)]), uses=uses)
    for topn in (3, 10):
        assert [*dict(vectors.most_similar("cup", topn=topn))] == ["abcde", "mug", "bowl"]
    assert [*dict(vectors.most_similar("cup", topn=3, all_words=True))] == words[1:4]


def test_a_common_label_is_not_offered_those_seen_once_but_a_rare_one_is():
    angles = np.linspace(0, 1, 300)
    uses = np.tile([500, 1], 150)
    words = [f"label {number}" for number in range(300)]
    vectors = vico.Vectors(words, np.column_stack([np.cos(angles), np.sin(angles)]), uses=uses)
    assert [*dict(vectors.most_similar("label 0", topn=20))] == words[2:42:2]
    assert [*dict(vectors.most_similar("label 299", topn=2))] == ["label 298", "label 297"]


def test_a_very_common_label_asks_for_more_uses_as_long_as_enough_labels_have_them():
    angles = np.linspace(0, 1, 300)
    table, words = np.column_stack([np.cos(angles), np.sin(angles)]), [*map(str, range(300))]
    for uses, offered in [([9000, 5, 9], ["2", "3"]), ([9000, 5, 5, 5], ["1", "2"])]:
        vectors = vico.Vectors(words, table, uses=np.resize(uses, 300))
        assert [*dict(vectors.most_similar("0", topn=2))] == offered


def test_a_model_knows_its_labels_and_senses_after_saving(tmp_path):
    (imagenet := tmp_path / "imagenet.csv").write_text(
        "".join(f"n{OFFSET[name]},50\n" for name in ("bat.n.02", "bat.n.03", "mouse.n.01"))
    )
    images = [["dog", "pet"], ["sign", "traffic light"], ["dog", "sign"]] * 4
    wordnet = write_wordnet(tmp_path / "wordnet")
    vico.fit(images, imagenet=imagenet, wordnet=wordnet, dim=8, type_dim=4).save(tmp_path / "model")
    model = vico.load(tmp_path / "model")

    assert np.array_equal(model["domestic_dog.n.01"], model["dog"])
    assert np.array_equal(model[f"n{OFFSET['bat.n.03']}"], model["bat.n.03"])
    assert model.similarity("bat.n.02", "mouse") > model.similarity("bat.n.03", "mouse")
    assert model.similarity("bat.n.03", "tool") > model.similarity("bat.n.02", "tool")
    assert model.senses_of("bat") == ["bat.n.02", "bat.n.03"]
    with pytest.raises(UnknownWordError, match=r"not counted\. See bat\.n\.02 and bat\.n\.03"):
        model["bat.n.01"]
    for space in (None, "object_hypernym"):
        assert {*dict(model.most_similar("dogs", space=space))} == {"pet", "sign", "traffic light"}
    assert "canine" in dict(model.most_similar("dog", all_words=True))
