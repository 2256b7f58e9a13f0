"""Order embeddings on WordNet from a random start: accuracy, and seconds beside plain PyTorch.

python -m benchmarks.hypernyms WORDNET
"""

import time

import numpy as np
import torch
import typer

from vico.lexicon.wordnet import read_wordnet
from vico_eval.task import Embedding
from vico_eval.words.hypernyms import Hypernyms, order, protocols
from vico_eval.words.hypernyms.edges import corrupt

PUBLISHED_BATCH = 1000


def plain_epoch_seconds(benchmark: Hypernyms) -> float:
    """The published recipe, with sparse updates."""
    table = torch.nn.Embedding(benchmark.concepts, order.DIM, sparse=True)
    optimizer = torch.optim.SparseAdam(table.parameters(), 0.01)
    random, started = np.random.default_rng(0), time.perf_counter()
    edges = random.permutation(benchmark.split.training)
    both = torch.as_tensor(np.stack([edges, corrupt(edges, benchmark.concepts, random)]))
    for batch in both.split(PUBLISHED_BATCH, dim=1):
        specific, general = table(batch).abs().unbind(dim=2)
        true, corrupted = (general - specific).relu().square().sum(dim=2)
        optimizer.zero_grad()
        (true + (order.MARGIN - corrupted).relu()).sum().backward()
        optimizer.step()
    return time.perf_counter() - started


def main(wordnet: str, seeds: int = 3) -> None:
    started = time.perf_counter()
    benchmarks = list(protocols(read_wordnet(wordnet)))
    print(f"Reading and splitting WordNet: {time.perf_counter() - started:.1f} s")
    no_vectors = Embedding({}, [np.zeros((0, 1), np.float32)])
    for benchmark in benchmarks:
        started = time.perf_counter()
        wordless = benchmark.restrict(set())
        values = [wordless.score(no_vectors, seed)[0].value for seed in range(seeds)]
        seconds = (time.perf_counter() - started) / len(values)
        print(
            f"{benchmark.name}: {' '.join(f'{value:.4f}' for value in values)}; "
            f"transitive closure {benchmark.closure_accuracy:.4f}; "
            f"{seconds:.1f} s a seed, {seconds / order.EPOCHS:.3f} s an epoch"
        )
    print(f"PyTorch with SparseAdam: {plain_epoch_seconds(benchmarks[0]):.2f} s an epoch")


if __name__ == "__main__":
    typer.run(main)
