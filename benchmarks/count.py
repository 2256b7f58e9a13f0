"""Time `vico count`, Spark's start included, and sample the memory of all its processes.

python benchmarks/count.py [--repeats N] SOURCES
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from vico import load_counts


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak in GB of the resident memory summed over the process tree."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            tree = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in tree))
        time.sleep(0.05)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - start, peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    options, sources = parser.parse_known_args()
    runs = []
    for _ in range(options.repeats):
        with tempfile.TemporaryDirectory() as out:
            runs.append(
                measure([sys.executable, "-m", "vico_cli", "count", *sources, "--out", out])
            )
            types = load_counts(out).manifest.statistics["types"].values()
        entries = sum(entry["entries"] for entry in types)
        print(f"{runs[-1][0]:.1f} s, {runs[-1][1]:.2f} GB, {entries:,} entries")
    seconds, gigabytes = zip(*runs, strict=True)
    print(f"median {statistics.median(seconds):.1f} s, peak {max(gigabytes):.2f} GB")


if __name__ == "__main__":
    main()
