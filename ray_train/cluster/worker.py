"""One of the processes that train together. Alone, it needs no process group.

Worker `rank` owns every word whose id leaves that remainder when divided by `world_size`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch import distributed as dist

from ray_train.cluster.mailboxes import Mailboxes

CACHE_LINE = 64
BATCH_BYTES = 16 << 20  # of rows that are shared at once, from all workers together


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
        if self.world_size == 1:
            return part
        if not self._mailboxes or part.nbytes > _box_bytes(self.world_size):
            dist.all_reduce(part)
            return part
        parts = [_place_for(part, box) for box in self._mailboxes.next_boxes()]
        parts[self.rank].copy_(part)
        self._mailboxes.wait()
        return part.copy_(reduce(torch.add, parts))

    def broadcast(self, values: Tensor) -> Tensor:
        """Replace `values` by the first worker's."""
        if self.world_size > 1:
            dist.broadcast(values, 0)
        return values

    def sum(self, part: NDArray[Any]) -> NDArray[Any]:
        return self.all_reduce(torch.from_numpy(part).to(self.device)).cpu().numpy()

    def total(self, part: int) -> int:
        return int(self.sum(np.array([part], np.int64))[0])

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
        all other workers."""
        if self.world_size == 1:
            return
        owners = [Worker(rank, self.world_size) for rank in range(self.world_size)]
        for batch in _in_batches(tables, self.world_size):
            boxes = self._mailboxes.next_boxes() if self._mailboxes else self._private_boxes
            rows = [[table[as_slice(one.own_ids(ids))] for table, ids in batch] for one in owners]
            for part, place in _placed(rows[self.rank], boxes[self.rank]):
                place.copy_(part)
            if self._mailboxes:
                self._mailboxes.wait()
            else:
                sizes = [sum(part.nbytes for part in parts) for parts in rows]
                messages = [box[:size] for box, size in zip(boxes, sizes, strict=True)]
                self._exchange([messages[self.rank]] * self.world_size, messages)
            for rank in set(range(self.world_size)) - {self.rank}:
                for part, place in _placed(rows[rank], boxes[rank]):
                    part.copy_(place)

    @cached_property
    def _mailboxes(self) -> Mailboxes | None:
        """If all workers train on the CPUs of one host."""
        if self.device.type != "cpu":
            return None

        def all_gather(part: NDArray[np.int64]) -> NDArray[np.int64]:
            parts = [torch.tensor(part) for _ in range(self.world_size)]
            dist.all_gather(parts, torch.tensor(part))
            return torch.cat(parts).numpy()

        mailboxes = Mailboxes(self.rank, self.world_size, _box_bytes(self.world_size), all_gather)
        return mailboxes if mailboxes.is_connected else None

    @cached_property
    def _private_boxes(self) -> Sequence[Tensor]:
        return self.zeros(self.world_size, _box_bytes(self.world_size), dtype=torch.uint8).unbind()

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


def _box_bytes(workers: int) -> int:
    return BATCH_BYTES // workers // CACHE_LINE * CACHE_LINE


def _in_batches(
    tables: Sequence[tuple[Tensor, range]], workers: int
) -> Iterator[list[tuple[Tensor, range]]]:
    """Cut up and grouped so that any worker's rows of a batch fit in its box."""
    batch: list[tuple[Tensor, range]] = []
    free = _box_bytes(workers)
    for table, ids in tables:
        row_bytes = table[0].nbytes
        while ids:
            if free < row_bytes:
                yield batch
                batch, free = [], _box_bytes(workers)
            taken = ids[: free // row_bytes * workers]
            batch.append((table, taken))
            ids, free = ids[len(taken) :], free - math.ceil(len(taken) / workers) * row_bytes
    yield batch


def _placed(parts: Sequence[Tensor], box: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Each part with its place in the box."""
    for part in parts:
        yield part, _place_for(part, box)
        box = box[part.nbytes :]


def _place_for(part: Tensor, box: Tensor) -> Tensor:
    return box[: part.nbytes].view(part.dtype).view(part.shape)
