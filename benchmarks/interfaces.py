"""Every command and public Python call, timed on one input. The words are English.

python -m benchmarks.interfaces GLOVE WORDNET DATA -- SOURCES
"""

import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import typer

from benchmarks.timing import VICO, cost_of, median_seconds

FILES = {
    "batch.csv": "image,object\nnew,dog\nnew,fork\n",
    "classes.txt": "dog\nwine glass\nmouse (animal)\n",
    "sweep.toml": 'counts = "counts"\n[grid]\ndim = [50, 100]\n',
}
# In this order, since each may read what an earlier one wrote.
WRITERS = [
    "run {sources} --wordnet {wordnet} --data {data} --out run",
    "count {sources} --wordnet {wordnet} --out counts",
    "count --annotations batch.csv --wordnet {wordnet} --out batch",
    "merge counts batch --out merged",
    "train counts --out model",
    "train merged --warm-start model --out warm",
    "export model --out vectors.txt",
    "export model --with-text {glove} --out joined.txt",
    "export model --with-text {glove} --labels classes.txt --out classes.npz",
    "join model --with-text {glove} --out joined",
    "suggest model dog fork",
    "audit model --annotations batch.csv --out review.csv",
    "duplicates model",
    "eval model --data {data} --out scores",
    "sweep sweep.toml --data {data} --out sweep",
]
READERS = [
    "--help",
    "fetch",
    "run {sources} --wordnet {wordnet} --data {data} --out run",
    "inspect counts",
    "inspect counts dog",
    "neighbors model dog",
    "neighbors vectors.txt dog",
    "similarity model dog fork",
    "analogy model dog cat fork",
    "explain model dog fork",
]
REPEATS = 3
# Each call is the first of a new process that has run the line before it.
MODEL, COUNTS = "model = vico.load('model')", "counts = vico.load_counts('counts')"
CALLS = [
    ("", MODEL),
    (MODEL, "model['dog']"),
    (MODEL, "model.most_similar('dog')"),
    (MODEL, "model.most_similar('dog', space='context')"),
    (MODEL, "model.most_similar_batch(model.words[:1000])"),
    (MODEL, "model.similarity('dog', 'fork')"),
    (MODEL, "model.analogy('dog', 'cat', 'fork')"),
    (MODEL, "model.predict('context', model.words, model.words[::-1])"),
    (f"import torch; {MODEL}", "model.torch_embedding(model.words)"),
    (MODEL, "vico.explain(model, 'dog', 'fork')"),
    (MODEL, "vico.export(model, 'call.txt', overwrite=True)"),
    (f"{MODEL}; text = vico.load({{glove!r}})", "vico.join(text, model)"),
    ("joined = vico.load('joined')", "joined['mouse (animal)']"),
    (MODEL, "model.suggest(['dog', 'fork'])"),
    (MODEL, "model.save('copy')"),
    ("", COUNTS),
    (COUNTS, "counts.matrix('context')"),
]
CALLER = """
import time, vico
{setup}
started = time.perf_counter()
{call}
print(time.perf_counter() - started)
"""


def main(glove: Path, wordnet: Path, data: Path, sources: list[str]) -> None:
    """Give absolute paths in SOURCES."""
    paths = {"glove": glove, "wordnet": wordnet, "data": data}
    given = {name: shlex.quote(str(path.resolve())) for name, path in paths.items()}
    with tempfile.TemporaryDirectory() as folder:
        for name, content in FILES.items():
            Path(folder, name).write_text(content)

        def command(line: str) -> list[str]:
            return [*VICO, *shlex.split(line.format(sources=shlex.join(sources), **given))]

        for line in WRITERS:
            print(f"{cost_of(*command(line), folder=folder)!s:>17}  vico {line}", flush=True)
        for line in READERS:
            seconds = median_seconds(partial(cost_of, *command(line), folder=folder), REPEATS)
            print(f"{seconds:15.2f} s  vico {line}", flush=True)
        for setup, call in CALLS:
            program = CALLER.format(setup=setup.format(glove=str(glove.resolve())), call=call)
            seconds = float(subprocess.check_output([sys.executable, "-c", program], cwd=folder))
            print(f"{seconds * 1e3:14.1f} ms  {call}", flush=True)


if __name__ == "__main__":
    typer.run(main)
