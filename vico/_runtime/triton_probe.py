"""The smallest Triton kernel. Launching it takes a compiler, a driver and a card that all work."""

import triton
import triton.language as tl
from torch import Tensor


def launch(values: Tensor) -> None:
    _add_one[(1,)](values)
    values.sum().item()  # A launch's error shows only once the GPU is waited for.


@triton.jit
def _add_one(value: tl.tensor) -> None:
    tl.atomic_add(value, 1.0, sem="relaxed")
