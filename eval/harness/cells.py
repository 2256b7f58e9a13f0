"""Running cells, each of which scores one set of vectors on one benchmark with one seed."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from vico.errors import VicoError, one_line
from vico.io import storage
from vico.io.s3.client import UnreachableError
from vico_eval.registry import TASKS
from vico_eval.task import Benchmark, Embedding, Score, plainly_pickled

FOLDER = "cells"


class Cell(NamedTuple):
    task: str
    vectors: str
    benchmark: Benchmark
    embedding: Embedding
    seed: int


class CellResult(NamedTuple):
    scores: list[Score]
    seconds: float = 0
    error: str | None = None


Runner = Callable[[Mapping[int, Cell]], Iterator[tuple[int, CellResult]]]


def in_this_process(cells: Mapping[int, Cell]) -> Iterator[tuple[int, CellResult]]:
    return ((number, run_cell(*cell[2:])) for number, cell in cells.items())


def run_cell(benchmark: Benchmark, embedding: Embedding, seed: int) -> CellResult:
    started = time.monotonic()
    try:
        scores = benchmark.score(embedding, seed)
        for score in scores:
            if not math.isfinite(score.value):
                raise VicoError(f"its {score.metric} came out as {score.value}.")
    except UnreachableError:  # It is no fault of this cell's, and a cluster tries again.
        raise
    except Exception as error:  # The other cells go on.
        return CellResult([], time.monotonic() - started, one_line(error))
    return CellResult(scores, time.monotonic() - started)


def score_cells(
    cells: Sequence[Cell],
    cache: storage.Uri | None,
    runner: Runner = in_this_process,
    show: Callable[[float], None] = lambda _: None,
) -> list[CellResult]:
    """In the order of `cells`. Those whose scores the folder `cache` holds are not run again."""
    results: dict[int, CellResult] = {}
    if cache is not None:
        folder, names = storage.join(cache, FOLDER), _file_names(cells)
        present = set(storage.list_names(folder))
        for number, name in enumerate(names):
            if name in present and (kept := _read(storage.join(folder, name))):
                results[number] = kept
    missing = {number: cell for number, cell in enumerate(cells) if number not in results}
    for number, result in runner(missing):
        if cache is not None and not result.error:
            content = msgspec.json.encode(result.scores, enc_hook=lambda array: array.tolist())
            storage.write_bytes(storage.join(folder, names[number]), content)
        results[number] = result
        show(len(results))
    return [results[number] for number in range(len(cells))]


def fingerprint(*values: object) -> str:
    return hashlib.sha256(plainly_pickled(values)).hexdigest()[:24]


def _file_names(cells: Sequence[Cell]) -> list[str]:
    """Each is a hash of the task's version and of all that the cell sees."""
    benchmarks = {id(cell.benchmark): cell.benchmark for cell in cells}
    of_benchmark = {key: fingerprint(benchmark.pickled) for key, benchmark in benchmarks.items()}
    names = []
    for task, _, benchmark, embedding, seed in cells:
        model = None if embedding.model is None else embedding.model.manifest.data
        parts = [(part.shape, part.tobytes()) for part in embedding.parts]
        seen = of_benchmark[id(benchmark)], embedding.index, parts, model, seed
        names.append(f"{fingerprint(TASKS[task].version, seen)}.json")
    return names


def _read(uri: str) -> CellResult | None:
    decoder = msgspec.json.Decoder(list[Score], dec_hook=lambda _, values: np.array(values, float))
    try:
        return CellResult(decoder.decode(storage.read_bytes(uri)))
    except msgspec.DecodeError:  # Damaged, so it is scored again.
        return None
