"""The time and memory of `vico count`, Spark's start included.

python -m benchmarks.count [--repeats N] -- SOURCES
"""

import tempfile

import typer

from benchmarks.timing import VICO, cost_of
from vico import load_counts


def main(sources: list[str], repeats: int = 3) -> None:
    costs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as out:
            costs.append(cost_of(*VICO, "count", *sources, "--out", out))
            types = load_counts(out).manifest.statistics["types"].values()
        print(f"{costs[-1]}, {sum(sizes['entries'] for sizes in types):,} entries")
    print(f"median: {sorted(costs)[repeats // 2]}")


if __name__ == "__main__":
    typer.run(main)
