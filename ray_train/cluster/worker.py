"""One of the processes that train together. Alone, it needs no process group."""

from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True)
class Worker:
    rank: int = 0
    world_size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    def all_reduce(self, part: Tensor) -> Tensor:
        """Replace `part` by its sum over all workers."""
        if self.world_size > 1:
            torch.distributed.all_reduce(part)
        return part

    def total(self, part: int) -> int:
        return int(self.all_reduce(torch.tensor(part, device=self.device)))

    def all_gather(self, part: Tensor) -> list[Tensor]:
        """Every worker's `part`, in rank order. Their lengths may differ."""
        lengths = [self.total(len(part) * (rank == self.rank)) for rank in range(self.world_size)]
        parts = part.new_zeros(sum(lengths), *part.shape[1:])
        parts.split(lengths)[self.rank].copy_(part)
        return list(self.all_reduce(parts).split(lengths))
