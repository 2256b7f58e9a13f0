"""Where networks run, and their random numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from vico._runtime.devices import usable_gpus
from vico.errors import VicoError


def pick_device(name: str) -> torch.device:
    has_gpu = usable_gpus(name) > 0
    if name == "cuda" and not has_gpu:
        raise VicoError("--device cuda needs a GPU, and PyTorch finds none.")
    return torch.device("cuda" if has_gpu else "cpu")


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Draw from `seed`, and leave the caller's random numbers as they were."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield
