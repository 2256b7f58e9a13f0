"""Keeping Python's garbage collector out of work that makes many objects and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # Age the new objects at once, not by walking them thrice.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
