"""Reading one worker's part of the stored pairs, and choosing the words to train."""

from typing import NamedTuple

import numpy as np

from ray_train.cluster.worker import Worker
from ray_train.data.entries import CHUNK, MOST_WORDS, Integers
from ray_train.settings import TrainSettings
from vico.counts import Counts
from vico.errors import VicoError
from vico.formats.counts_files import Pairs, read_pairs


class StoredType(NamedTuple):
    """One type, with the word ids of the stored counts."""

    chunks: list[Pairs]  # what this worker read; the rest is over all workers
    frequency: Integers  # each word's row sum
    partners: Integers  # how many other words it meets
    pairs: int


def read_types(
    counts: Counts, settings: TrainSettings, worker: Worker
) -> tuple[dict[str, StoredType], Integers]:
    """Also the ids of the words to train, the most frequent first."""
    types = {
        name: tallied(_read(counts, name, worker), len(counts.words), worker)
        for name in settings.types
    }
    frequency = np.stack([stored.frequency for stored in types.values()])
    # Rank words by their share of each type: by raw counts, ImageNet's would decide alone.
    share = (frequency / frequency.sum(1, keepdims=True)).sum(0)
    ranked = np.argsort(-share, kind="stable")
    kept = ranked[frequency.sum(0)[ranked] >= settings.min_count][: settings.max_words]
    if len(kept) < frequency.any(0).sum():
        kept = _prune(types, kept, len(counts.words), worker)
    if len(kept) > MOST_WORDS:
        raise VicoError(
            f"These counts have {len(kept):,} words, and training takes at most {MOST_WORDS:,}. "
            "Use --max-words or --min-count."
        )
    if not any(stored.partners.any() for stored in types.values()):
        raise VicoError(
            f"No two different words meet in {', '.join(types)}, so there is nothing to learn. "
            "Images need several labels, or labels need attributes or hypernyms."
        )
    return types, kept


def subset(pairs: Pairs, chosen: np.ndarray | slice) -> Pairs:
    return Pairs(pairs.rows[chosen], pairs.columns[chosen], pairs.counts[chosen])


def _read(counts: Counts, name: str, worker: Worker) -> list[Pairs]:
    nothing = Pairs(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.int64))
    return [
        subset(batch, slice(start, start + CHUNK))
        for batch in read_pairs(counts.manifest, name, worker.rank, worker.world_size)
        for start in range(0, len(batch.rows), CHUNK)
    ] or [nothing]


def tallied(chunks: list[Pairs], words: int, worker: Worker) -> StoredType:
    frequency, partners = sums = np.zeros((2, words), np.int64)
    for rows, columns, counts in chunks:
        is_apart = (rows != columns).astype(np.int64)
        np.add.at(frequency, rows, counts)
        np.add.at(frequency, columns, counts * is_apart)
        np.add.at(partners, rows, is_apart)
        np.add.at(partners, columns, is_apart)
    frequency, partners = worker.sum(sums)
    pairs = worker.total(sum(len(chunk.rows) for chunk in chunks))
    return StoredType(chunks, frequency, partners, pairs)


def _prune(types: dict[str, StoredType], kept: Integers, words: int, worker: Worker) -> Integers:
    """Drop the pairs of other words, and then the words that this leaves without a partner."""
    is_kept, is_paired = np.zeros((2, words), bool)
    is_kept[kept] = True
    for name, stored in types.items():
        chunks = [
            subset(part, is_kept[part.rows] & is_kept[part.columns]) for part in stored.chunks
        ]
        types[name] = tallied(chunks, words, worker)
        if not types[name].pairs:
            raise VicoError(
                f"--min-count and --max-words leave {len(kept)} words and no {name} pair. "
                "Loosen them, or leave that type out with --types."
            )
        is_paired |= types[name].frequency > 0
    return kept[is_paired[kept]]
