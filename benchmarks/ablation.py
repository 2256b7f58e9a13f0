"""What each ingredient of the default recipe adds: train without it, and score all alike.

python -m benchmarks.ablation COUNTS PAPER_WORDS_COUNTS GLOVE OUT
"""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

import numpy as np
import typer
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

import vico
from ray_train.fitting.start import ROLES
from ray_train.plan import make_plan
from ray_train.settings import Resources, TrainSettings
from ray_train.train import train
from vico.formats.manifest import is_finished
from vico_eval.evaluation import evaluate
from vico_eval.registry import EvalSettings

TASKS = ("clustering", "similarity", "discriminative-attributes")
SEEDS = 3  # of the default; the others have one

# A key with a dot replaces that name in ray_train; the others are settings.
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "start alone": {"steps": 1, "learning_rate": 0},
    "no anchor": {"optimiser.ANCHOR_PAIRS": 0},
    "no importance": {"start.PARTNERS_POWER": 0.0, "start.USES_POWER": 0.0},
    "no pull to partners": {
        "start.ROLES": {name: role._replace(pull=0) for name, role in ROLES.items()}
    },
}


def main(counts: str, paper_words: str, glove: str, out: Path, data: str | None = None) -> None:
    models = [model for name in VARIANTS for model in trained(counts, name, out)]
    if not is_finished(out / "paper words"):
        vico.train(paper_words, out=out / "paper words")
    others = [f"paper's words={out / 'paper words'}", f"plain PPMI-SVD={ppmi_svd(counts, out)}"]
    settings = EvalSettings(task=TASKS, data=data, no_controls=True)
    print_table([*models, *others, f"GloVe={glove}"], settings, out)
    # Each alone, since the words that all share would leave out those that go astray.
    for model in [*models, others[0]]:
        print_table([model], EvalSettings(task=("neighbors",), no_controls=True), out)


def print_table(named: list[str], benchmarks: EvalSettings, out: Path) -> None:
    results = evaluate(named, out, benchmarks, overwrite=True)
    rows = [row for row in results.rows if row.headline]
    print("\n| |", " | ".join(f"{row.title} ({row.covered})" for row in rows))
    for name in dict.fromkeys(name.partition("#")[0] for name in rows[0].scores):
        cells = (
            mean(score.value for key, score in row.scores.items() if key.partition("#")[0] == name)
            for row in rows
        )
        print(f"| {name} |", " | ".join(f"{cell:.3f}" for cell in cells))


def trained(counts: str, name: str, out: Path) -> Iterator[str]:
    changes = VARIANTS[name]
    settings = {key: value for key, value in changes.items() if "." not in key}
    for seed in range(1 if changes else SEEDS):
        folder = out / f"{name} {seed}"
        with ExitStack() as patches:
            for key in changes.keys() - settings.keys():
                patches.enter_context(patch(f"ray_train.fitting.{key}", changes[key]))
            if not is_finished(folder):
                train(make_plan(counts, TrainSettings(seed=seed, **settings)), folder, Resources())
        yield f"{name}#{seed}={folder}"


def ppmi_svd(counts_uri: str, out: Path) -> Path:
    """The usual baseline: smoothed contexts, unit rows, hypernyms weighted 2, rank 100."""
    counts, blocks = vico.load_counts(counts_uri), []
    for name in counts.types:
        matrix = counts.matrix(name).astype(float).tocoo()
        frequency = np.ravel(matrix.sum(axis=1))
        context = frequency**0.75 / (frequency**0.75).sum()
        matrix.data = np.log(matrix.data / frequency[matrix.row] / context[matrix.col]).clip(0)
        blocks.append(normalize(matrix) * (2 if name == "object_hypernym" else 1))
    left, values, _ = randomized_svd(sparse.hstack(blocks, dtype=np.float32), 100, random_state=0)
    file = out / "ppmi-svd.npz"
    vico.export(vico.Vectors(counts.words, left * values), file, overwrite=True)
    return file


if __name__ == "__main__":
    typer.run(main)
