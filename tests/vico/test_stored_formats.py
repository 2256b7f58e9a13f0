"""Folders written by earlier releases. Every later one must open them: never regenerate these."""

import math
from pathlib import Path

import pytest

import vico

VERSION_1 = Path(__file__).parents[1] / "fixtures/format-1"
WORDS = ["café table", "fork", "metallic", "plate", "shiny"]
TYPES = ["object_attribute", "attribute_attribute", "context"]


def test_counts_of_version_1_open_whole():
    counts = vico.load_counts(VERSION_1 / "counts")
    assert (counts.words, counts.types) == (WORDS, TYPES)
    forks = [counts.matrix(name).toarray()[1].tolist() for name in TYPES]
    assert forks == [[0, 0, 1, 0, 1], [0, 0, 0, 0, 0], [1, 2, 0, 2, 0]]
    assert counts.roles[:, 0].tolist() == [1, 2, 0, 2, 0]


def test_a_model_of_version_1_opens_whole():
    model = vico.load(VERSION_1 / "model")
    assert (model.words, model.types) == (WORDS, TYPES)
    assert model["fork"] == pytest.approx([1.4492629, 3.2769833, -0.9823817, 1.4815181])
    assert model.predict("context", ["fork"], ["plate"]) == pytest.approx([math.log(2)], abs=1e-3)
    assert model.space("attribute_attribute").words == ["metallic", "shiny"]
