"""The work that comes before fitting and that runs with similar settings can share."""

import torch
from torch import Tensor

from ray_train.cluster.worker import Worker
from ray_train.data.objective import split_types
from ray_train.data.shard import load_shard
from ray_train.fitting.start import spectral_start
from ray_train.plan import Plan
from ray_train.settings import TrainSettings
from vico.counts import Counts


class Prepared:
    """A worker's shard and its spectral starts. It serves any plan with an equal `key_of`."""

    def __init__(self, plan: Plan, worker: Worker) -> None:
        self.shard = load_shard(Counts(plan.counts), plan.settings, worker)
        self.types = split_types(self.shard, plan.settings)
        own_pairs = torch.tensor([sum(len(pairs.keys) for pairs in self.shard.types.values())])
        self.pairs_per_worker = [int(n) for n in worker.all_gather(own_pairs.to(worker.device))]
        self._starts: dict[tuple[object, ...], Tensor] = {}

    @staticmethod
    def key_of(plan: Plan) -> tuple[object, ...]:
        chosen = plan.settings
        return plan.counts.data, chosen.types, chosen.min_count, chosen.max_words, chosen.held_out

    def start(self, settings: TrainSettings) -> Tensor:
        shape = settings.type_dim if settings.transform == "select" else settings.type_weight
        key = settings.transform, settings.dim, *shape.values()
        if key not in self._starts:
            self._starts[key] = spectral_start(self.shard, self.types, settings)
        return self._starts[key]
