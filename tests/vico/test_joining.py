import numpy as np
import pytest

import vico

TEXT = vico.Vectors(
    ["the", "giraffes", "mice", "Giraffe", "glasses", "red", "car", "hot_dog"],
    np.random.default_rng(0).normal(size=(8, 3)),
)
VISUAL = vico.Vectors(
    ["giraffe", "mouse", "glass", "glasses", "red car", "hot dog", "okapi"], 3 * np.eye(7)
)


@pytest.fixture(scope="module")
def joined():
    return vico.join(TEXT, VISUAL)


def test_every_text_word_is_kept_with_its_text_part_first(joined):
    assert joined.words == [*TEXT.words, "red car"]
    assert list(joined.parts.items()) == [("text", 3), ("visual", 7)]
    for word in joined:
        assert joined[word][:3] == pytest.approx(TEXT[word] / np.linalg.norm(TEXT[word]))


def test_a_word_takes_its_own_visual_vector_else_its_lemmas_else_the_mean(joined):
    sources = {
        "giraffes": "giraffe",
        "mice": "mouse",
        "Giraffe": "giraffe",
        "glasses": "glasses",
        "hot_dog": "hot dog",
        "red car": "red car",
    }
    assert joined.visual_words == set(sources)
    for word, source in sources.items():
        assert joined[word][3:] == pytest.approx(0.7 * VISUAL[source] / 3)
    assert joined["the"][3:] == pytest.approx(np.full(7, 0.7 / 7))


def test_reading_only_some_text_words_changes_none_of_them(joined, tmp_path):
    vico.export(TEXT, tmp_path / "text.txt")
    words = ["the", "mice", "red car", "hot dog"]
    few = vico.join(vico.load(tmp_path / "text.txt", words), VISUAL)
    assert np.array_equal(few[words], joined[words])


def test_keeping_lengths_is_plain_concatenation():
    joined = vico.join(TEXT, VISUAL, keep_lengths=True)
    assert np.array_equal(joined["mice"], np.concatenate([TEXT["mice"], VISUAL["mouse"]]))
    assert joined["the"][3:] == pytest.approx(VISUAL.vectors.mean(axis=0))
