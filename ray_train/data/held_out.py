"""Hiding a few pairs from training, so that a model can be calibrated and scored without labels.

A hash of the two spellings chooses them, so other seeds, other workers and grown counts hide the
same pairs. Each set of pairs is an array of (word, word, count).
"""

import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from ray_train.cluster.worker import Worker
from ray_train.data.entries import Entries, Integers, in_threads, pack
from ray_train.data.reading import StoredType, subset
from vico.formats.counts_files import Pairs

MOST_TEST_PAIRS, MOST_VALIDATION_PAIRS, MOST_SAMPLED_PAIRS = 2000, 500, 5000  # per type
FEWEST_PARTNERS = 5  # A word with fewer partners has no pair hidden.
BUCKETS = 1 << 31


class HeldOut(NamedTuple):
    test: Integers  # hidden, for the held-out task; nothing may be fitted on them
    validation: Integers  # hidden, for calibration
    sample: Integers  # not hidden: training pairs chosen in the same way


def spelling_hashes(words: Sequence[str]) -> Integers:
    return np.fromiter(map(zlib.crc32, map(str.encode, words)), np.int64, len(words)) >> 1


def hide(
    stored: StoredType, spellings: Integers, share: float, worker: Worker
) -> tuple[list[Pairs], HeldOut]:
    """This worker's training pairs, and all workers' held-out ones."""
    test = int(BUCKETS * min(share, MOST_TEST_PAIRS / stored.pairs))
    validation = int(BUCKETS * min(2 * share, 0.05, MOST_VALIDATION_PAIRS / stored.pairs))
    sample = int(BUCKETS * min(0.4, MOST_SAMPLED_PAIRS / stored.pairs))

    def split(chunk: Pairs) -> tuple[Pairs, Integers]:
        buckets = _bucket(spellings.take(chunk.rows), spellings.take(chunk.columns))
        drawn = np.flatnonzero((buckets < test + sample) | (buckets >= BUCKETS - validation))
        rows, columns, _ = subset(chunk, drawn)
        can_spare = np.minimum(stored.partners[rows], stored.partners[columns]) >= FEWEST_PARTNERS
        drawn = drawn[can_spare & (rows != columns)]
        uses = np.digitize(buckets[drawn], [test, test + sample])  # test, sample, validation
        training = Pairs._make(np.delete(values, drawn[uses != 1]) for values in chunk)
        return training, np.column_stack([*subset(chunk, drawn), uses])

    training, parts = zip(*in_threads(split, stored.chunks), strict=True)
    drawn = np.unique(worker.all_gather(np.concatenate(parts)), axis=0)
    return list(training), HeldOut(*(drawn[drawn[:, 3] == use, :3] for use in (0, 2, 1)))


def with_zero_pairs(
    test: Integers, by_frequency: Integers, is_unseen: Callable[[Entries], np.ndarray]
) -> Integers:
    """`test`, and about as many pairs of the same words that no type has.

    `by_frequency` lists the word ids from the most frequent. Each zero pair joins the rarer word
    of one test pair to the commoner word of another, so that frequency alone cannot tell them.
    """
    ranks = np.argsort(by_frequency)[test[:, :2]]
    rarer, commoner = np.unique(np.sort(ranks)[:, ::-1], axis=0).T
    random = torch.Generator().manual_seed(0)
    shuffles = [torch.randperm(len(test), generator=random).numpy() for _ in range(8)]
    drawn = np.concatenate([np.column_stack([rarer, commoner[order]]) for order in shuffles])
    drawn = np.unique(np.sort(drawn)[:, ::-1], axis=0)
    drawn = drawn[drawn[:, 0] != drawn[:, 1]]
    drawn = drawn[is_unseen(pack(*by_frequency[drawn].T))]
    zero = by_frequency[drawn[np.argsort(_bucket(*drawn.T), kind="stable")[: len(test)]]]
    return np.concatenate([test, np.pad(zero, ((0, 0), (0, 1)))])


def _bucket(first: Integers, second: Integers) -> Integers:
    """A uniform integer below BUCKETS for each unordered pair: multiply and fold, twice."""
    mixed = np.maximum(first, second) << 32
    mixed |= np.minimum(first, second)
    mixed ^= 2 << 56
    mixed *= 0x2545F4914F6CDD1D
    mixed ^= mixed >> 32
    mixed *= 0x5851F42D4C957F2D
    mixed >>= 33
    mixed &= BUCKETS - 1
    return mixed
