"""Counts to a model."""

import os

# Read as torch is imported. By default its idle threads spin for milliseconds, which makes training
# ten times slower as soon as another program takes one of the cores.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
os.environ.setdefault("KMP_BLOCKTIME", "0")
