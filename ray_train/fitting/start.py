"""Where fitting starts: unit vectors from an SVD of the counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ray_train.cluster.worker import Worker
from ray_train.data.shard import Shard
from ray_train.fitting.spectral import Ppmi, add_partner_means, spectral_vectors
from ray_train.model import LogBilinear
from ray_train.settings import TrainSettings


class TypeRole(NamedTuple):
    """How a type enters the spectral start."""

    weight: float = 1.0
    pull: float = 0.0  # Share of its partners' mean vector that is added to a word's own.
    discount: float = 0.0  # See Ppmi.
    needs: int | None = None  # The column of `Shard.roles` without which a word has no row here.


OBJECT, ATTRIBUTE = 0, 1
ROLES = {
    "object_attribute": TypeRole(pull=0.4, discount=2.0),
    "attribute_attribute": TypeRole(pull=0.3, discount=2.0, needs=ATTRIBUTE),
    "context": TypeRole(weight=2.0, pull=0.2, discount=2.0, needs=OBJECT),
    "object_hypernym": TypeRole(weight=2.0, pull=1.0),
}
PARTNERS_POWER, USES_POWER = 0.1, 0.15
VECTOR_LENGTH = 4.0
SLICE_LENGTH = 3.0  # under select, where no head can scale it
HEAD_SCALE = 0.3  # Small heads grow to fit the vectors; large ones would push them about.
ABSENT_BIAS = -1000.0  # Makes any pair of a word that a type lacks a safely zero pair.


def spectral_start(shard: Shard, settings: TrainSettings) -> Tensor:
    """Unit vectors of this worker's words."""
    assert settings.dim is not None
    roles = [ROLES.get(data.name, TypeRole()) for data in shard.types]
    matrices = [
        Ppmi(data, shard, role.discount) for data, role in zip(shard.types, roles, strict=True)
    ]
    for matrix, role in zip(matrices, roles, strict=True):
        matrix.row_scales *= _share(shard, role).sqrt()
    # Words with many partners, and labels in frequent use, get more of the SVD's few dimensions.
    partners = shard.own(np.sum([data.partners for data in shard.types], axis=0))
    importance = (1 + partners) ** PARTNERS_POWER * (1 + shard.own(shard.uses)) ** USES_POWER
    if settings.transform == "select":
        slices = zip(matrices, roles, settings.widths(), strict=True)
        return torch.cat(
            [_unit_vectors(shard, [m], [role], importance, n) for m, role, n in slices], dim=1
        )
    roles = [
        role._replace(weight=role.weight * weight**0.5, pull=role.pull * min(weight, 1) ** 0.5)
        for role, weight in zip(roles, settings.weights(), strict=True)
    ]
    return _unit_vectors(shard, matrices, roles, importance, settings.dim)


def _share(shard: Shard, role: TypeRole) -> Tensor:
    """How much of each word's use a type covers. PMI is blind to that, so without it a few
    oranges would make the colour a fruit."""
    covered = shard.uses if role.needs is None else shard.roles[:, role.needs]
    return shard.own(((1 + covered) / (1 + shard.uses)).astype(np.float32))


def _unit_vectors(
    shard: Shard, matrices: Sequence[Ppmi], roles: Sequence[TypeRole], importance: Tensor, dim: int
) -> Tensor:
    vectors = spectral_vectors(shard, matrices, [role.weight for role in roles], importance, dim)
    _centre(vectors, importance, shard.worker)
    pulls = [
        (matrix, role.pull * _share(shard, role))
        for matrix, role in zip(matrices, roles, strict=True)
        if role.pull
    ]
    if pulls:
        add_partner_means(vectors, pulls, shard)
    _centre(vectors, importance, shard.worker)
    return vectors


def _centre(vectors: Tensor, importance: Tensor, worker: Worker) -> None:
    """Make unit rows around their weighted mean. Words that the matrices lack stay at zero."""
    functional.normalize(vectors, out=vectors)
    is_placed = (vectors.norm(dim=1) > 0).float()
    shares = importance**2 * is_placed
    mean = worker.all_reduce(shares @ vectors) / worker.all_reduce(shares.sum()).clamp(min=1e-12)
    functional.normalize(vectors.addr_(is_placed, mean, alpha=-1), out=vectors)


def random_model(shard: Shard, settings: TrainSettings) -> LogBilinear:
    """The paper's start, for this worker's words."""
    worker, widths, dim = shard.worker, settings.widths(), settings.dim or 0
    random = torch.Generator(worker.device).manual_seed(settings.seed)
    if settings.transform == "select":
        heads = torch.eye(dim, device=worker.device)
    else:
        heads = worker.zeros(sum(widths), dim).uniform_(-(dim**-0.5), dim**-0.5, generator=random)
        heads = worker.broadcast(heads).requires_grad_()
    random.manual_seed(hash((settings.seed, worker.rank)))
    vectors, biases = (
        worker.zeros(shard.own_words, width).normal_(std=0.01, generator=random)
        for width in (dim, len(widths))
    )
    return LogBilinear(vectors, biases, heads, widths)


@torch.no_grad()
def start_from(model: LogBilinear, spectral: Tensor, shard: Shard) -> None:
    is_linear = model.heads.requires_grad
    # The model's own small noise stays, since an all-zero row or column gets no gradient.
    model.vectors.mul_(0.1).add_(spectral, alpha=VECTOR_LENGTH if is_linear else SLICE_LENGTH)
    if is_linear:
        model.heads.mul_(HEAD_SCALE)
    for bias, data in zip(model.biases.T, shard.types, strict=True):
        bias.copy_(torch.where(shard.own(data.frequency) > 0, 0.0, ABSENT_BIAS))
