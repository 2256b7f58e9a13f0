"""Starting from an earlier model."""

from collections.abc import Sequence

import torch

from ray_train.fitting.start import ABSENT_BIAS
from ray_train.model import LogBilinear
from ray_train.settings import TrainSettings
from vico.errors import VicoError
from vico.formats.model_files import ModelArrays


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
