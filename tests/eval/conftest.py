"""A small world with a planted structure: four categories of ten words."""

import numpy as np
import pytest

from vico.formats.manifest import Attempt
from vico.formats.model_files import ModelArrays, ModelManifest, TypeArrays, write_arrays

CATEGORIES = ("animal", "tool", "fruit", "<b>colour</b>")
ODD_WORDS = ["</script><script>alert(1)</script>", "=1+1", "null", "café"]
WORDS = [*ODD_WORDS, "dog", *(f"word{number}" for number in range(35))]


class World:
    words = WORDS

    def __init__(self, folder):
        random = np.random.default_rng(0)
        self.folder = folder
        self.category = np.arange(len(WORDS)) % 4
        self.vectors = (np.eye(8)[self.category] + random.normal(0, 0.1, (40, 8))).astype("f")
        self.labels = folder / "labels.csv"
        rows = [f"{word},{CATEGORIES[its]}" for word, its in zip(WORDS, self.category, strict=True)]
        self.labels.write_text("\n".join(["word,category", *rows]), "utf-8")
        # The text vectors are blurred, and lack the last four words.
        blurred = self.vectors + random.normal(0, 0.6, (40, 8))
        self.text = self.write_vectors("glove.txt", WORDS[:-4], blurred[:-4])
        self.model = self.write_model("model")

    def write_vectors(self, name, words, vectors):
        lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True))
        (self.folder / name).write_text("\n".join(lines) + "\n", "utf-8")
        return str(self.folder / name)

    def write_model(self, name, hidden=slice(0, 200), counts=None):
        """Its predictions are right up to rounding; pairs across categories were never seen."""
        rows, columns = (side[hidden] for side in np.triu_indices(40, 1))
        head, bias = 2 * np.eye(8, dtype="f")[:5], np.ones(40, "f")
        projected = self.vectors @ head.T
        seen = np.exp((projected[rows] * projected[columns]).sum(axis=1) + 2).round()
        seen *= self.category[rows] == self.category[columns]
        held_out = np.column_stack([rows, columns, seen]).astype(np.int64)
        frequency = 1000 * np.arange(100, 140)  # No count may pass its words' totals.
        types = {
            "context": TypeArrays(head, bias, frequency, held_out),
            "rare": TypeArrays(head, bias, frequency * (self.category > 0), held_out[:0]),
        }
        curves = {"error": [4.0, 1.0, 0.5], "hinge": [0.0, 0.2, 0.1]}
        statistics = {
            "types": list(types),
            "losses": {"steps": [0, 10, 20], "types": dict.fromkeys(types, curves)},
            "counts": {
                "uri": str(counts or self.folder / "gone"),
                "words": 40,
                "types": {"context": {"words": 40, "entries": 360, "sum": 1234567}},
            },
        }
        with Attempt(self.folder / name, ModelManifest) as attempt:
            write_arrays(attempt, ModelArrays(WORDS, self.vectors, types))
            attempt.commit({}, [], statistics)
        return str(self.folder / name)


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("world"))
