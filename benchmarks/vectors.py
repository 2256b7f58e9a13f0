"""Reading and querying vectors, side by side with gensim.

python -m benchmarks.vectors cold MODEL    # `vico neighbors` from a new process
python -m benchmarks.vectors read          # a 400,000 x 300 text file
python -m benchmarks.vectors queries       # batches of neighbour queries
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import typer
from gensim.models import KeyedVectors

import vico
from benchmarks.timing import VICO, median_seconds

Result = TypeVar("Result")
app = typer.Typer(help=__doc__, add_completion=False)


def timed(work: Callable[[], Result], repeats: int) -> tuple[float, Result]:
    results = []
    return median_seconds(lambda: results.append(work()), repeats), results[-1]


def report(task: str, ours: float, theirs: float) -> None:
    print(f"{task}: ViCo {ours:.3f} s, gensim {theirs:.3f} s, {theirs / ours:.1f}x")


def random_vectors(words: int, dim: int) -> vico.Vectors:
    """Five decimals, like GloVe's files."""
    matrix = 0.4 * np.random.default_rng(0).standard_normal((words, dim), np.float32)
    return vico.Vectors([f"word{row}" for row in range(words)], matrix.round(5))


@app.command()
def cold(model: str, word: str = "dog", repeats: int = 7) -> None:
    """gensim gets the same vectors in its own format, its fastest."""
    vectors = vico.load(model)
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    with tempfile.TemporaryDirectory() as folder:
        as_gensim(vectors).save(saved := f"{folder}/vectors.kv")
        program = (
            "from gensim.models import KeyedVectors; "
            f"print(KeyedVectors.load({saved!r}).most_similar({word!r}))"
        )
        theirs, _ = timed(lambda: run([sys.executable, "-c", program]), repeats)
    command = [*VICO, "neighbors", model, word]
    ours, _ = timed(lambda: run(command), repeats)
    report(f"neighbours among {len(vectors):,} words, new process", ours, theirs)


@app.command()
def read(words: int = 400_000, dim: int = 300, repeats: int = 1) -> None:
    """The file has word2vec's header, which saves gensim a pass over it."""
    with tempfile.TemporaryDirectory() as folder:
        vico.export(random_vectors(words, dim), path := Path(folder, "vectors.txt"))
        ours, loaded = timed(lambda: vico.load(path), repeats)
        theirs, expected = timed(lambda: KeyedVectors.load_word2vec_format(path), repeats)
        assert loaded.words == expected.index_to_key
        assert np.array_equal(loaded.vectors, expected.vectors)
        report(f"read {words:,} x {dim} ({path.stat().st_size / 1e6:,.0f} MB)", ours, theirs)
        streamed, _ = timed(lambda: vico.load(path, loaded.words[:: -words // 500]), repeats)
        print(f"keep 500 words of it: ViCo {streamed:.3f} s")


@app.command()
def queries(count: int = 1000, repeats: int = 1) -> None:
    for words, dim in ((30_000, 100), (400_000, 300)):
        compare_queries(random_vectors(words, dim), count, repeats)


def compare_queries(vectors: vico.Vectors, count: int, repeats: int) -> None:
    keyed, asked = as_gensim(vectors), vectors.words[:count]
    for side in (vectors, keyed):  # Both compute their norms on first use.
        side.most_similar(asked[0])
    ours, found = timed(lambda: vectors.most_similar_batch(asked), repeats)
    theirs, expected = timed(lambda: [keyed.most_similar(word) for word in asked], repeats)
    scores = [[[score for _, score in row] for row in rows] for rows in (found, expected)]
    assert np.allclose(scores[0], scores[1], atol=1e-5)
    report(f"{count:,} queries on {len(vectors):,} x {vectors.dim}", ours, theirs)


def as_gensim(vectors: vico.Vectors) -> KeyedVectors:
    keyed = KeyedVectors(vectors.dim)
    keyed.add_vectors(vectors.words, vectors.vectors)
    return keyed


if __name__ == "__main__":
    app()
