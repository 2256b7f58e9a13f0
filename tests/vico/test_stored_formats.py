"""Folders written by earlier releases. Every later one must open them: never regenerate these."""

import math
from pathlib import Path

import numpy as np
import pytest

import vico
from ray_train.plan import make_plan
from ray_train.settings import Resources, TrainSettings
from ray_train.train import train
from spark_jobs.merge import merge_counts
from tests.tiny_wordnet import write_wordnet
from vico.formats.counts_files import read_image_ids
from vico_eval.evaluation import evaluate

VERSION_1 = Path(__file__).parents[1] / "fixtures/format-1"
VERSION_2 = VERSION_1.with_name("format-2")
CHECKED = VERSION_1 / "with-checksums"
WORDS = ["café table", "fork", "metallic", "plate", "shiny"]
PAIRS = {
    "object_attribute": {(1, 2): 1, (1, 4): 1, (3, 4): 1},
    "attribute_attribute": {(2, 2): 1, (2, 4): 1, (4, 4): 2},
    "context": {(0, 0): 1, (0, 1): 1, (0, 3): 1, (1, 1): 2, (1, 3): 2, (3, 3): 2},
}
VECTORS = [
    [-3.291727, -2.060189, -0.849602, 0.427846],
    [1.449263, 3.276983, -0.982382, 1.481518],
    [0.794435, -1.276274, 2.574325, 2.669384],
    [1.388782, 3.155906, -1.765040, -1.003088],
    [0.866492, -1.379698, 0.603992, -3.603163],
]


def test_counts_hold_every_pair_and_role():
    counts = vico.load_counts(VERSION_1 / "counts")
    assert (counts.words, counts.types) == (WORDS, list(PAIRS))
    for name, upper in PAIRS.items():
        lower = {pair[::-1]: count for pair, count in upper.items()}
        assert dict(counts.matrix(name).todok().items()) == upper | lower
    assert counts.roles.tolist() == [[1, 0], [2, 0], [0, 1], [2, 0], [0, 2]]


def test_a_model_holds_every_vector_and_predicts_every_count():
    model, counts = vico.load(VERSION_1 / "model"), vico.load_counts(VERSION_1 / "counts")
    assert (model.words, model.types) == (WORDS, list(PAIRS))
    assert model.vectors == pytest.approx(np.array(VECTORS), abs=1e-6)
    for name, pairs in PAIRS.items():
        first, second = ([WORDS[pair[end]] for pair in pairs] for end in (0, 1))
        logs = list(map(math.log, pairs.values()))
        assert model.predict(name, first, second) == pytest.approx(logs, abs=0.01)
        assert model.type_arrays[name].frequency.tolist() == counts.matrix(name).sum(0).A1.tolist()


def test_a_model_answers_queries_and_exports(tmp_path):
    model = vico.load(VERSION_1 / "model")
    assert model.most_similar("fork", topn=1) == [("plate", pytest.approx(0.78743))]
    assert model.similarity("fork", "plate", "object_attribute") == pytest.approx(-0.29128, 1e-4)
    assert model.space("attribute_attribute").words == ["metallic", "shiny"]
    explanation = vico.explain(model, "fork", "plate")
    assert explanation.partner_counts == "observed"
    assert [partner.word for partner in explanation.types["context"].partners] == ["café table"]
    vico.export(model, tmp_path / "v.npz")
    assert np.array_equal(vico.load(tmp_path / "v.npz").vectors, model.vectors)


def test_checksums_select_heads_and_held_out_pairs_are_read(tmp_path):
    model = vico.load(CHECKED / "model")
    assert set(model.manifest.checksums) == {"model.safetensors", "words.json"}
    assert model.space("context")["fork"] == pytest.approx([2.0433152, -0.6507728])
    assert model.predict("context", ["fork"], ["plate"]) == pytest.approx([-2.62528])
    assert model.type_arrays["context"].held_out.tolist() == [[2, 5, 1], [0, 1, 0]]
    results = evaluate([str(CHECKED / "model")], tmp_path)
    assert (results.vectors[0].dim, results.failed) == (4, [])


def test_counts_merge_and_still_know_their_images(tmp_path):
    merge_counts([VERSION_1 / "counts", CHECKED / "counts"], tmp_path / "both")
    merged = vico.load_counts(tmp_path / "both")
    fork, plate = map(merged.words.index, ["fork", "plate"])
    assert merged.matrix("context")[fork, plate] == 2 + 1
    assert sorted(read_image_ids(merged.manifest, "annotations").to_pylist()) == list("12345678")


def test_counts_train_and_a_model_starts_the_next(tmp_path):
    def trained(counts, name, **settings):
        plan = make_plan(counts, TrainSettings(dim=4, type_dim=2, **settings))
        train(plan, tmp_path / name, Resources(device="cpu"))
        return vico.load(tmp_path / name)

    again = trained(VERSION_1 / "counts", "again")
    assert again.predict("context", ["fork"], ["plate"]) == pytest.approx([math.log(2)], abs=0.05)
    cold = trained(CHECKED / "counts", "cold")
    warm = trained(CHECKED / "counts", "warm", warm_start=str(VERSION_1 / "model"))
    earlier = vico.load(VERSION_1 / "model")
    kept = [
        min(model.similarity(word, earlier[word]) for word in ("fork", "plate", "shiny"))
        for model in (cold, warm)
    ]
    assert kept[0] < 0.9 < kept[1]


def test_version_2_holds_senses_and_merges_by_them(tmp_path):
    model, counts = vico.load(VERSION_2 / "model"), vico.load_counts(VERSION_2 / "counts")
    assert model.words == ["animal", "bat", "living thing", "old sign", "sign", "thing", "tool"]
    assert (model.uses.tolist(), model.senses) == ([0, 2, 0, 2, 0, 0, 3], counts.senses)
    assert model["n00001056"] == pytest.approx([-3.8967168, -0.9047482])
    assert [*dict(model.most_similar("bat"))] == ["tool", "old sign"]
    assert counts.matrix("object_hypernym").sum() == 126
    assert vico.train(counts, dim=2, warm_start=VERSION_2 / "model").senses == model.senses

    wordnet = str(write_wordnet(tmp_path / "wordnet"))
    (more := tmp_path / "more.csv").write_text("image,object\n4,old sign\n")
    vico.count(more, wordnet=wordnet, out=tmp_path / "more")
    merge_counts([VERSION_2 / "counts", tmp_path / "more"], tmp_path / "both")
    merged = vico.load_counts(tmp_path / "both")
    pair = tuple(map(merged.words.index, ["old sign", "sign"]))
    assert merged.matrix("object_hypernym")[pair] == 2 + 1
