"""The default recipe on the CPU, beside the paper's recipe, Stanford's GloVe and the processor.

python -m benchmarks.train speed COUNTS [--glove BINARY]
python -m benchmarks.train workers COUNTS
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
import typer

from benchmarks.fit_quality import error_and_hinge
from benchmarks.timing import VICO, Cost, cost_of, median_seconds
from ray_train.cluster.worker import Worker
from ray_train.data.prepared import Prepared
from ray_train.fitting.fit import Trainer
from ray_train.fitting.large_steps import LargeSteps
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
    paper, steps = trainer_of(counts, recipe="paper"), SCHEDULES["paper"].steps
    step_s = sum(seconds_per_step(paper, range(n, n + 200)) for n in (0, steps // 2)) / 2
    print(
        f"paper's recipe in plain PyTorch: {step_s * 1e3:.2f} ms a step, so {step_s * steps:.0f} s "
        f"in all: {step_s * steps / cost.seconds:.0f}x"
    )

    default, cores = trainer_of(counts), torch.get_num_threads()
    large = default.loop.add_gradient
    assert isinstance(large, LargeSteps)
    pairs = sum(len(pairs.rows) for stream in large.streams for pairs in stream.batch(0))
    entries = 2 * sum(len(stream.batch(0).nonzero.rows) for stream in large.streams)
    step_s = seconds_per_step(default, range(60))
    kernel_s = median_seconds(lambda: kernels_only(large), REPEATS)
    square = torch.randn(2048, 2048)
    limit = 2 * 2048**3 / median_seconds(lambda: square @ square, REPEATS) / FLOPS_PER_PAIR
    print(f"a step takes {step_s * 1e3:.1f} ms. Million matrix entries a second, per core:")
    print(f"  whole step, non-zero entries only  {entries / step_s / cores / 1e6:6.1f}")
    print(f"  kernel, zero entries too           {2 * pairs / kernel_s / cores / 1e6:6.1f}")
    print(f"  at the rate of a dense product     {2 * limit / cores / 1e6:6.1f}")
    if glove:
        rate = glove_entries_per_second(glove, load_counts(counts), cores)
        print(f"  Stanford's GloVe                   {rate / cores / 1e6:6.1f}")


@app.command()
def workers(counts: str) -> None:
    """Two cores used three ways. The loop's time comes from the stored TensorBoard events."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    for count, threads in ("1", "1"), ("2", "1"), ("1", "2"):
        with tempfile.TemporaryDirectory() as out:
            cost = whole_command(counts, out, "--workers", count, "--threads", threads)
            events = EventAccumulator(
                read_manifest(out, ModelManifest).file("tensorboard")
            ).Reload()
        first, *_, last = events.Scalars(events.Tags()["scalars"][0])
        step_ms = (last.wall_time - first.wall_time) / (last.step - first.step) * 1e3
        print(
            f"{count} worker(s) of {threads} thread(s): {cost.seconds:.1f} s in all, "
            f"{step_ms:.1f} ms a step, {cost.largest_gigabytes:.2f} GB in the largest process"
        )


def whole_command(counts: str, out: str, *flags: str) -> Cost:
    return cost_of(*VICO, "train", counts, "--out", out, "--device", "cpu", *flags)


def trainer_of(counts: str, **settings: object) -> Trainer:
    plan = make_plan(counts, TrainSettings(**settings))  # type: ignore[arg-type]
    return Trainer(plan, Prepared(plan, Worker()))


def seconds_per_step(trainer: Trainer, steps: range) -> float:
    upcoming = iter(steps)
    return median_seconds(
        lambda: trainer.loop.step(next(upcoming), trainer.loop.losses[0]), len(steps)
    )


def kernels_only(steps: LargeSteps) -> None:
    for stream, (_, table, copies) in zip(steps.streams, steps.buffers, strict=True):
        for kind, pairs in enumerate(stream.batch(0)):
            steps.kernel.accumulate(table, pairs, bool(kind), copies, torch.zeros(()))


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
