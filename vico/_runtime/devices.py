"""Choosing between the CPU and a GPU, which torch may list and yet be unable to use."""

import logging
from functools import cache
from importlib import import_module

from vico.errors import VicoError

log = logging.getLogger("vico")


def gpu_fault(needs_triton: bool) -> str | None:
    """Why the GPU cannot be used, such as an old driver or card, or no C compiler for Triton."""
    import torch

    try:
        ones = torch.ones(2, 2, device="cuda")
        (ones @ ones).sum().item()
        if needs_triton:
            import_module("vico._runtime.triton_probe").launch(ones)
    except Exception as error:  # torch, Triton and the compiler each raise their own kinds.
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def falls_back(device: str, fault: str | None) -> bool:
    """Whether `fault` moves the work to the CPU. It is an error if the user asked for the GPU."""
    if fault and device == "cuda":
        raise VicoError(f"--device cuda cannot use the GPU: {fault}")
    if fault:
        log.warning(f"Using the CPU, since the GPU cannot be used: {fault}")
    return bool(fault)


@cache  # One try, and one line, for a process.
def usable_gpus(device: str, *, needs_triton: bool = False) -> int:
    """How many of this machine's GPUs `--device` allows, after trying one."""
    import torch

    count = 0 if device == "cpu" else torch.cuda.device_count()
    return 0 if not count or falls_back(device, gpu_fault(needs_triton)) else count


def cpu_has_bfloat16() -> bool:
    import torch

    # A private call, so a torch without it gets the slower float32.
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)())
