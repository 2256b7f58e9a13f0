"""Where fitting starts: unit vectors from an SVD of the counts."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ray_train.data.objective import TypeData
from ray_train.data.shard import Shard
from ray_train.fitting.spectral import Ppmi, spectral_vectors
from ray_train.model import LogBilinear
from ray_train.settings import TrainSettings


class Role(NamedTuple):
    """How a type enters the spectral start."""

    weight: float = 1.0
    pull: float = 0.0  # Share of its partners' mean vector that is added to a word's own.


ROLES = {
    "object_attribute": Role(pull=0.4),
    "context": Role(weight=2.0),
    "object_hypernym": Role(weight=2.0, pull=1.0),
}
PARTNERS_POWER, USES_POWER = 0.1, 0.15
VECTOR_LENGTH = 4.0
SLICE_LENGTH = 3.0  # under select, where no head can scale it
HEAD_SCALE = 0.3  # Small heads grow to fit the vectors; large ones would push them about.
ABSENT_BIAS = -1000.0  # Makes any pair of a word that a type lacks a safely zero pair.


def spectral_start(shard: Shard, types: Sequence[TypeData], settings: TrainSettings) -> Tensor:
    assert settings.dim is not None
    matrices = [Ppmi(data, shard.worker) for data in types]
    roles = [ROLES.get(data.name, Role()) for data in types]
    # Words with many partners, and labels in frequent use, get more of the SVD's few dimensions.
    partners = torch.stack([shard.partners(data.counted) for data in types]).sum(0)
    importance = (1 + partners) ** PARTNERS_POWER * (1 + shard.uses) ** USES_POWER
    if settings.transform == "select":
        slices = zip(matrices, roles, settings.widths(), strict=True)
        return torch.cat(
            [_unit_vectors([m], [role], importance, n) for m, role, n in slices], dim=1
        )
    roles = [
        Role(role.weight * weight**0.5, role.pull * min(weight, 1) ** 0.5)
        for role, weight in zip(roles, settings.weights(), strict=True)
    ]
    return _unit_vectors(matrices, roles, importance, settings.dim)


def _unit_vectors(
    matrices: Sequence[Ppmi], roles: Sequence[Role], importance: Tensor, dim: int
) -> Tensor:
    weights = [role.weight for role in roles]
    vectors = _centred(spectral_vectors(matrices, weights, importance, dim), importance)
    pulled = vectors.clone()
    for matrix, role in zip(matrices, roles, strict=True):
        if role.pull:
            pulled.index_add_(0, matrix.members, matrix.partner_means(vectors), alpha=role.pull)
    return _centred(pulled, importance)


def _centred(vectors: Tensor, importance: Tensor) -> Tensor:
    """Unit rows around their weighted mean. Words that the matrices lack stay at zero."""
    unit, is_placed = functional.normalize(vectors), vectors.any(1, keepdim=True)
    shares = functional.normalize(importance[:, None] ** 2 * is_placed, p=1, dim=0)
    return functional.normalize(unit - is_placed * (shares.T @ unit))


@torch.no_grad()
def start_from(model: LogBilinear, spectral: Tensor, types: Sequence[TypeData]) -> None:
    is_linear = model.heads.requires_grad
    # The model's own small noise stays, since an all-zero row or column gets no gradient.
    model.vectors.mul_(0.1).add_(spectral, alpha=VECTOR_LENGTH if is_linear else SLICE_LENGTH)
    if is_linear:
        model.heads.mul_(HEAD_SCALE)
    for bias, data in zip(model.biases, types, strict=True):
        bias.copy_(torch.where(data.frequency > 0, 0.0, ABSENT_BIAS))
