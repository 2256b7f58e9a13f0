import numpy as np
import pytest

import vico
from tests.tiny_encoders import write_sentence_encoder
from vico.queries.nearest import unit_length
from vico.text.encoder import Encoder
from vico_eval.registry import QUICK_TASKS


def test_the_share_of_unrelated_neighbours_is_the_documented_one(tmp_path):
    rng = np.random.default_rng(0)
    labels = ["".join(rng.choice(list("abcdfgklr"), 6)) for _ in range(30)]
    images = [rng.choice(labels, 4).tolist() for _ in range(100)]
    model = vico.fit(images, no_wordnet=True, dim=8, type_dim=4, steps=5)
    judge = str(write_sentence_encoder(tmp_path / "judge"))
    results = vico.evaluate(model, task="neighbors", judge=judge, no_controls=True)

    judged = unit_length(Encoder(judge).encode(model.words))
    judged = dict(zip(model.words, unit_length(judged - judged.mean(axis=0)), strict=True))
    cosines = [judged[a] @ judged[b] for a in model.words for b, _ in model.most_similar(a)]
    found = [score.value for row in results.rows for score in row.scores.values()]
    assert found == pytest.approx([np.mean(np.array(cosines) < 0.05)] * 2)
    assert 0 < found[0] < 1
    assert "neighbors" not in QUICK_TASKS  # Its judge is a download.
