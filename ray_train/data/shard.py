"""One worker's share of the counts: the whole rows of the words that it owns."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from ray_train.cluster.worker import Worker
from ray_train.data.entries import (
    Entries,
    Integers,
    as_levels,
    in_order,
    is_among,
    joined,
    mirrored,
    rows_of,
    sort,
)
from ray_train.data.groups import Group, group_words
from ray_train.data.held_out import HeldOut, hide, spelling_hashes, with_zero_pairs
from ray_train.data.reading import read_types, tallied
from ray_train.settings import TrainSettings
from vico.counts import Counts
from vico.formats.counts_files import SENSES_FILE, Pairs


@dataclass
class TypeData:
    name: str
    entries: Entries  # sorted, in this worker's rows, without the hidden pairs
    # The rest is the same on every worker.
    all_entries: int
    frequency: Integers  # each word's row sum
    partners: Integers  # how many other words it meets
    held_out: HeldOut


@dataclass(frozen=True)
class Shard:
    """Word ids here follow the groups, and differ from those of the stored counts."""

    worker: Worker
    stored_words: list[str]
    stored_ids: Integers
    roles: Integers  # (words, 2): how often each word was an object, and an attribute
    groups: list[Group]
    types: list[TypeData]
    has_paper_words: bool  # synsets split into words, as by --words paper

    @property
    def ids(self) -> range:
        return range(len(self.stored_ids))

    @property
    def words(self) -> list[str]:
        return [self.stored_words[index] for index in self.stored_ids.tolist()]

    @property
    def uses(self) -> Integers:
        """How often each word was itself a label."""
        return self.roles.sum(axis=1)

    @property
    def own_words(self) -> int:
        return len(self.worker.own_ids(self.ids))

    def own(self, per_word: np.ndarray) -> Tensor:
        """The values of this worker's words, on its device."""
        own = per_word[self.worker.rank :: self.worker.world_size]
        return torch.tensor(own, device=self.worker.device)

    def own_entries(self, entries: Entries) -> Entries:
        return _by_owner(entries, self.worker.world_size, [self.worker.rank])[0]

    def hidden_entries(self, data: TypeData, with_zeros: bool = False) -> Entries:
        """Sorted, in this worker's rows."""
        pairs = np.concatenate([data.held_out.test, data.held_out.validation])
        rows, columns, _ = (pairs if with_zeros else pairs[pairs[:, 2] > 0]).T
        return np.sort(self.own_entries(mirrored(rows, columns)))

    def is_unseen(self, cells: Entries) -> np.ndarray:
        """Whether no type has each. All workers ask about the same cells, and the owners answer."""
        known = [part for data in self.types for part in (data.entries, self.hidden_entries(data))]
        return self.worker.sum(np.sum([is_among(cells, part) for part in known], axis=0)) == 0


def load_shard(counts: Counts, settings: TrainSettings, worker: Worker) -> Shard:
    stored_types, by_frequency = read_types(counts, settings, worker)
    sums = np.array([(stored.frequency, stored.partners) for stored in stored_types.values()])
    order, groups = group_words(sums[:, 0, by_frequency], sums[:, 1, by_frequency])
    stored_ids = by_frequency[order]
    new_id = np.zeros(len(counts.words), np.int32)
    new_id[stored_ids] = np.arange(len(stored_ids))
    spellings = spelling_hashes(counts.words)

    types = []
    for name, stored in stored_types.items():
        chunks, held_out = hide(stored, spellings, settings.held_out, worker)
        stored.chunks.clear()
        pa.default_memory_pool().release_unused()
        hidden = Pairs(*np.concatenate([held_out.test, held_out.validation]).T)
        lost = tallied([hidden], len(new_id), Worker())
        frequency, partners = stored.frequency - lost.frequency, stored.partners - lost.partners
        for pairs in held_out:
            pairs[:, :2] = new_id[pairs[:, :2]]
        entries = _own_entries(chunks, new_id, worker)
        per_word = frequency[stored_ids], partners[stored_ids]
        types.append(TypeData(name, entries, worker.total(len(entries)), *per_word, held_out))

    roles = counts.roles[stored_ids]
    shard = Shard(worker, counts.words, stored_ids, roles, groups, types, _has_paper_words(counts))
    for data in types:
        test = with_zero_pairs(data.held_out.test, new_id[by_frequency], shard.is_unseen)
        data.held_out = data.held_out._replace(test=test)
    return shard


def _has_paper_words(counts: Counts) -> bool:
    counted = counts.manifest.statistics
    has_synsets = bool(counted["sources"].keys() & {"visual_genome", "imagenet"})
    uses_wordnet = not counted["lexicon"].get("no_wordnet")
    return has_synsets and uses_wordnet and SENSES_FILE not in counts.manifest.checksums


def _own_entries(chunks: list[Pairs], new_id: Integers, worker: Worker) -> Entries:
    """Send each entry of the pairs that this worker read to the owner of its row."""

    def as_entries(_: int) -> Entries:
        rows, columns, counts = chunks.pop()  # Freed as it is used.
        levels = as_levels(np.log(counts.astype(np.float32)))
        return mirrored(new_id.take(rows), new_id.take(columns), levels)

    most, size = 2 * sum(len(chunk.rows) for chunk in chunks), worker.world_size
    parts = in_order(as_entries, range(len(chunks)))
    if size == 1:
        return sort(joined(parts, most))
    by_owner = zip(*(_by_owner(part, size, range(size)) for part in parts), strict=True)
    return sort(np.concatenate(worker.all_to_all(list(map(np.concatenate, by_owner)))))


def _by_owner(entries: Entries, workers: int, ranks: Iterable[int]) -> list[Entries]:
    if workers == 1:
        return [entries]
    rows = rows_of(entries).astype(np.int32)
    owners = rows - rows // workers * workers  # NumPy divides far faster than it takes remainders.
    return [entries.compress(owners == rank) for rank in ranks]
