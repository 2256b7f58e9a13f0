"""The sparse part of a step on a GPU: gather, dot and accumulate, fused. See `Kernel`."""

import triton
import triton.language as tl
from torch import Tensor

from ray_train.model import Examples

FLOATS_PER_TILE = 2048
COPIES = 4
WARPS = 4


def gradient_copies(words: int, pairs: int) -> int:
    """Atomic adds to one frequent word queue up, so programs spread over a few copies."""
    return COPIES


def accumulate(table: Tensor, pairs: Examples, hinge: bool, grads: Tensor, loss: Tensor) -> None:
    copies, words, width = grads.shape
    lanes = triton.next_power_of_2(width)
    tile = max(1, FLOATS_PER_TILE // lanes)
    count = len(pairs.rows)
    tile_kernel[(triton.cdiv(count, tile),)](
        table, *pairs, grads, loss, count, copies, words, hinge, width, lanes, tile,
        num_warps=WARPS,
    )  # fmt: skip


# Specialising on sizes and addresses would compile again for most blocks of pairs.
@triton.jit(
    do_not_specialize=["count", "copies", "words"],
    do_not_specialize_on_alignment=["rows", "columns", "targets", "weights", "loss"],
)
def tile_kernel(
    table: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    targets: tl.tensor,
    weights: tl.tensor,
    gradients: tl.tensor,
    loss: tl.tensor,
    count: int,
    copies: int,
    words: int,
    HINGE: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    pair = tl.program_id(0) * TILE + tl.arange(0, TILE)
    is_pair = pair < count
    lane = tl.arange(0, LANES)[None, :]
    in_row, is_bias = lane < WIDTH, lane == WIDTH - 1
    row = tl.load(rows + pair, is_pair, other=0).to(tl.int64)
    column = tl.load(columns + pair, is_pair, other=0).to(tl.int64)
    weight = tl.load(weights + pair, is_pair, other=0.0)
    left_at, right_at = row[:, None] * WIDTH + lane, column[:, None] * WIDTH + lane
    left = tl.load(table + left_at, in_row, other=0.0)
    right = tl.load(table + right_at, in_row, other=0.0)

    score = tl.sum(tl.where(is_bias, left + right, left * right), axis=1)
    residual = score - tl.load(targets + pair, is_pair, other=0.0)
    if HINGE:
        scaled = tl.where(residual <= 0, 0.0, weight)
        slope = scaled[:, None]
    else:
        scaled = weight * residual
        slope = 2 * scaled[:, None]
    tl.atomic_add(loss, tl.sum(scaled * residual), sem="relaxed")

    gradient = gradients + (tl.program_id(0) % copies).to(tl.int64) * words * WIDTH
    moves = in_row & (slope != 0)
    tl.atomic_add(gradient + right_at, slope * tl.where(is_bias, 1.0, left), moves, sem="relaxed")
    # Pairs come sorted by row, so most of a tile shares the first one and needs a single add.
    left_gradient = slope * tl.where(is_bias, 1.0, right)
    first_row = tl.load(rows + tl.program_id(0) * TILE).to(tl.int64)
    shares = (row == first_row)[:, None]
    shared = tl.sum(tl.where(shares, left_gradient, 0.0), axis=0, keep_dims=True)
    tl.atomic_add(gradient + first_row * WIDTH + lane, shared, in_row, sem="relaxed")
    tl.atomic_add(gradient + left_at, left_gradient, moves & ~shares, sem="relaxed")
