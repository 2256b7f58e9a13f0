"""A backbone's grid of features for each image, brought to the device a batch at a time."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vico._runtime.devices import cpu_has_bfloat16
from vico_eval.images.multimodal.benchmark import pretrained_backbone
from vico_eval.images.vision.feature_cache import CachedFeatures, Features, cache_features
from vico_eval.images.vision.pictures import Picture, Unreadable
from vico_eval.settings import NetworkSettings
from vico_eval.task import Skipped

SAMPLE = 256  # images, by which the features are standardised
MOST_HELD = 200_000_000  # numbers. A smaller set is standardised once, and kept on the device.


class CachedGrids(NamedTuple):
    features: CachedFeatures
    row_of: dict[Any, int]  # by id, for the images that could be read
    skipped: list[Skipped]


def cache_grids(pictures: Mapping[Any, Picture], settings: NetworkSettings) -> CachedGrids:
    unreadable = Unreadable(len(pictures))
    features = cache_features(
        pretrained_backbone(settings), [*pictures.values()], "grid", unreadable
    )
    kept = (id for id, picture in pictures.items() if picture not in unreadable)
    return CachedGrids(features, {id: row for row, id in enumerate(kept)}, unreadable.skipped())


class Grids:
    def __init__(self, cached: CachedFeatures | None, training_images: Tensor) -> None:
        """With None, every image is one blank cell: a network on those is blind."""
        self._features = Features(cached) if cached else None
        images = training_images.unique()
        sample = self._read(images[:: max(1, len(images) // SAMPLE)])
        _, self.side, _, self.width = sample.shape
        self._spread, self._centre = torch.std_mean(sample, dim=(0, 1, 2), correction=0)
        self._held: Tensor | None = None
        count, device = len(cached.keys) if cached else 0, images.device
        if 0 < count * sample[0].numel() <= MOST_HELD:
            is_low = device.type == "cpu" and cpu_has_bfloat16()  # as the networks then compute
            dtype = torch.bfloat16 if is_low else torch.float32
            held = torch.empty(count, self.side**2, self.width, dtype=dtype, device=device)
            for some in torch.arange(count, device=device).split(32):
                held[some] = self[some].to(dtype)
            self._held = held

    def __getitem__(self, images: Tensor) -> Tensor:
        """(images, cells, width), with the cells row by row."""
        if self._held is not None:
            return self._held[images]
        return self._read(images).flatten(1, 2).sub_(self._centre).div_(self._spread + 1e-6)

    def _read(self, images: Tensor) -> Tensor:
        if self._features is None:
            return torch.zeros(len(images), 1, 1, 1, device=images.device)
        return torch.as_tensor(self._features[images.tolist()], device=images.device).float()
