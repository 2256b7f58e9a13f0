"""A truncated SVD of the types' PPMI matrices side by side, computed from shards."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ray_train.objective import TypeData
from ray_train.pair_keys import unpack
from ray_train.worker import Worker

CONTEXT_SMOOTHING = 0.75
OVERSAMPLING = 28
POWER_ITERATIONS = 3


class SparseRows(NamedTuple):
    starts: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def of(cls, rows: Tensor, columns: Tensor, values: Tensor, height: int) -> "SparseRows":
        rows, order = rows.sort(stable=True)
        every_row = torch.arange(height, dtype=rows.dtype, device=rows.device)
        starts = torch.searchsorted(rows, every_row, out_int32=True)
        return cls(starts, columns[order], values[order])

    def times(self, dense: Tensor) -> Tensor:
        # A sparse product by another name, and torch's fastest one on both devices.
        return functional.embedding_bag(
            self.columns, dense, self.starts, mode="sum", per_sample_weights=self.values
        )


class Ppmi:
    """This shard's entries of one type's positive PMI matrix, whose whole rows have length 1."""

    def __init__(self, data: TypeData, worker: Worker) -> None:
        self.worker = worker
        self.members = data.frequency.nonzero().squeeze(1)
        member_id = ((data.frequency > 0).cumsum(0) - 1).int()
        frequency = data.frequency[self.members].double()
        smoothed = frequency**CONTEXT_SMOOTHING
        word_term, context_term = frequency.log().float(), (smoothed / smoothed.sum()).log().float()

        first, second = (member_id[ids] for ids in unpack(data.counted.keys))
        log_counts = data.counted.counts.float().log_()
        triangles = []
        for rows, columns, wanted in (first, second, True), (second, first, first != second):
            pmi = log_counts - word_term[rows] - context_term[columns]
            kept = ((pmi > 0) & wanted).nonzero().squeeze(1)
            triangles.append((rows[kept], columns[kept], pmi[kept]))
        rows, columns, pmi = map(torch.cat, zip(*triangles, strict=True))
        squares = torch.zeros_like(word_term).index_add_(0, rows, pmi.square())
        pmi *= worker.sum(squares).rsqrt()[rows]
        self.by_word = SparseRows.of(rows, columns, pmi, len(self.members))
        self.by_context = SparseRows.of(columns, rows, pmi, len(self.members))

    def gram_times(self, basis: Tensor) -> Tensor:
        """This shard's part of M Mᵀ basis, for the type's own words."""
        return self.by_word.times(self.worker.sum(self.by_context.times(basis[self.members])))


def spectral_vectors(
    matrices: Sequence[Ppmi], weights: Sequence[float], words: int, rank: int
) -> Tensor:
    """U·S of the joined matrix, by subspace iteration. Columns beyond its own rank are zero."""
    worker = matrices[0].worker

    def gram_times(basis: Tensor) -> Tensor:
        product = torch.zeros_like(basis)
        for matrix, weight in zip(matrices, weights, strict=True):
            product.index_add_(0, matrix.members, matrix.gram_times(basis), alpha=weight**2)
        return worker.sum(product)

    random = torch.Generator().manual_seed(0)
    product = torch.randn(words, rank + OVERSAMPLING, generator=random).to(worker.device)
    for _ in range(POWER_ITERATIONS):
        product = gram_times(product)
        product = basis = _whitened(product, product)
    # Nyström's form: with G = M Mᵀ, G ≈ F Fᵀ for F = G B (Bᵀ G B)^(-1/2).
    factor = _whitened(gram_times(basis), basis)
    _, directions = _eigen(factor.T @ factor)
    vectors = factor @ directions[:, :rank]
    return functional.pad(vectors, (0, rank - vectors.shape[1]))


def _whitened(matrix: Tensor, other: Tensor) -> Tensor:
    """matrix (otherᵀ matrix)^(-1/2) up to a rotation, without directions that are only noise."""
    values, directions = _eigen(other.T @ matrix)
    scales = torch.where(values > 1e-6 * values[0], values.rsqrt(), 0)
    return matrix @ (directions * scales)


def _eigen(symmetric: Tensor) -> tuple[Tensor, Tensor]:
    # On the host, since a GPU solver takes longer to load than this takes to run.
    values, directions = torch.linalg.eigh(symmetric.cpu().double())
    directions *= directions.sum(0).sign().add_(0.5).sign_()  # Rounding must not flip a column.
    return values.flip(0).to(symmetric), directions.flip(1).to(symmetric)
