"""Refusing input that this machine cannot hold, before the system kills the process for it."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from vico.errors import VicoError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def total_bytes() -> int:
    """The machine's memory, or its container's if that is less."""
    sizes: list[int] = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(path).read_text()))
    return min(sizes)


def require(needed_bytes: float, what: str, advice: str) -> None:
    if needed_bytes > total_bytes():
        raise VicoError(
            f"{what} needs {needed_bytes / 1e9:,.1f} GB of memory or more, and this machine has "
            f"{total_bytes() / 1e9:,.1f} GB. {advice}"
        )
