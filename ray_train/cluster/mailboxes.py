"""Memory that the workers of one Linux host all see, and a quick way to wait for each other.

Gloo's threads compete with the workers for their cores, so each of its messages takes milliseconds.
Nothing here has a name: it goes with its processes, and a container's small /dev/shm is no limit.
"""

import mmap
import os
import secrets
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from io import FileIO
from itertools import cycle

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

AllGather = Callable[[NDArray[np.int64]], NDArray[np.int64]]


class Mailboxes:
    """Each worker has two boxes of bytes, so that it can fill one while others read the other."""

    def __init__(self, rank: int, workers: int, box_bytes: int, all_gather: AllGather) -> None:
        """All workers call this together. Use the result only if it `is_connected`."""
        self._files = ExitStack()
        weakref.finalize(self, self._files.close)
        self._to_others: list[FileIO] = []
        self._from_others: list[FileIO] = []
        own = np.zeros(3 + workers, np.int64)
        with suppress(AttributeError, OSError):  # Only Linux has such memory.
            own[:] = self._offer(rank, workers, 2 * box_bytes)
        offers, memories = all_gather(own[None]).tolist(), []
        with suppress(OSError):
            memories = [self._accept(offer, rank) for offer in offers]
        self.is_connected = bool(all_gather(np.array([len(memories)], np.int64)).all())
        self._turns = cycle(zip(*(memory.chunk(2) for memory in memories), strict=True))

    def next_boxes(self) -> tuple[Tensor, ...]:
        """By rank. Fill your own, `wait`, and then read any."""
        return next(self._turns)

    def wait(self) -> None:
        for pipe in self._to_others:
            pipe.write(b".")
        if not all(pipe.read(1) for pipe in self._from_others):
            raise ConnectionError("Another worker has ended.")

    def _offer(self, rank: int, workers: int, size: int) -> list[int]:
        """The process, a token, and the descriptors of its memory and of its pipe to each rank."""
        token = secrets.randbits(63)
        memory = self._open(os.memfd_create(f"vico-{token}"), "r+")
        memory.truncate(size)
        for _ in range(workers - 1):
            reading, writing = os.pipe()
            os.close(reading)
            self._to_others.append(self._open(writing, "w"))
        pipes = [pipe.fileno() for pipe in self._to_others]
        return [os.getpid(), token, memory.fileno(), *pipes[:rank], -1, *pipes[rank:]]

    def _accept(self, offer: list[int], rank: int) -> Tensor:
        process, token, memory, *pipes = offer
        folder = f"/proc/{process}/fd"
        if f"vico-{token}" not in os.readlink(f"{folder}/{memory}"):
            raise FileNotFoundError("That process is on another host.")
        if pipes[rank] >= 0:
            self._from_others.append(self._open(f"{folder}/{pipes[rank]}", "r"))
        with FileIO(f"{folder}/{memory}", "r+") as file:
            return torch.frombuffer(mmap.mmap(file.fileno(), 0), dtype=torch.uint8)

    def _open(self, file: int | str, mode: str) -> FileIO:
        return self._files.enter_context(FileIO(file, mode))
