"""Keeping torch's thread pool usable on a machine that has other work."""

import os


def limit_idle_spinning() -> None:
    """Call before torch is imported. By default its idle threads spin for milliseconds, which
    makes training ten times slower as soon as another program takes one of the cores."""
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
