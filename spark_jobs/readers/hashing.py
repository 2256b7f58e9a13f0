"""Numbers for texts and keys, a whole array at a time. A hash is the same on every machine."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def mixed(first: np.ndarray, *others: np.ndarray) -> Hashes:
    """A hash of each row of some columns of integers, by SplitMix64's finaliser."""
    value = first.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        value ^= value >> np.uint64(shift)
        value *= np.uint64(factor)
    return mixed(value ^ others[0].astype(np.uint64), *others[1:]) if others else value


def hashed(texts: pa.Array) -> Hashes:
    """A hash of each string, plain or dictionary-encoded."""
    if pa.types.is_dictionary(texts.type):
        return hashed(texts.dictionary)[texts.indices.to_numpy()]
    if not len(texts):
        return np.zeros(0, np.uint64)
    _, offsets, content = texts.buffers()
    edges = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    padded = content[edges[0] : edges[-1]].to_pybytes() + bytes(8)
    eight_bytes_at = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    at, left = edges[:-1] - edges[0], np.diff(edges)
    hashes, rows = left.astype(np.uint64), np.arange(len(texts))
    while len(rows):
        hashes[rows] = mixed(hashes[rows], eight_bytes_at[at] & _FIRST_BYTES[np.minimum(left, 8)])
        goes_on = left > 8
        rows, at, left = rows[goes_on], at[goes_on] + 8, left[goes_on] - 8
    return hashes


def numbered(keys: np.ndarray, second: np.ndarray | None = None) -> NDArray[np.int32]:
    """Numbers the distinct keys from 0, or the distinct pairs of two columns of 32-bit numbers."""
    keys = keys if second is None else keys.astype(np.int64) << 32 | second
    return np.asarray(pa.array(keys).dictionary_encode().indices)


def as_region_ids(hashes: Hashes) -> NDArray[np.int64]:
    """Never negative, as the ids from `FileSplit.new_regions` are."""
    return (hashes >> np.uint64(1)).astype(np.int64)
