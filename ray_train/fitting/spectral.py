"""A truncated SVD of the types' PPMI matrices side by side, computed from shards."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ray_train.cluster.worker import Worker
from ray_train.data.objective import TypeData
from ray_train.data.pair_keys import unpack

OVERSAMPLING = 28
POWER_ITERATIONS = 3


class Ppmi:
    """One type's positive PMI matrix over its own words, of which a worker holds its entries."""

    def __init__(self, data: TypeData, worker: Worker) -> None:
        self.worker = worker
        self.members = data.frequency.nonzero().squeeze(1)
        member_id = ((data.frequency > 0).cumsum(0) - 1).int()
        frequency = data.frequency[self.members].double()
        expected = (frequency.log() - frequency.sum().log() / 2).float()

        first, second = (member_id[ids] for ids in unpack(data.counted.keys))
        pmi = data.counted.counts.float().log_() - expected[first] - expected[second]
        positive = (pmi > 0).nonzero().squeeze(1)
        first, second, pmi = first[positive], second[positive], pmi[positive]
        pmi[first == second] /= 2  # It is about to be mirrored onto itself.
        rows, order = torch.cat([first, second]).sort(stable=True)
        self.columns, self.values = torch.cat([second, first])[order], pmi.repeat(2)[order]
        every_row = torch.arange(len(self.members), dtype=rows.dtype, device=rows.device)
        self.starts = torch.searchsorted(rows, every_row, out_int32=True)

        squares = self.values.square() * (1 + (rows == self.columns))
        lengths = worker.all_reduce(torch.zeros_like(expected).index_add_(0, rows, squares)).sqrt()
        # Dividing by the root of a row's length keeps frequent words from drowning rare ones.
        self.row_scales = _inverse((lengths * lengths.mean()).sqrt())

    def times(self, dense: Tensor) -> Tensor:
        # embedding_bag is a sparse matrix product, and faster than torch.sparse.mm.
        part = functional.embedding_bag(
            self.columns, dense, self.starts, mode="sum", per_sample_weights=self.values
        )
        return self.worker.all_reduce(part)

    def partner_means(self, vectors: Tensor) -> Tensor:
        """For each of the type's words, the PPMI-weighted mean vector of its partners."""
        sums = self.times(functional.pad(vectors[self.members], (0, 1), value=1))
        return sums[:, :-1] * _inverse(sums[:, -1:])


def spectral_vectors(
    matrices: Sequence[Ppmi], weights: Sequence[float], importance: Tensor, rank: int
) -> Tensor:
    """U·S of the weighted matrices side by side, with rows multiplied by `importance`.

    By subspace iteration, which needs only products. Columns beyond the matrix's rank are zero.
    """

    def gram_times(basis: Tensor) -> Tensor:
        product = torch.zeros_like(basis)
        for matrix, weight in zip(matrices, weights, strict=True):
            scales = (weight * matrix.row_scales * importance[matrix.members])[:, None]
            contexts = matrix.times(basis[matrix.members].mul_(scales))
            product.index_add_(0, matrix.members, matrix.times(contexts).mul_(scales))
        return product

    random = torch.Generator().manual_seed(0)
    basis = torch.randn(len(importance), rank + OVERSAMPLING, generator=random).to(importance)
    for _ in range(POWER_ITERATIONS):
        product = gram_times(basis)
        basis = _whitened(product, product)
    # Nyström's form: the Gram matrix G is close to F Fᵀ, for F = G B (Bᵀ G B)^(-1/2).
    factor = _whitened(gram_times(basis), basis)
    _, directions = _eigen(factor.T @ factor)
    return factor @ directions[:, :rank]


def _whitened(matrix: Tensor, other: Tensor) -> Tensor:
    """matrix (otherᵀ matrix)^(-1/2) up to a rotation, without directions that are only noise."""
    values, directions = _eigen(other.T @ matrix)
    scales = torch.where(values > 1e-6 * values[0], values.rsqrt(), 0)
    return matrix @ (directions * scales)


def _eigen(symmetric: Tensor) -> tuple[Tensor, Tensor]:
    # On the host, since a GPU solver takes longer to load than this takes to run.
    values, directions = torch.linalg.eigh(symmetric.cpu().double())
    directions *= torch.where(directions.sum(0) < 0, -1, 1)  # Rounding must not flip a column.
    return values.flip(0).to(symmetric), directions.flip(1).to(symmetric)


def _inverse(values: Tensor) -> Tensor:
    return torch.where(values > 0, 1 / values, 0)
