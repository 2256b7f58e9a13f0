"""Starting from an earlier model, and telling how far training then moved from it."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ray_train.data.shard import Shard
from ray_train.model import LogBilinear
from ray_train.settings import TrainSettings
from vico.errors import VicoError
from vico.formats.model_files import MOVED_COSINE, ModelArrays, WarmStartRecord


@torch.no_grad()
def start_warm(
    model: LogBilinear, shard: Shard, settings: TrainSettings, earlier: ModelArrays
) -> None:
    """Rotate the fresh start into the earlier model's space, and mix in each known word's earlier
    values by the root of the share of its counts that the earlier model had seen."""
    worker, earlier_ids = shard.worker, _ids_in(earlier, shard.words)
    if not (is_known := earlier_ids >= 0).any():
        raise VicoError(f"{settings.warm_start} has no word in common with these counts.")
    own_ids = earlier_ids[worker.rank :: worker.world_size]
    vectors = torch.tensor(earlier.vectors[own_ids], device=worker.device)
    # The paper's start is only noise, and has nothing to add.
    is_spectral = settings.recipe == "default"
    shares = np.sqrt(_share_seen(shard, earlier, earlier_ids)) if is_spectral else is_known
    kept = shard.own(shares).float()
    if is_spectral:
        # Under select each type's slice is a space of its own.
        widths = model.widths if settings.transform == "select" else [vectors.shape[1]]
        for new, old in zip(model.vectors.split(widths, 1), vectors.split(widths, 1), strict=True):
            left, _, right = torch.linalg.svd(worker.all_reduce(new.T * kept @ old).cpu())
            new.copy_(new @ worker.broadcast((left @ right).to(worker.device)))
    model.vectors.lerp_(vectors, kept[:, None])

    heads: Sequence[Tensor] = model.heads.split(model.widths)
    for data, head, bias in zip(shard.types, heads, model.biases.T, strict=True):
        if (arrays := earlier.types.get(data.name)) is None:
            continue
        if model.heads.requires_grad and arrays.head.shape == head.shape:
            head.copy_(torch.tensor(arrays.head))
        in_both = shard.own(is_known & (arrays.frequency[earlier_ids] > 0) & (data.frequency > 0))
        bias[in_both] = shard.own(arrays.bias[earlier_ids])[in_both]


def _share_seen(
    shard: Shard, earlier: ModelArrays, earlier_ids: NDArray[np.int64]
) -> NDArray[np.float64]:
    """From 0 for a new word to 1 for one that has not grown. Types count by its partners there."""
    seen, total = np.zeros((2, len(shard.ids)))
    for data in shard.types:
        weight = data.partners + (data.frequency > 0)
        if arrays := earlier.types.get(data.name):
            share = arrays.frequency[earlier_ids] / data.frequency.clip(min=1)
            seen += weight * share.clip(max=1)
            total += weight
    # With no type in common nothing can be compared, and the earlier vector is all that is known.
    return np.where(total > 0, seen / total.clip(min=1), 1) * (earlier_ids >= 0)


def movement(earlier: ModelArrays, arrays: ModelArrays) -> WarmStartRecord:
    earlier_ids = _ids_in(earlier, arrays.words)
    is_known = earlier_ids >= 0
    before, after = earlier.vectors[earlier_ids[is_known]], arrays.vectors[is_known]
    cosines = torch.cosine_similarity(torch.from_numpy(before), torch.from_numpy(after))
    return {
        "new_words": int((~is_known).sum()),
        "known_words": len(cosines),
        "median_cosine": float(cosines.median()),
        "moved_words": int((cosines < MOVED_COSINE).sum()),
    }


def unknown_to(earlier: ModelArrays, arrays: ModelArrays) -> ModelArrays:
    """`arrays` without the held-out pairs that a warm start may have learned from `earlier`."""
    earlier_ids, types = _ids_in(earlier, arrays.words), dict(arrays.types)
    for name in types.keys() & earlier.types.keys():
        before, pairs = earlier.types[name], types[name].held_out
        hidden_before = {frozenset(pair) for pair in before.held_out[:, :2].tolist()}
        ids = earlier_ids[pairs[:, :2]]
        had_both = ((ids >= 0) & (before.frequency[ids] > 0)).all(1)
        was_hidden = np.array([frozenset(pair) in hidden_before for pair in ids.tolist()], bool)
        is_unknown = was_hidden | ~had_both | (pairs[:, 2] == 0)
        types[name] = types[name]._replace(held_out=pairs[is_unknown])
    return arrays._replace(types=types)


def _ids_in(earlier: ModelArrays, words: Sequence[str]) -> NDArray[np.int64]:
    """-1 for a word that it lacks."""
    earlier_id = {word: index for index, word in enumerate(earlier.words)}
    return np.array([earlier_id.get(word, -1) for word in words])
