"""The geometry of a batch of images' boxes."""

from typing import NamedTuple

import torch
from torch import Tensor

from vico_eval.images.multimodal.benchmark import Array

NO_BOX = -1  # the category that pads an image's row
NEIGHBOURS = 5
SMALLEST = 1e-3  # side of a box, as a share of its image's


class Boxes(NamedTuple):
    corners: Array  # (images, boxes, 4): left, top, right and bottom, from 0 to 1
    categories: Array  # (images, boxes)

    def of(self, images: Tensor) -> "Boxes":
        count = int((self.categories[images] != NO_BOX).sum(dim=1).max())
        return Boxes(self.corners[images, :count], self.categories[images, :count])

    @property
    def sizes(self) -> Tensor:
        return (self.corners[..., 2:] - self.corners[..., :2]).clamp(min=SMALLEST)

    def cover(self, side: int) -> Tensor:
        """(images, boxes, cells): the share of each box that lies in each cell of a grid."""
        edges = torch.linspace(0, 1, side + 1, device=self.corners.device)
        starts = self.corners[..., :2, None].clamp(0, 1 - SMALLEST)
        shares = ((edges - starts) / self.sizes[..., None]).clamp(0, 1).diff()
        across, down = shares.unbind(dim=2)
        return (down[..., None] * across[..., None, :]).flatten(2)

    def nearest(self, same_category: bool) -> tuple[Tensor, Tensor, Tensor]:
        """For each box and each of its NEIGHBOURS: whether there is one, its number, and its
        offsets and area in units of the box's own size."""
        corners, categories, sizes = self.corners, self.categories, self.sizes
        centres = corners[..., :2] + sizes / 2
        count, device = categories.shape[1], categories.device
        is_other = (categories[:, None] != NO_BOX) & ~torch.eye(count, device=device).bool()
        if same_category:
            is_other &= categories[:, None] == categories[..., None]
        distances = (centres[:, None] - centres[:, :, None]).norm(dim=3).where(is_other, torch.inf)
        padded = torch.nn.functional.pad(distances, (0, NEIGHBOURS), value=torch.inf)
        distances, numbers = padded.topk(NEIGHBOURS, largest=False)
        exists, numbers = distances.isfinite(), numbers.clamp(max=count - 1)

        images = torch.arange(len(corners), device=device)[:, None, None]
        shifts = (corners[images, numbers] - corners[:, :, None]) / sizes.tile(2)[:, :, None]
        areas = sizes.prod(dim=2, keepdim=True)
        # A tiny box's neighbours would be thousands of its sizes away.
        offsets = torch.cat([shifts, areas[images, numbers] / areas[:, :, None]], dim=3).asinh()
        return exists, numbers, offsets * exists[..., None]
