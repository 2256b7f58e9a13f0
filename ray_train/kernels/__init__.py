"""The sparse work of training: one contract, for the CPU, for GPUs and in plain PyTorch."""

import logging
from functools import cache
from importlib import import_module
from typing import Protocol, cast

import torch
from torch import Tensor

from vico._runtime.garbage import large_import

log = logging.getLogger("vico")

ROW_ALIGNMENT = 16  # floats in a cache line


class Kernels(Protocol):
    """Both take entries sorted by row (see ray_train.data.entries), and a `table` with a row for
    every word. `out` has a row for each id in `ids`, which holds the rows of all the entries.
    They add to `out`, and only read the table, so workers and threads never write to one row."""

    def multiply(self, entries: Tensor, table: Tensor, ids: range, out: Tensor) -> None:
        """The product of the sparse matrix and the table."""

    def add_gradient(
        self,
        entries: Tensor,
        weights: Tensor,
        hinge: bool,
        table: Tensor,
        ids: range,
        out: Tensor,
        loss: Tensor,
    ) -> None:
        """Add the entries' loss to `loss`, and its gradient by their rows' words alone to `out`.

        A row of `table` holds a projected vector, zeros, and last the word's bias. An entry's
        level picks its weight. Under `hinge` its target is 0, and otherwise its value.
        """


@cache
@large_import()
def kernels_for(device: torch.device) -> Kernels:
    if device.type == "cuda":
        return cast(Kernels, import_module("ray_train.kernels.gpu"))
    try:
        cpu = cast(Kernels, import_module("ray_train.kernels.cpu"))
        table = torch.zeros(1, 64, dtype=torch.bfloat16)
        out = table.to(torch.bfloat16 if has_fast_bfloat16(device) else torch.float32, copy=True)
        one_entry = torch.zeros(1, dtype=torch.int64)
        cpu.add_gradient(one_entry, torch.ones(1), False, table, range(1), out, torch.zeros(()))
    except Exception as error:  # Numba and LLVM fail in many ways, and all have the same remedy.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        log.warning(f"Training is slower, in plain PyTorch, since Numba failed: {cause}")
        return cast(Kernels, import_module("ray_train.kernels.plain"))
    return cpu


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether dense products are quicker in it. On other CPUs they are far slower."""
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
