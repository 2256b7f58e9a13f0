"""What each ingredient of the default recipe adds: train without it, and score all alike.

python -m benchmarks.ablation COUNTS GLOVE OUT --paper-recipe MODEL --no-wordnet MODEL
"""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from statistics import mean
from typing import Annotated, Any
from unittest.mock import patch

import numpy as np
import typer
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch.nn import functional

import vico
from ray_train.fitting.start import ROLES, TypeRole
from ray_train.plan import make_plan
from ray_train.settings import Resources, TrainSettings
from ray_train.train import train
from vico.formats.manifest import is_finished
from vico_eval.evaluation import evaluate
from vico_eval.registry import EvalSettings

TASKS = ("clustering", "similarity", "discriminative-attributes")
SEEDS = 3

# A key with a dot replaces that name in ray_train; the others are settings.
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "start alone": {"steps": 1, "learning_rate": 0},
    "no anchor": {"optimiser.ANCHOR_PAIRS": 0},
    "no centring": {"start._centre": lambda rows, *_: functional.normalize(rows, out=rows)},
    "no importance": {"start.PARTNERS_POWER": 0.0, "start.USES_POWER": 0.0},
    "no pull to partners": {
        "start.ROLES": {name: TypeRole(role.weight) for name, role in ROLES.items()}
    },
    "hypernyms alone": {"types": ("object_hypernym",)},
}


def main(
    counts: str,
    glove: str,
    out: Path,
    paper_recipe: Annotated[str, typer.Option(help="A model from --recipe paper.")],
    no_wordnet: Annotated[str, typer.Option(help="A model of counts made with --no-wordnet.")],
    data: str | None = None,
) -> None:
    models = {name: list(trained(counts, name, out)) for name in VARIANTS}
    # These two have fewer words. Scored with the rest, they would narrow everyone's items.
    narrower = [models.pop("hypernyms alone"), [f"no WordNet={no_wordnet}"]]
    baselines = [f"plain PPMI-SVD={ppmi_svd(counts, out)}", f"paper's recipe={paper_recipe}"]
    benchmarks = EvalSettings(task=TASKS, data=data, with_text=f"GloVe={glove}")
    print_table([*chain(*models.values()), *baselines], benchmarks, out)
    for others in narrower:
        print_table([*models["default"], *others], benchmarks, out)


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
    for seed in range(SEEDS):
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
