"""Numba kernels that are compiled once per machine."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # A read-only install, and no home folder for the cache either.
            return numba.njit(**options)(function)

    return decorate
