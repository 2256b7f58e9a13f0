"""A backbone's grid of features for each image, brought to the device a batch at a time."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vico_eval.images.multimodal.benchmark import pretrained_backbone
from vico_eval.images.vision.feature_cache import CachedFeatures, Features, cache_features
from vico_eval.images.vision.pictures import Picture, Unreadable
from vico_eval.settings import NetworkSettings
from vico_eval.task import Skipped

SAMPLE = 256  # images, by which the features are standardised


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
    def __init__(self, cached: CachedFeatures, training_images: Tensor) -> None:
        self._features = Features(cached)
        images = training_images.unique()
        sample = self._read(images[:: max(1, len(images) // SAMPLE)])
        _, self.side, _, self.width = sample.shape
        self._spread, self._centre = torch.std_mean(sample, dim=(0, 1, 2))

    def __getitem__(self, images: Tensor) -> Tensor:
        """(images, cells, width), with the cells row by row."""
        return self._read(images).flatten(1, 2).sub_(self._centre).div_(self._spread + 1e-6)

    def _read(self, images: Tensor) -> Tensor:
        return torch.as_tensor(self._features[images.tolist()], device=images.device).float()
