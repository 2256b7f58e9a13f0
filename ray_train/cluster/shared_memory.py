"""Memory that the workers of one Linux host all see.

It has no name, so it is freed with its last process, and a container's small /dev/shm is no limit.
"""

import mmap
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import torch
from torch import Tensor


class Address(NamedTuple):
    process: int = 0
    descriptor: int = 0
    token: int = 0  # On another host, the same two numbers would name some other file.


@contextmanager
def offered(size: int) -> Iterator[Address]:
    """New memory, which others can open during the block. The address is void if there is none."""
    address, token = Address(), int.from_bytes(os.urandom(7))
    with ExitStack() as stack:
        with suppress(AttributeError, OSError):
            descriptor = os.memfd_create(f"vico-{token}")
            stack.callback(os.close, descriptor)
            os.ftruncate(descriptor, size)
            address = Address(os.getpid(), descriptor, token)
        yield address


def opened(address: Address) -> Tensor | None:
    """Its bytes, if this process can reach them."""
    path = f"/proc/{address.process}/fd/{address.descriptor}"
    with suppress(OSError):
        if f"vico-{address.token}" in os.readlink(path):
            with open(path, "r+b") as file:
                return torch.frombuffer(mmap.mmap(file.fileno(), 0), dtype=torch.uint8)
    return None
