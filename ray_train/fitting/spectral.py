"""A truncated SVD of the types' PPMI matrices side by side. Each worker has its own words' rows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ray_train.cluster.worker import Worker, as_slice
from ray_train.data.entries import (
    LEVEL_VALUES,
    Entries,
    as_levels,
    by_chunks,
    columns_of,
    levels_of,
    reduce_rows,
    rows_of,
)
from ray_train.data.shard import Shard, TypeData
from ray_train.kernels import kernels_for

OVERSAMPLING = 28
POWER_ITERATIONS = 3
COLUMNS_AT_ONCE = 64  # of a product; every worker holds that many numbers for each word
RANDOM_ROWS = 4099
ROUNDING = 1  # A PMI of this many levels may be a rounded 0.


class Ppmi:
    """This worker's rows of one type's positive PMI matrix.

    PMI overrates a pair that was seen once, so it is scaled by count / (count + `discount`).
    """

    def __init__(self, data: TypeData, shard: Shard, discount: float = 0.0) -> None:
        self.worker, self.ids = shard.worker, shard.ids
        frequency = data.frequency.clip(min=1)
        expected = as_levels(np.log(frequency) - np.log(data.frequency.sum()) / 2)
        trust = 1 / (1 + discount * np.exp(-LEVEL_VALUES))

        def positive(entries: Entries) -> Entries:
            shift = expected.take(rows_of(entries)) + expected.take(columns_of(entries))
            levels = levels_of(entries)
            pmi = ((levels - shift) * trust.take(levels)).astype(np.int32)
            return (entries - levels + pmi).compress(pmi > ROUNDING)

        entries = by_chunks(positive, data.entries)
        self.entries = torch.from_numpy(entries).to(self.worker.device)
        self.row_sums, squares = (
            shard.own(reduce_rows(np.add, entries, values, len(self.ids))).float()
            for values in (LEVEL_VALUES, LEVEL_VALUES**2)
        )
        lengths = squares.sqrt()
        mean_length = self.worker.all_reduce(lengths.sum()) / int((data.frequency > 0).sum())
        # Dividing by the root of a row's length keeps frequent words from drowning rare ones.
        self.row_scales = _inverse((lengths * mean_length).sqrt())

    def times(self, table: Tensor, out: Tensor) -> Tensor:
        own_ids = self.worker.own_ids(self.ids)
        kernels_for(table.device).multiply(self.entries, table, own_ids, out.zero_())
        return out


def add_partner_means(vectors: Tensor, pulls: Sequence[tuple[Ppmi, Tensor]], shard: Shard) -> None:
    """For each matrix, add a share of the PPMI-weighted mean vector of each word's partners."""
    table, out = _buffers(shard, torch.float32)
    for part in _column_blocks(vectors):
        _fill(table, part, shard)
        for matrix, shares in pulls:
            scales = (shares * _inverse(matrix.row_sums))[:, None]
            part.addcmul_(matrix.times(table, out)[:, : part.shape[1]], scales)


def spectral_vectors(
    shard: Shard, matrices: Sequence[Ppmi], weights: Sequence[float], importance: Tensor, rank: int
) -> Tensor:
    """U·S of the weighted matrices side by side, with rows multiplied by `importance`.

    By subspace iteration, which needs only products. Columns beyond the matrix's rank are zero.
    """
    worker, ids = shard.worker, shard.ids
    basis = _random_basis(worker, ids, min(rank, len(ids)) + OVERSAMPLING)
    product = worker.zeros(*basis.shape)

    def multiply_by_gram(table: Tensor, out: Tensor) -> None:
        product.zero_()
        for matrix, weight in zip(matrices, weights, strict=True):
            scales = (weight * matrix.row_scales * importance)[:, None]
            for part, total in zip(_column_blocks(basis), _column_blocks(product), strict=True):
                _fill(table, torch.mul(part, scales, out=out[:, : part.shape[1]]), shard)
                _fill(table, matrix.times(table, out), shard)
                total.addcmul_(matrix.times(table, out)[:, : part.shape[1]], scales)

    # These rounds only find the subspace, so half the digits will do, and are quicker to read.
    buffers = _buffers(shard, torch.bfloat16)
    for _ in range(POWER_ITERATIONS):
        multiply_by_gram(*buffers)
        torch.mm(product, _inverse_root(product.T @ product, worker), out=basis)
    del buffers
    # Nyström's form: the Gram matrix G is close to F Fᵀ, for F = G B (Bᵀ G B)^(-1/2).
    multiply_by_gram(*_buffers(shard, torch.float32))
    factor = torch.mm(product, _inverse_root(basis.T @ product, worker), out=basis)
    directions = _eigen(factor.T @ factor, worker)[1][:, :rank]
    vectors = worker.zeros(len(factor), rank)
    torch.mm(factor, directions, out=vectors[:, : directions.shape[1]])
    return vectors


def _buffers(shard: Shard, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """A table for `Ppmi.times`, and room for the product."""
    table = shard.worker.zeros(len(shard.ids), COLUMNS_AT_ONCE, dtype=dtype)
    return table, shard.worker.zeros(shard.own_words, COLUMNS_AT_ONCE)


def _fill(table: Tensor, own_rows: Tensor, shard: Shard) -> None:
    """With every worker's rows."""
    table[as_slice(shard.worker.own_ids(shard.ids)), : own_rows.shape[1]] = own_rows
    shard.worker.share_rows([(table, shard.ids)])


def _column_blocks(matrix: Tensor) -> Sequence[Tensor]:
    return matrix.split(COLUMNS_AT_ONCE, dim=1)


def _random_basis(worker: Worker, ids: range, width: int) -> Tensor:
    """A few random rows, repeated with random signs: quick, and alike for any number of workers."""
    random, own = torch.Generator().manual_seed(0), worker.own_ids(ids)
    rows = torch.randn(min(RANDOM_ROWS, len(ids)), width, generator=random).to(worker.device)
    basis = worker.zeros(len(own), width)
    for start in ids[::RANDOM_ROWS]:
        block = ids[start : start + RANDOM_ROWS]
        signs = torch.randn(width, generator=random).sign().to(worker.device)
        chosen = rows[worker.own_ids(block).start - start : len(block) : own.step]
        torch.mul(chosen, signs, out=basis[worker.own_rows(block)])
    return basis


def _inverse_root(own_part: Tensor, worker: Worker) -> Tensor:
    """Up to a rotation, and without directions that are only noise."""
    values, directions = _eigen(own_part, worker)
    return directions * torch.where(values > 1e-6 * values[0], values.rsqrt(), 0)


def _eigen(own_part: Tensor, worker: Worker) -> tuple[Tensor, Tensor]:
    """Of the symmetric sum of all workers' parts, from the largest value."""
    # On the host, since a GPU solver takes longer to load than this takes to run.
    values, directions = torch.linalg.eigh(worker.all_reduce(own_part).cpu().double())
    directions *= torch.where(directions.sum(0) < 0, -1, 1)  # Rounding must not flip a column.
    # Each worker must use the very same numbers, whatever its hardware rounded.
    both = worker.broadcast(torch.vstack([values, directions]).flip(1).to(own_part))
    return both[0], both[1:]


def _inverse(values: Tensor) -> Tensor:
    return torch.where(values > 0, 1 / values, 0)
