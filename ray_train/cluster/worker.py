"""One of the processes that train together. Alone, it needs no process group."""

from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True)
class Worker:
    rank: int = 0
    count: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    def sum(self, part: Tensor) -> Tensor:
        """Replace `part` by its sum over all workers."""
        if self.count > 1:
            torch.distributed.all_reduce(part)
        return part

    def total(self, part: int) -> int:
        return int(self.sum(torch.tensor(part, device=self.device)))

    def gather(self, part: Tensor) -> list[Tensor]:
        """Every worker's `part`, in rank order. Their lengths may differ."""
        lengths = [self.total(len(part) * (rank == self.rank)) for rank in range(self.count)]
        parts = part.new_zeros(sum(lengths), *part.shape[1:])
        parts.split(lengths)[self.rank].copy_(part)
        return list(self.sum(parts).split(lengths))
