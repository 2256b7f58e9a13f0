import numpy as np
import pytest

import vico
from vico_eval.report.verdict import verdict


@pytest.mark.parametrize(
    ("names", "tone", "headline"),
    [
        (["planted"], "good", "Good: planted beats random(8)."),
        (["noise"], "mixed", "No clear difference between noise and random(8)."),
        (["planted", "noise"], "weak", "Weak: noise is behind planted."),
    ],
)
def test_the_verdict_follows_the_intervals(world, names, tone, headline):
    arrays = {"planted": world.vectors, "noise": np.random.default_rng(1).normal(size=(40, 8))}
    vectors = {name: vico.Vectors(world.words, arrays[name]) for name in names}
    results = vico.evaluate(vectors, labels=world.labels, task="clustering")
    assert verdict(results)[:2] == (tone, headline)


def test_a_handful_of_pairs_gives_no_verdict(world):
    results = vico.evaluate(world.write_model("handful", hidden=slice(16)))
    assert results.rows and verdict(results).tone == "unknown"
