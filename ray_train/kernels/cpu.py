"""The sparse part of a step on the CPU: gather, dot and accumulate, fused. See `Kernel`."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from ray_train.kernels.simd import (
    add_scaled,
    as_rows,
    dot,
    last,
    load,
    store,
    with_last,
    zeros_like,
)
from ray_train.model import Examples
from vico._runtime.compiling import compiled

PAIRS_PER_THREAD_AND_WORD = 8  # With fewer, adding up a thread's copy costs more than it saves.
NUMBA_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def gradient_copies(words: int, pairs: int) -> int:
    """Each thread adds into its own copy of the gradient, so results repeat exactly."""
    return max(1, min(torch.get_num_threads(), pairs // (PAIRS_PER_THREAD_AND_WORD * words)))


def accumulate(table: Tensor, pairs: Examples, hinge: bool, grads: Tensor, loss: Tensor) -> None:
    threads, callers_threads = torch.get_num_threads(), numba.get_num_threads()
    numba.set_num_threads(min(threads, NUMBA_THREADS))
    torch.set_num_threads(threads)  # Starting Numba's pool can resize the one that they share.
    rows, columns, targets, weights = (values.numpy() for values in pairs)
    vectors, copies = as_rows(table.numpy()), as_rows(grads.numpy())
    try:
        loss += _in_parallel(vectors, rows, columns, targets, weights, hinge, copies).sum()
    finally:
        numba.set_num_threads(callers_threads)


@compiled(parallel=True)
def _in_parallel(
    table: Any, rows: Any, columns: Any, targets: Any, weights: Any, hinge: bool, gradients: Any
) -> Any:
    copies = len(gradients)
    losses = np.empty(copies)
    for copy in numba.prange(copies):
        own = slice(len(rows) * np.intp(copy) // copies, len(rows) * (np.intp(copy) + 1) // copies)
        losses[copy] = _stream(
            table, rows[own], columns[own], targets[own], weights[own], hinge, gradients[copy]
        )
    return losses


@compiled()
def _stream(
    table: Any, rows: Any, columns: Any, targets: Any, weights: Any, hinge: bool, gradient: Any
) -> float:
    loss, pair, nothing = 0.0, np.uintp(0), np.float32(0)
    while pair < len(rows):
        row = rows[pair]
        left = load(table, row)
        left_bias = last(left)
        # With 1 in the bias lane, the dot adds the column's bias and the update reaches it.
        left = with_last(left, 1)
        left_gradient, slopes, row_loss = zeros_like(left), nothing, nothing
        while pair < len(rows) and rows[pair] == row:
            column, weight = columns[pair], weights[pair]
            right = load(table, column)
            residual = dot(left, right) + (left_bias - targets[pair])
            pair += np.uintp(1)
            if hinge and residual <= 0:
                continue
            scaled = weight if hinge else weight * residual
            row_loss += scaled * residual
            slope = scaled if hinge else scaled + scaled
            slopes += slope
            left_gradient = add_scaled(left_gradient, slope, right)
            store(gradient, column, add_scaled(load(gradient, column), slope, left))
        store(gradient, row, add_scaled(load(gradient, row), 1, with_last(left_gradient, slopes)))
        loss += float(row_loss)
    return loss
