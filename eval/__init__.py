"""Vectors to scores and a report."""

import os

# PyTorch's idle threads spin, which on a busy machine makes small networks many times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
os.environ.setdefault("KMP_BLOCKTIME", "0")
