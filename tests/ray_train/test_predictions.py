"""Predicted counts are possible ones, and no worse than a guess from frequencies."""

from pathlib import Path

import numpy as np
import pytest

import vico
from ray_train.fitting import fit


def every_pair(model, name):
    rows, columns = np.indices((len(model),) * 2).reshape(2, -1)
    words = np.array(model.words)
    return np.exp(model.predict(name, words[rows], words[columns]), dtype=float).reshape(
        len(model), -1
    )


def test_no_prediction_passes_the_largest_count_of_either_word(counts, planted):
    model = vico.train(counts, steps=60, learning_rate=0.5)
    for name, matrix in planted.items():
        largest = matrix.max(1)[[vico.load_counts(counts).words.index(w) for w in model.words]]
        assert (every_pair(model, name) <= 1.001 * np.minimum.outer(largest, largest)).all()


@pytest.mark.parametrize("folder", ["model", "with-checksums/model"])
def test_a_stored_model_never_passes_the_rarer_words_total(folder):
    model = vico.load(Path(__file__).parents[1] / "fixtures/format-1" / folder)
    model.vectors = 10 * model.vectors
    for name, arrays in model.type_arrays.items():
        ceiling = np.minimum.outer(arrays.frequency, arrays.frequency)
        assert (every_pair(model, name) <= ceiling).all()
        assert every_pair(model, name).max() == pytest.approx(ceiling.max())


def test_with_nothing_to_learn_but_frequencies_a_model_falls_back_on_them(tmp_path, write_counts):
    random = np.random.default_rng(0)
    popularity = random.lognormal(1, 0.7, 120)
    upper = np.triu(
        random.poisson(np.outer(popularity, popularity) * random.lognormal(0, 1, (120, 120)))
    )
    counts = write_counts(tmp_path, {"attribute_attribute": upper + np.triu(upper, 1).T})
    model = vico.train(counts, held_out=0.1)
    (arrays,) = model.type_arrays.values()
    rows, columns, seen = arrays.held_out[arrays.held_out[:, 2] > 0].T
    words, frequencies = np.array(model.words), np.log(arrays.frequency[[rows, columns]]).sum(0)
    line = np.polyval(np.polyfit(frequencies, np.log(seen), 1), frequencies)
    predicted = model.predict("attribute_attribute", words[rows], words[columns])
    ours, baseline = (np.sqrt(np.mean((p - np.log(seen)) ** 2)) for p in (predicted, line))
    assert arrays.calibration[0] < 0.3
    assert ours < 1.02 * baseline


def test_calibration_never_sees_the_pairs_that_are_scored(counts, monkeypatch):
    calibrated, overlaps = fit.calibrated, []

    def spy(vectors, arrays, *fitted_on):
        scored = set(map(frozenset, arrays.held_out[:, :2].tolist()))
        used = set(map(frozenset, np.concatenate(fitted_on)[:, :2].tolist()))
        overlaps.append((len(scored) > 50, len(used) > 50, scored & used))
        return calibrated(vectors, arrays, *fitted_on)

    monkeypatch.setattr(fit, "calibrated", spy)
    vico.train(counts, steps=1, held_out=0.5)
    assert overlaps == [(True, True, set())] * 3


def test_images_that_are_all_alike_are_named(caplog):
    assert not vico.fit(
        [["a", "b", "c"]] * 9 + [["a", "b"]], no_wordnet=True, steps=1
    ).manifest.statistics["images_are_alike"]
    assert "cannot tell" not in caplog.text
    model = vico.fit([list("abcdefghijklmnop")] * 9, no_wordnet=True, steps=20)
    assert "cannot tell its labels apart" in caplog.text
    with pytest.raises(vico.VicoError, match="cannot tell its labels apart"):
        model.most_similar("a")
