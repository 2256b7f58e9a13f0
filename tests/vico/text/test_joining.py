import json
import shutil

import numpy as np
import pytest

import vico
from tests.tiny_encoders import write_sentence_encoder, write_tower
from vico.queries.nearest import unit_length
from vico.text.encoder import Encoder
from vico.text.joining import LOOK_ALIKE_PULL, RIDGE, TOWER_SHARE, VISUAL_LENGTH, examples
from vico.text.partners import PULLS
from vico.text.text_vectors import PRIOR_LABELS, open_text, tabulated

TEXT = vico.Vectors(
    ["the", "giraffes", "mice", "Giraffe", "glasses", "red", "car", "hot_dog", "wine", "glass"],
    np.random.default_rng(0).normal(size=(10, 3)) + 2,
)
VISUAL = vico.Vectors(
    ["giraffe", "mouse", "glass", "glasses", "red car", "hot dog", "okapi"], 3 * np.eye(7)
)
NEW = ["wine glass", "mice", "mouse (animal)", "zzz", ""]


@pytest.fixture(params=["file", "encoder"])
def text(request, encoder_folder, tmp_path):
    vico.export(TEXT, tmp_path / "text.txt")
    return encoder_folder if request.param == "encoder" else tmp_path / "text.txt"


def test_the_join_is_the_documented_formula(encoder_folder):
    raw = unit_length(Encoder(encoder_folder).encode([*VISUAL.words, "zebra"]))
    texts = unit_length(raw - raw[:7].sum(axis=0) / (7 + PRIOR_LABELS))
    labels, seen = texts[:7], VISUAL.unit_vectors
    guess = texts[7] @ np.linalg.inv(labels.T @ labels + RIDGE * np.eye(16)) @ labels.T @ seen
    visuals = np.vstack([seen, guess])
    alike = visuals @ np.linalg.inv(seen.T @ seen + RIDGE * np.eye(7)) @ seen.T @ labels
    expected = np.hstack([unit_length(texts + LOOK_ALIKE_PULL * alike), VISUAL_LENGTH * visuals])

    joined = vico.join(encoder_folder, VISUAL)
    assert list(joined.parts.items()) == [("text", 16), ("visual", 7)]
    assert joined[[*VISUAL.words, "Zebra"]] == pytest.approx(expected, abs=1e-4)
    assert joined.vectors == pytest.approx(expected[:7], abs=1e-4)


def test_each_label_takes_the_most_direct_route(encoder_folder):
    routes = {
        "Hot_Dog": ("word", "hot dog"),
        "hot-dog": ("lemma", "hot dog"),
        "glasses": ("word", "glasses"),
        "mice": ("lemma", "mouse"),
        "red cars": ("lemma", "red car"),
        "mouse_(computer_equipment)": ("qualifier", "mouse"),
        "wine glass": ("head", "glass"),
        "glass of okapi": ("head", "glass"),
        "big hot dogs": ("head", "hot dog"),
        "zebra": ("map", None),
        "": ("map", None),
    }
    joined = vico.join(encoder_folder, VISUAL)
    assert joined.coverage(routes) == [(label, *route) for label, route in routes.items()]
    for label, (_, word) in routes.items():
        assert word in (None, VISUAL.words[joined[label][16:].argmax()])


def test_a_plural_is_its_lemma_but_a_participle_only_leans_on_it(encoder_folder):
    joined = vico.join(encoder_folder, vico.Vectors(["park", "car", "tree"], np.eye(3)))
    park, parks, parked = unit_length(joined[["park", "parks", "parked"]][:, -3:])
    assert np.array_equal(parks, park)
    assert 0.7 < parked @ park < 1


def test_with_a_file_every_text_word_is_kept_and_only_the_wholly_unknown_is_refused():
    joined = vico.join(TEXT, VISUAL)
    assert joined.words == [*TEXT.words, "red car"]
    assert joined.visual_words == set(joined.words) - {"the", "red", "car", "wine"}
    assert joined["okapi"][-1] == pytest.approx(VISUAL_LENGTH)
    assert np.linalg.norm(joined["wine (xyz)"][:3]) == pytest.approx(1)
    assert joined.get("xyz") is None
    assert joined.coverage("xyz")[0].route == "none"
    with pytest.raises(KeyError, match="Did you mean 'wine'"):
        joined["winw"]


def test_keeping_lengths_is_plain_concatenation():
    joined = vico.join(TEXT, VISUAL, keep_lengths=True)
    assert np.array_equal(joined["mice"], np.concatenate([TEXT["mice"], VISUAL["mouse"]]))
    assert joined["the"][3:] == pytest.approx(VISUAL.vectors.mean(axis=0))
    assert joined["wine glass"] == pytest.approx((joined["wine"] + joined["glass"]) / 2)


def test_only_the_words_asked_for_are_encoded(encoder_folder, monkeypatch):
    monkeypatch.setattr("vico.text.joining.CENTRE_LABELS", 2)
    monkeypatch.setattr("vico.text.joining.OTHER_EXAMPLES", 1)
    joined = vico.join(encoder_folder, VISUAL)
    joined.similarity("okapi", "zebra")
    cached = joined.text.encoder._cache.read([*VISUAL.words, "zebra"])
    assert set(cached) == {"giraffe", "glasses", "okapi", "zebra"}


@pytest.mark.parametrize("keep_lengths", [False, True])
def test_a_saved_join_answers_as_before(text, keep_lengths, tmp_path):
    joined = vico.join(text, VISUAL, keep_lengths=keep_lengths)
    joined.save(tmp_path / "joined")
    loaded = vico.load(tmp_path / "joined")
    labels = list(filter(joined.has_vector, NEW))
    assert (loaded.words, loaded.parts) == (joined.words, joined.parts)
    assert np.array_equal(loaded.vectors, joined.vectors)
    assert np.array_equal(loaded[labels], joined[labels])
    assert loaded.coverage(NEW) == joined.coverage(NEW)
    with pytest.raises(vico.VicoError, match="already holds"):
        joined.save(tmp_path / "joined")


def test_known_words_need_no_encoder_and_new_ones_need_the_same(encoder_folder, tmp_path):
    vico.join(encoder_folder, VISUAL).save(tmp_path / "joined")
    shutil.rmtree(encoder_folder)
    loaded = vico.load(tmp_path / "joined")
    assert len(loaded.most_similar("Hot_Dog")) == len(VISUAL) - 1
    assert loaded.coverage("okapi")[0].route == "word"
    assert loaded.torch_embedding(["<pad>", "okapi"], padding_idx=0).weight.shape == (2, 23)
    vico.export(loaded, tmp_path / "all.txt")
    loaded.save(tmp_path / "copy")
    with pytest.raises(vico.VicoError, match="encoder is not a folder"):
        loaded["zebra"]
    write_sentence_encoder(encoder_folder, seed=1)
    with pytest.raises(vico.VicoError, match="no longer the encoder that was joined"):
        loaded["zebra"]


def test_queries_and_torch_take_any_string(encoder_folder):
    joined = vico.join(encoder_folder, VISUAL)
    cosines = joined.unit_vectors @ unit_length(joined["wine glass"])
    assert joined.most_similar("wine glass", topn=1)[0][0] == joined.words[cosines.argmax()]
    assert joined.similarity("wine glass", "okapi") == pytest.approx(cosines[-1], abs=1e-6)
    weights = joined.torch_embedding({"zebra": 1, "<pad>": 0}, padding_idx=0).weight.numpy()
    assert not weights[0].any()
    assert np.array_equal(weights[1], joined["zebra"])


def test_a_class_list_is_exported_in_order_with_its_routes(encoder_folder, tmp_path):
    joined, labels = vico.join(encoder_folder, VISUAL), ["zebra", "Okapi", "wine glass"]
    vico.export(joined, tmp_path / "classes.npz", labels=labels)
    written = vico.load(tmp_path / "classes.npz")
    assert (written.words, written.visual_words) == (labels, {"Okapi"})
    assert np.array_equal(written.vectors, joined[labels])
    record = json.loads((tmp_path / "classes.npz.parts.json").read_text())
    assert [one["route"] for one in record["routes"]] == ["map", "word", "head"]


def test_scoring_gives_the_baseline_our_centring_and_keeps_the_raw_row(text, tmp_path):
    from vico_eval.harness.contenders import Source, gather

    words = ["giraffe", "glass", "glasses", "hot dog"]
    found = gather([Source("ViCo", None, VISUAL)], Source("T", str(text)), set(words), True)
    rows = {one.name: one.embed(words[1:], seed=0).rows(words[1:]) for one in found}
    assert list(rows) == ["T", "ViCo", "T+ViCo", "T (raw)", "random(7)", "T+random(7)"]
    assert np.linalg.norm(rows["T"].mean(0)) < np.linalg.norm(unit_length(rows["T (raw)"]).mean(0))
    assert rows["T+ViCo"] == pytest.approx(vico.join(text, VISUAL)[words[1:]], abs=1e-6)
    assert rows["T+random(7)"][:, :-7] == pytest.approx(rows["T"], abs=1e-6)


def test_an_encoder_is_scored_alone(encoder_folder, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("word,category\naa,a\naaa,a\nzz,z\nzzz,z\n")
    results = vico.evaluate(encoder_folder, labels=labels, task="clustering", out=tmp_path / "out")
    assert list(results.rows[0].scores)[:2] == ["encoder", "encoder (raw)"]
    assert results.rows[0].scores["encoder"].covers == 4


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    from tests.label_sets import scenes

    (taxonomy := tmp_path_factory.mktemp("fit") / "kinds.csv").write_text(
        "child,parent\nstove,appliance\nkettle,appliance\nbed,furniture\nchair,furniture\n"
    )
    return vico.fit(list(scenes(90)), taxonomy=taxonomy, no_wordnet=True, dim=4, steps=5)


def test_partners_weigh_by_positive_pmi_wherever_the_model_goes(model, encoder_folder, tmp_path):
    words = examples(model)
    columns, expected = [model.index[word] for word in words], 0
    for name in ("context", "object_hypernym"):
        counts = model.counts.matrix(name).toarray() * (1 - np.eye(len(model)))
        chance = np.outer(counts.sum(0), counts.sum(0)) / counts.sum()
        ppmi = np.log((counts / chance.clip(1e-9)).clip(min=1))[:, columns]
        expected += PULLS[name] * ppmi / ppmi.sum(axis=1, keepdims=True).clip(1e-9)

    model.save(tmp_path / "moved")
    (moved := vico.load(tmp_path / "moved")).counts = None
    joined = vico.join(encoder_folder, moved)
    assert joined.maps.partners.toarray() == pytest.approx(expected, abs=1e-6)
    text = joined.text[model.words] + model.unit_vectors @ joined.maps.to_text
    pulled = unit_length(text + expected @ joined.text[words])
    assert joined.vectors[:, :16] == pytest.approx(pulled, abs=1e-5)
    joined.save(tmp_path / "joined")
    assert np.array_equal(vico.load(tmp_path / "joined")["big stove"], joined["big stove"])


def test_a_qualifier_or_a_synset_picks_the_sense(encoder_folder, tmp_path):
    words = ["mouse", "mouse.n.01", "computer mouse", "animal", "equipment"]
    looks = np.array([[1, 1, 2], [1, 0, 0], [0, 1, 0], [3, 0, -1], [0, 3, -1]])
    senses = {"mouse.n.01": "mouse.n.01"}
    senses |= dict.fromkeys(["mouse.n.04", "n03793489"], "computer mouse")
    visual = vico.Vectors(words, looks, uses=np.array([5, 0, 1, 1, 1]), senses=senses)
    text = vico.Vectors(["mouse", "animal", "equipment"], np.eye(3))
    vico.join(text, visual).save(tmp_path / "joined")
    joined = vico.load(tmp_path / "joined")
    labels = ["mouse (animal)", "mouse_(office_equipment)", "mouse.n.04", "n03793489"]
    assert [found[1:] for found in joined.coverage(labels)] == [
        ("qualifier", "mouse.n.01"),
        ("qualifier", "computer mouse"),
        *[("sense", "computer mouse")] * 2,
    ]
    joined = vico.join(encoder_folder, visual)
    assert np.array_equal(joined["n03793489"], joined["computer mouse"])
    offered = set(dict(joined.most_similar("equipment")))
    assert offered == {"mouse", "computer mouse", "animal"}  # mouse.n.01 was never a label.


def test_a_tower_takes_less_from_the_model(tmp_path):
    tower = open_text(write_tower(tmp_path / "tower", "CLIP"))
    for text in (tower, tabulated(tower, VISUAL.words)):
        visual_part = vico.join(text, VISUAL)["okapi"][-7:]
        assert visual_part.max() == pytest.approx(TOWER_SHARE * VISUAL_LENGTH)


def test_a_run_leaves_its_joined_model(encoder_folder, tmp_path):
    rows = [f"{image},{label}" for image in range(12) for label in "abcdef"[image % 4 :][:3]]
    (table := tmp_path / "tags.csv").write_text("\n".join(["image,object", *rows]))
    options = {"no_wordnet": True, "dim": 4, "steps": 5, "with_text": encoder_folder}
    for _ in range(2):  # The same command again is no overwrite.
        model, _ = vico.run(table, tmp_path / "run", **options)
    expected = vico.join(encoder_folder, model)[NEW]
    assert vico.load(tmp_path / "run/joined")[NEW] == pytest.approx(expected)
