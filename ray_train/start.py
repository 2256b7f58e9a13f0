"""Where fitting starts: the spectral vectors, or an earlier model."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ray_train.model import LogBilinear
from ray_train.objective import TypeData
from ray_train.settings import TrainSettings
from ray_train.spectral import Ppmi, spectral_vectors
from ray_train.worker import Worker
from vico.errors import VicoError
from vico.model_format import ModelArrays

VECTOR_LENGTH = 3.0
SPECTRAL_WEIGHTS = {"object_hypernym": 2.0}
ABSENT_BIAS = -30.0  # Makes any pair of a word that a type lacks a safely zero pair.


def spectral_start(types: Sequence[TypeData], settings: TrainSettings, worker: Worker) -> Tensor:
    assert settings.dim is not None
    words = len(types[0].frequency)
    matrices = [Ppmi(data, worker) for data in types]
    if settings.transform == "select":
        parts = [
            spectral_vectors([matrix], [1.0], words, width)
            for matrix, width in zip(matrices, settings.widths(), strict=True)
        ]
    else:
        weights = [
            SPECTRAL_WEIGHTS.get(data.name, 1.0) * weight**0.5
            for data, weight in zip(types, settings.weights(), strict=True)
        ]
        parts = [spectral_vectors(matrices, weights, words, settings.dim)]
    return torch.cat([functional.normalize(part) for part in parts], dim=1)


@torch.no_grad()
def start_from(model: LogBilinear, spectral: Tensor, types: Sequence[TypeData]) -> None:
    # The model's own small noise stays, since an all-zero row or column gets no gradient.
    model.vectors.mul_(0.1).add_(spectral, alpha=VECTOR_LENGTH)
    for bias, data in zip(model.biases, types, strict=True):
        bias.copy_(torch.where(data.frequency > 0, 0.0, ABSENT_BIAS))


@torch.no_grad()
def start_warm(
    model: LogBilinear, words: Sequence[str], settings: TrainSettings, earlier: ModelArrays
) -> None:
    """Known words take their earlier values; new ones are mapped into the same space."""
    earlier_id = {word: index for index, word in enumerate(earlier.words)}
    known = [index for index, word in enumerate(words) if word in earlier_id]
    if not known:
        raise VicoError(f"{settings.warm_start} has no word in common with these counts.")
    sources = [earlier_id[words[index]] for index in known]
    device = model.vectors.device

    vectors = torch.tensor(earlier.vectors[sources], device=device)
    if settings.recipe == "default" and settings.transform == "linear":
        left, _, right = torch.linalg.svd((model.vectors[known].T @ vectors).cpu())
        model.vectors.copy_(model.vectors @ (left @ right).to(device))
    model.vectors[known] = vectors
    for name, head, bias in zip(
        settings.types, model.heads.split(model.widths), model.biases, strict=True
    ):
        if (arrays := earlier.types.get(name)) is None:
            continue
        if model.heads.requires_grad and arrays.head.shape == head.shape:
            head.copy_(torch.tensor(arrays.head))
        in_both = torch.tensor(arrays.frequency[sources] > 0, device=device)
        in_both &= bias[known] > ABSENT_BIAS
        earlier_bias = torch.tensor(arrays.bias[sources], device=device)
        bias[known] = torch.where(in_both, earlier_bias, bias[known])
