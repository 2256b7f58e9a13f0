"""Seconds to train and score one head on one split of CIFAR-100, once its features are cached."""

import argparse
import time

from eval.evaluation import plan
from eval.settings import SEEN_CLASSES, BenchmarkSettings, TaskSettings, ZeroShotSettings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors")
    parser.add_argument("--data")
    parser.add_argument("--with-text")
    arguments = parser.parse_args()
    benchmarks = BenchmarkSettings(arguments.data, with_text=arguments.with_text)
    tasks = TaskSettings(("zero-shot",), seeds=1, no_controls=True)
    for seen in (min(SEEN_CLASSES), max(SEEN_CLASSES)):
        started = time.perf_counter()
        _, comparisons, _ = plan(
            [arguments.vectors], benchmarks, tasks, ZeroShotSettings(seen=(seen,))
        )
        print(f"{seen} seen: reading the inputs {time.perf_counter() - started:.2f} s")
        for comparison in comparisons:
            *_, cell = comparison.cells()  # With text vectors, the last is the joined one.
            started = time.perf_counter()
            cell.benchmark.score(cell.embedding, cell.seed)
            seconds = time.perf_counter() - started
            print(f"  {cell.benchmark.name}, {len(cell.embedding.index):,} words: {seconds:.2f} s")


if __name__ == "__main__":
    main()
