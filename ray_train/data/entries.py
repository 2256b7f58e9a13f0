"""A matrix entry as one 64-bit integer: its row, its column and a small value, in that order.

Sorting entries therefore groups them by row. A pair of two words is two entries, one in each
word's row. The value is a *level*: for a count, its logarithm in steps of LEVEL_STEP.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

ID_BITS, LEVEL_BITS = 24, 15
ROW_SHIFT = ID_BITS + LEVEL_BITS
MOST_WORDS, LEVELS = 1 << ID_BITS, 1 << LEVEL_BITS
LEVEL_STEP = 44 / LEVELS  # Any 64-bit count is below e^44, and is kept to within 0.07%.
LEVEL_VALUES = np.arange(LEVELS) * LEVEL_STEP
END = np.iinfo(np.int64).max  # past every entry
CHUNK = 1 << 16  # entries whose temporaries stay in the processor's cache

Entries: TypeAlias = NDArray[np.int64]
Integers: TypeAlias = NDArray[Any]
Argument = TypeVar("Argument")
Result = TypeVar("Result")


def pack(rows: Integers, columns: Integers, levels: Integers | int = 0) -> Entries:
    entries = np.left_shift(rows, ID_BITS, dtype=np.int64)
    entries |= columns
    entries <<= LEVEL_BITS
    entries |= levels
    return entries


def mirrored(rows: Integers, columns: Integers, levels: Integers | int = 0) -> Entries:
    """Both entries of each pair, or one for a word with itself."""
    mirrors = pack(columns, rows, levels)[rows != columns]
    return np.concatenate([pack(rows, columns, levels), mirrors])


def rows_of(entries: Any) -> Any:
    return entries >> ROW_SHIFT


def columns_of(entries: Any) -> Any:
    return (entries >> LEVEL_BITS) & (MOST_WORDS - 1)


def levels_of(entries: Any) -> Any:
    return entries & (LEVELS - 1)


def as_levels(values: NDArray[np.floating[Any]]) -> Integers:
    return np.rint(values / LEVEL_STEP).astype(np.int32)


def row_starts(entries: Entries, rows: Any) -> Integers:
    """Where each of these rows begins, or would begin, in sorted entries."""
    return np.searchsorted(entries, np.asarray(rows, np.int64) << ROW_SHIFT)


def between(entries: Entries, start: int, stop: int) -> Entries:
    """Of sorted entries."""
    return entries[slice(*np.searchsorted(entries, [start, stop]))]


def is_among(cells: Entries, entries: Entries) -> NDArray[np.bool_]:
    """For entries of level 0, whether sorted `entries` has their row and column, at any level."""
    bounds = cells.min(initial=END), cells.max(initial=0) | (LEVELS - 1)
    if not len(entries := between(entries, *bounds)):
        return np.zeros(len(cells), bool)
    following = entries.take(np.searchsorted(entries, cells), mode="clip")
    return (following ^ cells) < LEVELS


def reduce_rows(
    operation: np.ufunc, entries: Entries, by_level: NDArray[Any], words: int
) -> NDArray[np.float64]:
    """For each row of sorted entries, the sum or maximum of 0 and the values of its levels."""

    def reduced(chunk: Entries) -> tuple[Integers, NDArray[np.float64]]:
        rows = rows_of(chunk)
        firsts = np.flatnonzero(np.concatenate([rows[:1] >= 0, rows[1:] != rows[:-1]]))
        return rows[firsts], operation.reduceat(by_level.take(levels_of(chunk)), firsts)

    totals = np.zeros(words)
    for rows, values in in_threads(reduced, chunks(entries)):
        totals[rows] = operation(totals[rows], values)
    return totals


def sort(entries: Entries) -> Entries:
    """In place, on all of torch's threads."""
    parts = [entries]
    while len(parts) < torch.get_num_threads() and len(parts[0]) > CHUNK:
        in_threads(lambda part: part.partition(len(part) // 2), parts)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    in_threads(np.ndarray.sort, parts)
    return entries


def chunks(entries: Entries) -> list[Entries]:
    return [entries[start : start + CHUNK] for start in range(0, len(entries) or 1, CHUNK)]


def by_chunks(function: Callable[[Entries], Entries], entries: Entries) -> Entries:
    """For a function that gives no more entries than it takes."""
    return joined(in_order(function, chunks(entries)), len(entries))


def joined(parts: Iterable[Entries], most: int) -> Entries:
    """Each part is freed as it is copied, since fresh memory costs more than the work on it."""
    entries, filled = np.empty(most, np.int64), 0
    for part in parts:
        entries[filled : filled + len(part)] = part
        filled += len(part)
    entries.resize(filled, refcheck=False)
    return entries


def in_threads(function: Callable[[Argument], Result], items: Iterable[Argument]) -> list[Result]:
    return list(in_order(function, items))


def in_order(function: Callable[[Argument], Result], items: Iterable[Argument]) -> Iterator[Result]:
    """Like `map`, on all of torch's threads."""
    items = list(items)
    if (threads := min(torch.get_num_threads(), len(items))) < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:  # NumPy releases the interpreter lock.
        yield from pool.map(function, items)
