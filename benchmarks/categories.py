"""The share of a label's ten neighbours that are in its own category, over three seeds.

python -m benchmarks.categories COUNTS CATEGORIES
"""

import numpy as np
import typer

import vico
from vico_eval.words.categories import read_labels

FEWEST_USES, SEEDS = 5, 3


def main(counts: str, categories: str) -> None:
    """CATEGORIES is a table with the columns word and fine, as for `vico eval --labels`."""
    category = {item.words[0]: item.truth[0] for item in read_labels(categories)[0]}
    for seed in range(SEEDS):
        model = vico.train(counts, seed=seed)
        assert model.uses is not None
        common = (model.words[row] for row in np.flatnonzero(model.uses >= FEWEST_USES))
        labels = [label for label in common if label in category]
        lists = vico.Vectors(labels, model[labels]).most_similar_batch(labels)
        alike = [
            category[label] == category[near]
            for label, found in zip(labels, lists, strict=True)
            for near, _ in found
        ]
        print(f"seed {seed}: {np.mean(alike):.3f} on {len(labels):,} labels")


if __name__ == "__main__":
    typer.run(main)
