"""The kernels on the CPU, in Numba: gather, dot and accumulate, fused. See `Kernels`."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from ray_train.data import entries as layout
from ray_train.kernels.simd import (
    add_scaled,
    as_rows,
    dot,
    last,
    load,
    prefetch,
    store,
    with_last,
)
from vico._runtime.compiling import compiled

NUMBA_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
FEWEST_SHARED_ENTRIES = 8192  # Fewer take less time than waking a thread does.
PIECES_PER_THREAD = 8  # Short rows cost more per entry, so each thread takes some of every kind.
LOOKAHEAD = 32  # entries between asking for a row and using it
LEVEL_STEP = np.float32(layout.LEVEL_STEP)
ROW_SHIFT, LEVEL_BITS = layout.ROW_SHIFT, layout.LEVEL_BITS
ID_MASK, LEVEL_MASK = layout.MOST_WORDS - 1, layout.LEVELS - 1


def multiply(entries: Tensor, table: Tensor, ids: range, out: Tensor) -> None:
    _launch(
        _multiply_rows,
        _multiply_in_threads,
        entries,
        as_rows(table),
        ids.start,
        ids.step,
        as_rows(out),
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
    arguments = weights.numpy(), hinge, as_rows(table), ids.start, ids.step, as_rows(out)
    loss += _launch(_gradient_rows, _gradient_in_threads, entries, *arguments)


def _launch(
    alone: Callable[..., Any], in_threads: Callable[..., Any], entries: Tensor, *arguments: object
) -> Any:
    """Run on as many threads as torch has, and leave both libraries' counts as they were."""
    threads = torch.get_num_threads()
    if threads == 1 or entries.numel() < FEWEST_SHARED_ENTRIES:
        return alone(entries.numpy(), *arguments)
    callers_threads = numba.get_num_threads()
    numba.set_num_threads(min(threads, NUMBA_THREADS))
    if torch.get_num_threads() != threads:  # Starting Numba's pool resized the one that they share.
        torch.set_num_threads(threads)
    try:
        return in_threads(threads, entries.numpy(), *arguments)
    finally:
        numba.set_num_threads(callers_threads)


@compiled()
def _piece(entries: Any, index: int, pieces: int) -> Any:
    """About an equal part of the entries, in whole rows."""
    start, stop = len(entries) * index // pieces, len(entries) * (index + 1) // pieces
    return entries[_row_end(entries, start) : _row_end(entries, stop)]


@compiled()
def _row_end(entries: Any, place: int) -> int:
    while 0 < place < len(entries) and (entries[place] ^ entries[place - 1]) >> ROW_SHIFT == 0:
        place += 1
    return place


@compiled(parallel=True)
def _multiply_in_threads(
    threads: int, entries: Any, table: Any, first: int, stride: int, out: Any
) -> None:
    pieces = threads * PIECES_PER_THREAD
    for thread in numba.prange(threads):
        for index in range(np.intp(thread), pieces, threads):
            _multiply_rows(_piece(entries, index, pieces), table, first, stride, out)


@compiled(inline="always")
def _next_column(entries: Any, at: int, table: Any) -> Any:
    """The table's row for this entry's column. Meanwhile a later entry's is fetched."""
    later = entries[np.uintp(min(at + LOOKAHEAD, len(entries) - 1))]
    prefetch(table, later >> LEVEL_BITS & ID_MASK)
    return load(table, entries[np.uintp(at)] >> LEVEL_BITS & ID_MASK)


@compiled(_nrt=False)
def _multiply_rows(entries: Any, table: Any, first: int, stride: int, out: Any) -> None:
    at = 0
    while at < len(entries):
        row = entries[at] >> ROW_SHIFT
        place = (row - first) // stride
        total = load(out, place)
        while at < len(entries) and entries[np.uintp(at)] >> ROW_SHIFT == row:
            value = np.float32(entries[np.uintp(at)] & LEVEL_MASK) * LEVEL_STEP
            total = add_scaled(total, value, _next_column(entries, at, table))
            at += 1
        store(out, place, total)


@compiled(parallel=True)
def _gradient_in_threads(
    threads: int,
    entries: Any,
    weights: Any,
    hinge: bool,
    table: Any,
    first: int,
    stride: int,
    out: Any,
) -> float:
    loss, pieces = 0.0, threads * PIECES_PER_THREAD
    for thread in numba.prange(threads):
        for index in range(np.intp(thread), pieces, threads):
            piece = _piece(entries, index, pieces)
            loss += _gradient_rows(piece, weights, hinge, table, first, stride, out)
    return loss


@compiled(_nrt=False, fastmath={"contract"})
def _gradient_rows(
    entries: Any, weights: Any, hinge: bool, table: Any, first: int, stride: int, out: Any
) -> float:
    loss, at, zero = 0.0, 0, np.float32(0)
    while at < len(entries):
        row = entries[at] >> ROW_SHIFT
        place = (row - first) // stride
        left, total = load(table, row), load(out, place)
        left_bias, bias_total, row_loss = last(left), last(total), zero
        left = with_last(left, 1)  # So the dot product adds the column's bias.
        while at < len(entries) and entries[np.uintp(at)] >> ROW_SHIFT == row:
            level = np.uintp(entries[np.uintp(at)] & LEVEL_MASK)
            right = _next_column(entries, at, table)
            at += 1
            if hinge:
                residual = dot(left, right) + left_bias
                slope = weights[level] * np.float32(residual > 0)  # A branch would be mispredicted.
            else:
                residual = dot(left, right) + (left_bias - np.float32(level) * LEVEL_STEP)
                slope = np.float32(2) * weights[level] * residual
            row_loss += slope * residual
            total, bias_total = add_scaled(total, slope, right), bias_total + slope
        store(out, place, with_last(total, bias_total))
        loss += float(row_loss)
    return loss if hinge else loss / 2
