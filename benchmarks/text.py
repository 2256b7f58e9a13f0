"""What joining with a text encoder gains, how well each route guesses, and what a join costs.

python -m benchmarks.text scores MODEL... --text NAME --text NAME
python -m benchmarks.text routes MODEL --text NAME
python -m benchmarks.text times MODEL --text NAME
"""

import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import mean
from typing import Annotated

import numpy as np
import typer

import vico
from benchmarks.timing import cost_of
from vico.queries.nearest import unit_length
from vico.text.joining import main_labels
from vico.text.text_vectors import open_text
from vico.vectors import Floats

app = typer.Typer(add_completion=False)
Texts = Annotated[list[str], typer.Option("--text", help="An encoder or a vector file.")]


@app.command()
def scores(models: list[str], texts: Texts, data: str | None = None) -> None:
    """Clustering and similarity, as the mean over the models."""
    for text in texts:
        values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for model in models:
            results = vico.evaluate(
                {"ViCo": model},
                with_text={"text": text},
                task=["clustering", "similarity"],
                data=data,
                no_controls=True,
            )
            for row in filter(lambda row: row.headline, results.rows):
                for name, score in row.scores.items():
                    values[name][f"{row.title} ({row.covered:,})"].append(score.value)
        print(f"\n| {text} |", " | ".join(values["ViCo"]), "|")
        for name, columns in values.items():
            _print_row(name, map(mean, columns.values()))


@app.command()
def routes(model: str, texts: Texts) -> None:
    """Hide a fifth of the main labels, and compare each guess with the visual vector it had."""
    whole = vico.load(model)
    hidden = main_labels(whole)[2::5]
    kept = sorted(set(whole.words) - set(hidden))
    uses = None if whole.uses is None else whole.uses[[whole.index[word] for word in kept]]
    visual = vico.Vectors(kept, whole[kept], uses=uses, senses=whole.senses)
    print("| cosine | route | labels | as joined | its word alone | the map alone | the mean |")
    for name in texts:
        joined, by_route = vico.join(name, visual), defaultdict(list)
        assert joined.maps is not None
        for found in joined.coverage(filter(joined.text.has_vector, hidden)):
            by_route[found.route].append(found)
        for route, group in sorted(by_route.items()):
            labels = [one.label for one in group]
            guesses = (
                joined[labels][:, -whole.dim :],
                np.array([visual[one.word] if one.word else np.zeros(whole.dim) for one in group]),
                joined.text[labels] @ joined.maps.to_visual,
                visual.unit_vectors.mean(axis=0),
            )
            cosines = (_mean_cosine(guess, whole[labels]) for guess in guesses)
            _print_row(f"{name} | {route} | {len(labels)}", cosines)


@app.command()
def times(model: str, texts: Texts) -> None:
    """A new process each, with an empty cache of encodings and then a full one."""
    join = "import sys, vico; joined = vico.join(sys.argv[1], sys.argv[2])"
    for name in texts:
        open_text(name)  # The download is not timed.
        for what, program in ("join", join), ("join, and every word", f"{join}; joined.vectors"):
            with tempfile.TemporaryDirectory() as cache:
                os.environ["VICO_CACHE"] = cache
                first, second = (cost_of(sys.executable, "-c", program, name, model) for _ in "12")
            print(f"| {Path(name).name} | {what} | {first} | {second} |")


def _mean_cosine(guesses: np.ndarray, truths: Floats) -> float:
    return float((unit_length(np.atleast_2d(guesses)) * unit_length(truths)).sum(axis=1).mean())


def _print_row(name: str, values: Iterable[float]) -> None:
    print(f"| {name} |", " | ".join(f"{value:.3f}" for value in values), "|")


if __name__ == "__main__":
    app()
