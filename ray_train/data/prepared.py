"""The work that comes before fitting and that runs with similar settings can share."""

import numpy as np
from torch import Tensor

from ray_train.cluster.worker import Worker
from ray_train.data.entries import levels_of
from ray_train.data.shard import Shard, load_shard
from ray_train.fitting.start import spectral_start
from ray_train.plan import Plan
from ray_train.settings import TrainSettings
from vico.counts import Counts

IMAGE_TYPES = {"context", "object_attribute", "attribute_attribute"}


class Prepared:
    """A worker's shard and its spectral starts. It serves any plan with an equal `key_of`."""

    def __init__(self, plan: Plan, worker: Worker) -> None:
        self.shard = load_shard(Counts(plan.counts), plan.settings, worker)
        own_pairs = sum(len(data.entries) for data in self.shard.types) // 2
        self.pairs_per_worker: list[int] = worker.all_gather(np.array([own_pairs])).tolist()
        self.images_are_alike = _images_are_alike(self.shard)
        self._starts: dict[tuple[object, ...], Tensor] = {}

    @staticmethod
    def key_of(plan: Plan) -> tuple[object, ...]:
        chosen = plan.settings
        return plan.counts.data, chosen.types, chosen.min_count, chosen.max_words, chosen.held_out

    def start(self, settings: TrainSettings) -> Tensor:
        shape = settings.type_dim if settings.transform == "select" else settings.type_weight
        key = settings.transform, settings.dim, *shape.values()
        if key not in self._starts:
            self._starts[key] = spectral_start(self.shard, settings)
        return self._starts[key]


def _images_are_alike(shard: Shard) -> bool:
    """Whether all labels meet, and whatever is seen in one image is seen in every image."""
    by_name = {data.name: data for data in shard.types}
    if (context := by_name.get("context")) is None:
        return False
    totals = context.frequency[context.frequency > 0]
    hidden = sum(2 * np.count_nonzero(pairs[:, 2]) for pairs in context.held_out[:2])
    if context.all_entries + hidden < len(totals) ** 2:
        return False
    images = shard.worker.all_gather(np.unique(levels_of(context.entries))).max()
    seen = (by_name[name] for name in by_name.keys() & IMAGE_TYPES)
    return not shard.worker.total(any((levels_of(data.entries) < images).any() for data in seen))
