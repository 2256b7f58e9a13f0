"""Running cells, and keeping each finished one under a hash of all that it saw."""

import functools
import hashlib
import json
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vico.errors import VicoError, one_line
from vico.io import storage
from vico_eval.task import Benchmark, Embedding, Score, plainly_pickled

FOLDER = "cells"


class Cell(NamedTuple):
    """`benchmark.score(embedding, seed)`, waiting to be run."""

    vectors: str
    benchmark: Benchmark
    embedding: Embedding
    seed: int


class Outcome(NamedTuple):
    scores: list[Score]
    seconds: float = 0
    error: str | None = None


Runner = Callable[[Mapping[int, Cell]], Iterator[tuple[int, Outcome]]]


def in_this_process(cells: Mapping[int, Cell]) -> Iterator[tuple[int, Outcome]]:
    return ((number, run_cell(*cell[1:])) for number, cell in cells.items())


def run_cell(benchmark: Benchmark, embedding: Embedding, seed: int) -> Outcome:
    started = time.monotonic()
    try:
        scores = benchmark.score(embedding, seed)
        for score in scores:
            if not math.isfinite(score.value):
                raise VicoError(f"its {score.metric} came out as {score.value}.")
    except Exception as error:  # It must cost no other cell's result.
        return Outcome([], time.monotonic() - started, one_line(error))
    return Outcome(scores, time.monotonic() - started)


def score_cells(
    cells: Sequence[Cell],
    out: storage.Uri,
    runner: Runner = in_this_process,
    show: Callable[[float], None] = lambda _: None,
) -> list[Outcome]:
    """In the order of `cells`. Only those that `out` does not hold yet are run."""
    folder, names = storage.join(out, FOLDER), _file_names(cells)
    present = set(storage.list_names(folder))
    outcomes = {
        number: kept
        for number, name in enumerate(names)
        if name in present and (kept := _read(storage.join(folder, name)))
    }
    missing = {number: cell for number, cell in enumerate(cells) if number not in outcomes}
    for number, outcome in runner(missing):
        if not outcome.error:
            content = json.dumps(list(map(asdict, outcome.scores)), default=lambda a: a.tolist())
            storage.write_bytes(storage.join(folder, names[number]), content.encode())
        outcomes[number] = outcome
        show(len(outcomes))
    return [outcomes[number] for number in range(len(cells))]


def fingerprint(*values: object) -> str:
    """Of `values` and of the code that scores them."""
    return hashlib.sha256(_code_digest() + plainly_pickled(values)).hexdigest()[:24]


@functools.cache
def _code_digest() -> bytes:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _file_names(cells: Sequence[Cell]) -> list[str]:
    benchmarks = {id(cell.benchmark): cell.benchmark for cell in cells}
    of_benchmark = {key: fingerprint(benchmark.pickled) for key, benchmark in benchmarks.items()}
    names = []
    for _, benchmark, embedding, seed in cells:
        model = None if embedding.model is None else embedding.model.manifest.data
        parts = [(part.shape, part.tobytes()) for part in embedding.parts]
        name = fingerprint(of_benchmark[id(benchmark)], embedding.index, parts, model, seed)
        names.append(f"{name}.json")
    return names


def _read(uri: str) -> Outcome | None:
    try:
        return Outcome([_score_from(**fields) for fields in json.loads(storage.read_bytes(uri))])
    except (ValueError, TypeError):  # Damaged, so it is scored again.
        return None


def _score_from(on_halves: Any, reference: Any, curve: Any, **fields: Any) -> Score:
    return Score(
        on_halves=np.array(on_halves, float),
        reference=reference and tuple(reference),
        curve=curve and {int(x): y for x, y in curve.items()},
        **fields,
    )
