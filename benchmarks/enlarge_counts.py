"""Counts with about ten times the pairs, for time and memory only: each word becomes 3 or 4.

python -m benchmarks.enlarge_counts COUNTS OUT
"""

import numpy as np
import typer
from scipy import sparse

from vico.counts import load_counts
from vico.formats.counts_files import CountsManifest, describe_types, write_pairs, write_words
from vico.formats.manifest import Attempt


def main(counts: str, out: str) -> None:
    source = load_counts(counts)
    copies = np.where(np.arange(len(source.words)) % 6, 3, 4)
    original = np.repeat(np.arange(len(copies)), copies)
    with Attempt(out, CountsManifest) as attempt:
        words = [f"w{index:09}" for index in range(len(original))]
        write_words(attempt.file(), words, source.roles[original])
        files = [
            write_pairs(
                attempt.file(), name, 0, sparse.triu(source.matrix(name)[original][:, original])
            )
            for name in source.types
        ]
        sizes = {"words": len(words), "types": describe_types(files)}
        attempt.commit({}, [], {**source.manifest.statistics, **sizes})
    print(f"{len(words):,} words, {sum(file.entries for file in files):,} entries")


if __name__ == "__main__":
    typer.run(main)
