"""A backbone's grid of features for each image, brought to the device a batch at a time."""

import torch
from torch import Tensor

from vico_eval.images.vision.feature_cache import CachedFeatures, Features

SAMPLE = 256  # images, by which the features are standardised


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
