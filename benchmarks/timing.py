"""Clocks that the benchmarks share."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

import psutil

VICO = sys.executable, "-m", "vico_cli"
SAMPLING_INTERVAL_S = 0.1
SAMPLES_PER_SEARCH = 5  # Finding the child processes takes time from the command.


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of all processes together, with shared libraries counted once
    largest_gigabytes: float  # the peak of any one process

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def median_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(repeats))


def cost_of(*command: str | Path, folder: str | None = None) -> Cost:
    """Run a command in a new process, and end the benchmark if it fails."""
    started, ended, totals, largest = time.perf_counter(), Event(), [0], [0]
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

    def sample() -> None:
        tree: list[psutil.Process] = []
        while not ended.wait(SAMPLING_INTERVAL_S):
            with suppress(psutil.Error):
                if len(totals) % SAMPLES_PER_SEARCH == 1:
                    tree = process.children(recursive=True)
            sizes = []
            for member in (process, *tree):
                with suppress(psutil.Error):
                    memory = member.memory_info()
                    sizes.append((memory.rss, getattr(memory, "shared", 0)))
            resident, shared = zip((0, 0), *sizes, strict=True)
            totals.append(sum(resident) - sum(shared) + max(shared))
            largest.append(max(resident))

    Thread(target=sample, daemon=True).start()
    _, messages = process.communicate()
    ended.set()
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{messages.decode()}")
    seconds = time.perf_counter() - started
    return Cost(seconds, max(totals) / 1e9, max(largest) / 1e9)
