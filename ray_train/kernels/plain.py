"""The kernels in plain PyTorch, for any device. See `Kernels`."""

import torch
from torch import Tensor
from torch.nn import functional

from ray_train.data.entries import CHUNK, LEVEL_STEP, columns_of, levels_of, rows_of


def multiply(entries: Tensor, table: Tensor, ids: range, out: Tensor) -> None:
    rows = ids.start + ids.step * torch.arange(len(ids), device=entries.device)
    starts, values = torch.searchsorted(rows_of(entries), rows), levels_of(entries) * LEVEL_STEP
    # embedding_bag is a sparse matrix product, and faster than torch.sparse.mm.
    out += functional.embedding_bag(
        columns_of(entries), table.float(), starts, mode="sum", per_sample_weights=values
    )


def add_gradient(
    entries: Tensor,
    weights: Tensor,
    hinge: bool,
    table: Tensor,
    ids: range,
    out: Tensor,
    loss: Tensor,
) -> None:
    totals = torch.zeros_like(out, dtype=torch.float32)
    for chunk in entries.split(CHUNK // 8):
        left, right = table[rows_of(chunk)].float(), table[columns_of(chunk)].float()
        scores = (left[:, :-1] * right[:, :-1]).sum(1) + left[:, -1] + right[:, -1]
        weight = weights[levels_of(chunk)]
        if hinge:
            loss += weight @ scores.relu()
            slopes = weight * (scores > 0)
        else:
            residuals = scores - levels_of(chunk) * LEVEL_STEP
            loss += weight @ residuals.square()
            slopes = 2 * weight * residuals
        right[:, -1] = 1
        totals.index_add_(0, (rows_of(chunk) - ids.start) // ids.step, slopes[:, None] * right)
    out += totals
