import numpy as np
import pytest

import vico
from tests.label_sets import scenes


@pytest.fixture(scope="session")
def records():
    """In the kitchens, `hotplate` stands for a third of the stoves."""
    random, made = np.random.default_rng(1), []
    for number, labels in enumerate(scenes(900)):
        labels = ["hotplate" if x == "stove" and random.random() < 1 / 3 else x for x in labels]
        attributes = {"grass": ["green"], "sink": ["steel", "wet"][: 1 + number % 2]}
        regions = [{"names": [x], "attributes": attributes.get(x, [])} for x in labels]
        made.append({"image_id": f"i{number}", "regions": regions})
    return made


@pytest.fixture(scope="session")
def model(records, tmp_path_factory):
    """Saved and opened again, with no counts to be found."""
    folder = tmp_path_factory.mktemp("labels") / "model"
    vico.fit(records, no_wordnet=True, dim=8, steps=5).save(folder)
    loaded = vico.load(folder)
    loaded.counts = None
    return loaded
