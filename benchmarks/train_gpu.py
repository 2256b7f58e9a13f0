"""Check the GPU trainer against autograd, then time it. Needs neither Ray nor Spark.

python -m benchmarks.train_gpu COUNTS
"""

import subprocess
import sys
import tempfile
import time

import torch
import typer

from benchmarks.fit_quality import error_and_hinge
from ray_train.cluster.worker import Worker
from ray_train.data.prepared import Prepared
from ray_train.fitting.fit import fit, make_loop
from ray_train.fitting.gradient_check import relative_errors
from ray_train.plan import Plan, make_plan
from ray_train.settings import TrainSettings
from vico.counts import Counts

GPU = Worker(device=torch.device("cuda"))


def main(counts: str) -> None:
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    plan = make_plan(counts, TrainSettings())
    for label in ("first fit in this process", "second fit", "third fit"):
        started = time.perf_counter()
        fitted = fit(plan, Prepared(plan, GPU))
        print(f"{label}: {time.perf_counter() - started:.2f} s")
    assert fitted is not None
    error, hinge = error_and_hinge(fitted.arrays, Counts(plan.counts))
    print(f"error {error:.3f}, hinge {hinge:.3f}")
    print(f"peak GPU memory: {torch.cuda.max_memory_allocated() / 1e9:.2f} GB")
    check_steps(plan)
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        command = [sys.executable, "-m", "vico_cli", "train", counts, "--out", out]
        subprocess.run(command, check=True, capture_output=True)
        print(f"whole command: {time.perf_counter() - started:.2f} s")


def check_steps(plan: Plan) -> None:
    loop, steps = make_loop(plan, Prepared(plan, GPU)), 50
    loop.step(0, loop.losses[0])
    torch.cuda.synchronize()
    started = time.perf_counter()
    torch.cuda.set_sync_debug_mode("error")
    for step in range(1, steps + 1):
        loop.step(step, loop.losses[0])
    torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    step_ms = (time.perf_counter() - started) / steps * 1e3
    print(f"a step: {step_ms:.2f} ms, with no host synchronisation")

    few_words = make_plan(plan.counts, TrainSettings(max_words=1000))  # Autograd holds every pair.
    errors = relative_errors(few_words, GPU, torch.float32)
    print("against autograd:", ", ".join(f"{name} {error:.1e}" for name, error in errors.items()))
    if not all(error < 1e-3 for error in errors.values()):
        sys.exit("The GPU gradient is wrong.")


if __name__ == "__main__":
    typer.run(main)
