"""One of the processes that train together. Alone, it needs no process group.

Worker `rank` owns every word whose id leaves that remainder when divided by `world_size`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch import distributed as dist

CACHE_LINE = 64


@dataclass(frozen=True)
class Worker:
    rank: int = 0
    world_size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    def own_ids(self, ids: range) -> range:
        return ids[(self.rank - ids.start) % self.world_size :: self.world_size]

    def own_rows(self, ids: range) -> slice:
        """Where its own words among `ids` lie in a tensor that has rows for its own words only."""
        own = self.own_ids(ids)
        first = own.start // self.world_size
        return slice(first, first + len(own))

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        if self.device.type != "cpu":
            return torch.zeros(shape, dtype=dtype, device=self.device)
        # NumPy asks for huge pages and torch does not. They make random reads of rows faster.
        size = int(np.prod(shape)) * dtype.itemsize
        memory = torch.from_numpy(np.zeros(size + CACHE_LINE, np.uint8))
        return memory[-memory.data_ptr() % CACHE_LINE :][:size].view(dtype).view(shape)

    def all_reduce(self, part: Tensor) -> Tensor:
        """Replace `part` by its sum over all workers."""
        if self.world_size > 1:
            dist.all_reduce(part)
        return part

    def broadcast(self, values: Tensor) -> Tensor:
        """Replace `values` by the first worker's."""
        if self.world_size > 1:
            dist.broadcast(values, 0)
        return values

    def sum(self, part: NDArray[Any]) -> NDArray[Any]:
        return self.all_reduce(torch.from_numpy(part).to(self.device)).cpu().numpy()

    def total(self, part: int) -> int:
        return int(self.sum(np.array([part]))[0])

    def all_to_all(self, outgoing: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        """Send `outgoing[rank]` to each worker, and return what each sent. Lengths may differ."""
        lengths = np.zeros((self.world_size, self.world_size), np.int64)
        lengths[self.rank] = [len(part) for part in outgoing]
        sent = [torch.from_numpy(np.ascontiguousarray(part)).to(self.device) for part in outgoing]
        shapes = [(n, *sent[0].shape[1:]) for n in self.sum(lengths)[:, self.rank].tolist()]
        received = [
            sent[rank] if rank == self.rank else self.zeros(*shape, dtype=sent[0].dtype)
            for rank, shape in enumerate(shapes)
        ]
        self._exchange(sent, received)
        return [part.cpu().numpy() for part in received]

    def all_gather(self, part: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate(self.all_to_all([part] * self.world_size))

    def gather_rows(self, own_rows: Tensor) -> list[NDArray[Any]]:
        """On the first worker, each worker's rows. On the others, empty arrays."""
        own = own_rows.detach().cpu().numpy()
        return self.all_to_all([own, *[own[:0]] * (self.world_size - 1)])

    def share_rows(self, tables: Sequence[tuple[Tensor, range]]) -> None:
        """Copy the rows with these ids, of tables with a row for every word, from their owners to
        all other workers. The tables are equally wide, so that one message holds them all."""
        if self.world_size == 1:
            return
        owners = [Worker(rank, self.world_size) for rank in range(self.world_size)]
        rows = [[table[as_slice(owner.own_ids(ids))] for table, ids in tables] for owner in owners]
        messages = [
            self.zeros(sum(map(len, parts)), *parts[0].shape[1:], dtype=parts[0].dtype)
            for parts in rows
        ]
        torch.cat(rows[self.rank], out=messages[self.rank])
        self._exchange([messages[self.rank]] * self.world_size, messages)
        for rank, (parts, message) in enumerate(zip(rows, messages, strict=True)):
            if rank != self.rank:
                for part, new in zip(parts, message.split(list(map(len, parts))), strict=True):
                    part.copy_(new)

    def _exchange(self, outgoing: Sequence[Tensor], incoming: Sequence[Tensor]) -> None:
        transfers = [
            dist.P2POp(operation, tensors[rank], rank)
            for operation, tensors in ((dist.irecv, incoming), (dist.isend, outgoing))
            for rank in range(self.world_size)
            if rank != self.rank and tensors[rank].numel()
        ]
        for request in dist.batch_isend_irecv(transfers) if transfers else ():
            request.wait()


def as_slice(ids: range) -> slice:
    return slice(ids.start, ids.stop, ids.step)
