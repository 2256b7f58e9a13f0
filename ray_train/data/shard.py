"""Reading one worker's share of the counts. Every type is sharded by the same hash of the pair."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ray_train.cluster.worker import Worker
from ray_train.data.pair_keys import Purpose, both_in, bucket, by_chunks, pack, renumbered, unpack
from ray_train.settings import TrainSettings
from vico.counts import Counts
from vico.errors import VicoError
from vico.formats.counts_files import Pairs


class CountedPairs(NamedTuple):
    keys: Tensor
    counts: Tensor

    def where(self, chosen: Tensor) -> "CountedPairs":
        places = chosen.nonzero().squeeze(1)
        return CountedPairs(self.keys[places], self.counts[places])


@dataclass(frozen=True)
class Shard:
    """Words are numbered from the most frequent, which keeps the busy rows together in cache."""

    worker: Worker
    words: list[str]
    stored_ids: Tensor  # each word's id in the stored counts
    types: dict[str, CountedPairs]  # sorted by key
    uses: Tensor  # how often each word is a label

    def owns(self, keys: Tensor) -> Tensor:
        return _owned_by(self.worker, renumbered(keys, self.stored_ids))

    def row_sums(self, pairs: CountedPairs) -> Tensor:
        return _row_sums(pairs, len(self.words), self.worker)

    def partners(self, pairs: CountedPairs) -> Tensor:
        """How many other words each word meets."""
        return self.row_sums(pairs._replace(counts=torch.ne(*unpack(pairs.keys)).long()))


def load_shard(counts: Counts, settings: TrainSettings, worker: Worker) -> Shard:
    types = {name: _read_own(counts.pairs(name), worker) for name in settings.types}
    frequency = torch.stack([_row_sums(p, len(counts.words), worker) for p in types.values()])
    # Rank words by their share of each type: by raw counts, ImageNet's would decide alone.
    share = (frequency.double() / frequency.sum(1, keepdim=True)).sum(0)
    ranked = share.argsort(descending=True, stable=True)
    kept = ranked[frequency.sum(0)[ranked] >= settings.min_count][: settings.max_words]
    if len(kept) < frequency.any(0).sum():
        types, kept = _prune(types, kept, len(counts.words), worker)

    new_id = torch.zeros(len(counts.words), dtype=torch.int32, device=worker.device)
    new_id[kept] = torch.arange(len(kept), dtype=torch.int32, device=worker.device)
    for name, pairs in types.items():
        keys, order = by_chunks(lambda old: renumbered(old, new_id), pairs.keys).sort()
        types[name] = CountedPairs(keys, pairs.counts[order])
    if not worker.total(sum(int(torch.ne(*unpack(pairs.keys)).any()) for pairs in types.values())):
        raise VicoError(
            f"No two different words meet in {', '.join(types)}, so there is nothing to learn. "
            "Images need several labels, or labels need attributes or hypernyms."
        )
    uses = torch.tensor(counts.roles.sum(1), device=worker.device)[kept]
    return Shard(worker, [counts.words[i] for i in kept.tolist()], kept, types, uses)


def _read_own(batches: Iterable[Pairs], worker: Worker) -> CountedPairs:
    parts = []
    for batch in batches:
        rows, columns, counts = (torch.tensor(array, device=worker.device) for array in batch)
        part = CountedPairs(pack(rows, columns), counts)
        parts.append(part.where(_owned_by(worker, part.keys)) if worker.world_size > 1 else part)
    return CountedPairs(*map(torch.cat, zip(*parts, strict=True)))


def _owned_by(worker: Worker, stored_keys: Tensor) -> Tensor:
    return bucket(stored_keys, worker.world_size, Purpose.SHARD) == worker.rank


def _row_sums(pairs: CountedPairs, words: int, worker: Worker) -> Tensor:
    rows, columns = unpack(pairs.keys)
    sums = pairs.counts.new_zeros(words).index_add_(0, rows, pairs.counts)
    return worker.all_reduce(sums.index_add_(0, columns, pairs.counts * (rows != columns)))


def _prune(
    types: dict[str, CountedPairs], kept: Tensor, words: int, worker: Worker
) -> tuple[dict[str, CountedPairs], Tensor]:
    """Drop the pairs of other words, and then the words that this leaves without a partner."""
    is_kept = torch.zeros(words, dtype=torch.bool, device=worker.device).index_fill_(0, kept, True)
    is_paired = torch.zeros_like(is_kept)
    pruned = {}
    for name, pairs in types.items():
        pruned[name] = pairs.where(both_in(pairs.keys, is_kept))
        frequency = _row_sums(pruned[name], words, worker)
        if not frequency.any():
            raise VicoError(
                f"--min-count and --max-words leave {len(kept)} words and no {name} pair. "
                "Loosen them, or leave that type out with --types."
            )
        is_paired |= frequency > 0
    return pruned, kept[is_paired[kept]]
