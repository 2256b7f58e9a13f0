"""The kernels on a GPU: gather, dot and accumulate, fused in Triton. See `Kernels`."""

import triton
import triton.language as tl
from torch import Tensor

from ray_train.data import entries as layout
from ray_train.kernels.plain import multiply

__all__ = ["add_gradient", "multiply"]

FLOATS_PER_TILE = 2048
WARPS = 4
ROW_SHIFT, LEVEL_BITS = tl.constexpr(layout.ROW_SHIFT), tl.constexpr(layout.LEVEL_BITS)
ID_MASK, LEVEL_MASK = tl.constexpr(layout.MOST_WORDS - 1), tl.constexpr(layout.LEVELS - 1)
LEVEL_STEP = tl.constexpr(layout.LEVEL_STEP)


def add_gradient(
    entries: Tensor,
    weights: Tensor,
    hinge: bool,
    table: Tensor,
    ids: range,
    out: Tensor,
    loss: Tensor,
) -> None:
    width = table.shape[1]
    lanes = triton.next_power_of_2(width)
    tile = max(1, FLOATS_PER_TILE // lanes)
    tile_kernel[(triton.cdiv(len(entries), tile),)](
        entries, weights, table, out, loss, len(entries), ids.start, ids.step,
        hinge, width, lanes, tile, num_warps=WARPS,
    )  # fmt: skip


# Specialising on sizes and addresses would compile again for most blocks of entries.
@triton.jit(
    do_not_specialize=["count", "first", "stride"],
    do_not_specialize_on_alignment=["entries", "loss"],
)
def tile_kernel(
    entries: tl.tensor,
    weights: tl.tensor,
    table: tl.tensor,
    out: tl.tensor,
    loss: tl.tensor,
    count: int,
    first: int,
    stride: int,
    HINGE: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    start = tl.program_id(0).to(tl.int64) * TILE
    at = start + tl.arange(0, TILE)
    lane = tl.arange(0, LANES)[None, :]
    in_row, is_bias = lane < WIDTH, lane == WIDTH - 1
    entry = tl.load(entries + at, at < count, other=0)
    row, column, level = entry >> ROW_SHIFT, (entry >> LEVEL_BITS) & ID_MASK, entry & LEVEL_MASK
    weight = tl.load(weights + level, at < count, other=0.0)
    left = tl.load(table + row[:, None] * WIDTH + lane, in_row, other=0.0).to(tl.float32)
    right = tl.load(table + column[:, None] * WIDTH + lane, in_row, other=0.0).to(tl.float32)

    score = tl.sum(tl.where(is_bias, left + right, left * right), axis=1)
    if HINGE:
        slope = tl.where(score > 0, weight, 0.0)
        tl.atomic_add(loss, tl.sum(slope * score), sem="relaxed")
    else:
        residual = score - level.to(tl.float32) * LEVEL_STEP
        slope = 2 * weight * residual
        tl.atomic_add(loss, tl.sum(weight * residual * residual), sem="relaxed")

    # Entries come sorted by row, so most of a tile shares the first one and needs a single add.
    gradient = slope[:, None] * tl.where(is_bias, 1.0, right)
    first_row = tl.load(entries + start) >> ROW_SHIFT
    shares = (row == first_row)[:, None]
    shared = tl.sum(tl.where(shares, gradient, 0.0), axis=0, keep_dims=True)
    tl.atomic_add(out + (first_row - first) // stride * WIDTH + lane, shared, in_row, sem="relaxed")
    places = ((row - first) // stride)[:, None] * WIDTH + lane
    # Past the last entry the slope may be NaN, once training diverges, and the place is not ours.
    moves = ((at < count) & (slope != 0))[:, None]
    tl.atomic_add(out + places, gradient, in_row & ~shares & moves, sem="relaxed")
