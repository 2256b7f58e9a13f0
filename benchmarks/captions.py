"""Seconds to train and score each model on captions once, with the image features cached."""

import argparse
import time

from eval.evaluation import plan
from eval.settings import BenchmarkSettings, TaskSettings, ZeroShotSettings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors")
    parser.add_argument("--data")
    parser.add_argument("--with-text")
    arguments = parser.parse_args()
    benchmarks = BenchmarkSettings(arguments.data, with_text=arguments.with_text)
    tasks = TaskSettings(("retrieval", "captioning"), seeds=1, no_controls=True)
    started = time.perf_counter()
    _, comparisons, _ = plan([arguments.vectors], benchmarks, tasks, ZeroShotSettings())
    print(f"Imports and inputs: {time.perf_counter() - started:.1f} s")
    for comparison in comparisons:
        *_, cell = comparison.cells()  # With text vectors, the last is the joined one.
        started = time.perf_counter()
        cell.benchmark.score(cell.embedding, cell.seed)
        print(f"{comparison.task}, {cell.benchmark.name}: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
