"""How much of a sweep's time is neither training nor scoring, and that no layout hangs.

python -m benchmarks.sweep overhead COUNTS DATA OUT
python -m benchmarks.sweep layouts COUNTS OUT
"""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import typer

from benchmarks.timing import VICO
from ray_train.sweep.definition import DEFAULT_TASKS

app = typer.Typer()

SIXTEEN_TRIALS = """[grid]
dim = [50, 100]
weighting = ["equal", "glove"]
learning_rate = [0.05, 0.1, 0.15, 0.2]
"""
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
LAYOUTS = [(1, 1), (1, 2), (2, 1), (2, 2), (2, 3), (3, 2), (3, 3), (4, 2)]  # CPUs, workers
LONGEST_S = 300
# Ray takes its number of CPUs on trust, so a small machine can try the layouts of a larger one.
WITH_CPUS = """
import sys
from vico._runtime.ray_cluster import ray_session
from vico_cli.__main__ import main
with ray_session(None, int(sys.argv.pop(1)), verbose=False):
    main()
"""


@app.command()
def overhead(counts: str, data: str, folder: Path) -> None:
    """`folder` must be new: a sweep reuses what it finds."""
    folder.mkdir(parents=True)
    (folder / "sweep.toml").write_text(SIXTEEN_TRIALS)
    arguments = ["sweep", f"{folder}/sweep.toml", "--counts", counts, "--out", str(folder)]
    arguments += ["--data", data]
    started = time.perf_counter()
    messages = subprocess.run(
        [*VICO, *arguments], capture_output=True, text=True, check=True
    ).stderr
    seconds = time.perf_counter() - started
    at_once = int(re.findall(r"(\d+) at a time", messages)[0])
    records = json.loads((folder / "leaderboard.json").read_text())
    training, scoring = (
        sum(record[key] for record in records) / (at_once * seconds)
        for key in ("training_s", "scoring_s")
    )
    print(f"{len(records)} trials, {at_once} at a time, whole command: {seconds:.1f} s")
    print(f"training {training:.1%}, scoring {scoring:.1%}, the rest {1 - training - scoring:.1%}")

    def by_hand(dim: int, place: int) -> None:
        model, quiet = f"{folder}/{dim}-{place}", {"capture_output": True, "check": True}
        train = ["train", counts, "--dim", str(dim), "--threads", "1", "--out", model]
        score = ["eval", model, "--no-controls", "--data", data, "--out", model]
        score += ["--task", *DEFAULT_TASKS]
        for command in train, score:
            subprocess.run([*VICO, *command], env=ONE_THREAD, **quiet)  # type: ignore[call-overload]

    started, dims = time.perf_counter(), [(50, 100)[place % 2] for place in range(at_once)]
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(by_hand, dims, range(at_once)))
    estimate = (time.perf_counter() - started) * len(records) / at_once
    print(f"vico train and vico eval, as many at a time, scaled from one round: {estimate:.0f} s")


@app.command()
def layouts(counts: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "sweep.toml").write_text("[grid]\nsteps = [10, 11]")
    for cpus, workers in LAYOUTS:
        command = [sys.executable, "-c", WITH_CPUS, str(cpus), "sweep", f"{folder}/sweep.toml"]
        command += ["--counts", counts, "--workers", str(workers), "--device", "cpu"]
        command += ["--out", f"{folder}/{cpus}-{workers}"]
        started = time.perf_counter()
        result = subprocess.run(command, capture_output=True, text=True, timeout=LONGEST_S)
        ending = result.stderr.splitlines()[-1] if result.returncode else "finished"
        seconds = time.perf_counter() - started
        print(f"{cpus} CPU(s), {workers} worker(s), {seconds:.0f} s: {ending}", flush=True)


if __name__ == "__main__":
    app()
