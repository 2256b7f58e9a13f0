"""The default recipe on the CPU, beside the paper's recipe, Stanford's GloVe and the processor.

python -m benchmarks.train speed COUNTS [--glove BINARY]
python -m benchmarks.train workers COUNTS [--layout WORKERSxTHREADS]...
python -m benchmarks.train traffic COUNTS
"""

import tempfile
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer

from benchmarks.fit_quality import error_and_hinge
from benchmarks.timing import VICO, Cost, cost_of, median_seconds
from ray_train.cluster.worker import Worker
from ray_train.data.prepared import Prepared
from ray_train.fitting.fit import make_loop
from ray_train.fitting.large_steps import LargeSteps
from ray_train.fitting.loop import Loop
from ray_train.fitting.memory import counted_size, peak_bytes
from ray_train.fitting.start import random_model
from ray_train.plan import make_plan
from ray_train.settings import DEFAULT_TYPE_DIM, SCHEDULES, TrainSettings
from vico.counts import Counts, load_counts
from vico.formats.manifest import read_manifest
from vico.formats.model_files import ModelManifest, read_arrays

app = typer.Typer()

REPEATS = 9
FLOPS_PER_PAIR = 3 * 2 * DEFAULT_TYPE_DIM  # a dot product and two updates


@app.command()
def speed(counts: str, glove: Path | None = None) -> None:
    """`glove` is the binary of Stanford's C implementation, if you have built it."""
    with tempfile.TemporaryDirectory() as out:
        cost = whole_command(counts, out)
        model = read_arrays(read_manifest(out, ModelManifest))
    error, hinge = error_and_hinge(model, load_counts(counts))
    print(f"vico train: {cost}, error {error:.3f}, hinge {hinge:.3f}")

    torch.set_flush_denormal(True)
    paper, steps = loop_of(counts, recipe="paper"), SCHEDULES["paper"].steps
    step_s = sum(seconds_per_step(paper, range(n, n + 200)) for n in (0, steps // 2)) / 2
    print(
        f"paper's recipe in plain PyTorch: {step_s * 1e3:.2f} ms a step, so {step_s * steps:.0f} s "
        f"in all: {step_s * steps / cost.seconds:.0f}x"
    )

    default, cores = loop_of(counts), torch.get_num_threads()
    large = default.step
    assert isinstance(large, LargeSteps)
    calls = first_blocks(large)
    entries = sum(len(block) for block, _, hinge, *_ in calls if not hinge)
    all_entries = sum(len(block) for block, *_ in calls)
    step_s = seconds_per_step(default, range(60))
    kernel_s = median_seconds(lambda: list(starmap(large.kernels.add_gradient, calls)), REPEATS)
    square = torch.randn(2048, 2048)
    limit = 2 * 2048**3 / median_seconds(lambda: square @ square, REPEATS) / FLOPS_PER_PAIR
    print(f"a step takes {step_s * 1e3:.1f} ms. Million matrix entries a second, per core:")
    print(f"  whole step, non-zero entries only  {entries / step_s / cores / 1e6:6.1f}")
    print(f"  kernel, zero entries too           {all_entries / kernel_s / cores / 1e6:6.1f}")
    print(f"  at the rate of a dense product     {2 * limit / cores / 1e6:6.1f}")
    if glove:
        rate = glove_entries_per_second(glove, load_counts(counts), cores)
        print(f"  Stanford's GloVe                   {rate / cores / 1e6:6.1f}")


@app.command()
def workers(counts: str, layout: list[str] | None = None) -> None:
    """Two cores used three ways. The loop's time comes from the stored TensorBoard events."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    plan = make_plan(counts, TrainSettings())
    for count, threads in (one.split("x") for one in layout or ("1x1", "2x1", "1x2")):
        estimate = peak_bytes(plan.settings, *counted_size(plan), int(count)) / 1e9
        with tempfile.TemporaryDirectory() as out:
            cost = whole_command(counts, out, "--workers", count, "--threads", threads)
            events = EventAccumulator(
                read_manifest(out, ModelManifest).file("tensorboard")
            ).Reload()
        first, *_, last = events.Scalars(events.Tags()["scalars"][0])
        step_ms = (last.wall_time - first.wall_time) / (last.step - first.step) * 1e3
        print(
            f"{count} worker(s) of {threads} thread(s): {cost.seconds:.1f} s in all, "
            f"{step_ms:.1f} ms a step, {cost.largest_gigabytes:.2f} GB in the largest process, "
            f"{cost.gigabytes:.2f} GB in all (estimated: {estimate:.2f})"
        )


@app.command()
def traffic(counts: str) -> None:
    """What a step shares. Each of W workers sends a W-th of the rows to each of the others."""
    plan = make_plan(counts, TrainSettings())
    shard = Prepared(plan, Worker()).shard
    steps = LargeSteps(random_model(shard, plan.settings), shard, plan.settings)
    cycle = range(max(group.period for group in steps.groups))
    rows = sum(
        len(ids) * steps.tables[t][0].nbytes
        for step in cycle
        for group in steps.projected_at(step)
        for t, ids, _ in steps.groups[group]
    )
    heads = steps.head_gradient.nbytes
    print(f"a step: {rows / len(cycle) / 1e6:.1f} MB of rows, {heads / 1e3:.0f} kB all-reduced")


def whole_command(counts: str, out: str, *flags: str) -> Cost:
    return cost_of(*VICO, "train", counts, "--out", out, "--device", "cpu", *flags)


def loop_of(counts: str, **settings: object) -> Loop:
    plan = make_plan(counts, TrainSettings(**settings))  # type: ignore[arg-type]
    return make_loop(plan, Prepared(plan, Worker()))


def seconds_per_step(loop: Loop, steps: range) -> float:
    upcoming = iter(steps)
    return median_seconds(lambda: loop.step(next(upcoming), loop.losses[0]), len(steps))


def first_blocks(steps: LargeSteps) -> list[tuple[Any, ...]]:
    """The kernel's arguments in the first step."""
    return [
        (blocks[0], weights, hinge, steps.tables[t], ids, out, torch.zeros(()))
        for group, parts in steps.groups.items()
        if group.is_due(0)
        for t, ids, terms in parts
        for out in [torch.zeros(len(ids), steps.tables[t].shape[1])]
        for hinge, (blocks, weights) in zip((False, True), terms, strict=True)
    ]


def glove_entries_per_second(binary: Path, counts: Counts, threads: int) -> float:
    """On the context matrix. The difference between three passes and one leaves out start-up."""
    matrix = counts.matrix("context").tocoo()
    columns = matrix.row + 1, matrix.col + 1, matrix.data
    records = np.rec.fromarrays(columns, formats="i4,i4,f8")
    with tempfile.TemporaryDirectory() as folder:
        records[np.random.default_rng(0).permutation(matrix.nnz)].tofile(f"{folder}/counts.bin")
        Path(folder, "vocab.txt").write_text("".join(f"w{i} 1\n" for i in range(len(counts.words))))
        flags = f"-input-file counts.bin -vocab-file vocab.txt -vector-size {DEFAULT_TYPE_DIM}"
        command = [str(binary.resolve()), *flags.split(), "-binary", "1", "-threads", str(threads)]

        def seconds(passes: int) -> float:
            return cost_of(*command, "-iter", str(passes), folder=folder).seconds

        return 2 * matrix.nnz / (seconds(3) - seconds(1))


if __name__ == "__main__":
    app()
