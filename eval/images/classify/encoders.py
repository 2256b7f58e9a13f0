"""Encoders turn inputs into the features that a head scores."""

import torch
from torch import Tensor, nn
from torch.nn import functional

CROP_PADDING = 4


class ImageEncoder(nn.Module):
    width: int

    def augment(self, inputs: Tensor, random: torch.Generator) -> Tensor:
        """One epoch's variants of all the training inputs."""
        return inputs


class FrozenFeatures(ImageEncoder):
    """A backbone's features, centred on the training images and scaled to length 1."""

    centre: Tensor

    def __init__(self, centre: Tensor) -> None:
        super().__init__()
        self.width = len(centre)
        self.register_buffer("centre", centre)

    def forward(self, features: Tensor) -> Tensor:
        return functional.normalize(features - self.centre)


class CifarResNet(ImageEncoder):
    """He et al.'s ResNet-32, ending in a linear layer. It takes bytes, channels last."""

    width = 64

    def __init__(self) -> None:
        super().__init__()
        widths = [16] * 6 + [32] * 5 + [64] * 5
        self.layers = nn.Sequential(
            _convolution(3, 16, stride=1),
            nn.ReLU(inplace=True),
            *map(_ResidualBlock, widths, widths[1:]),
        )
        self.last = nn.Linear(widths[-1], self.width)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        maps = self.layers(images.permute(0, 3, 1, 2) / 127.5 - 1)
        return self.last(maps.mean(dim=(2, 3)))

    def augment(self, inputs: Tensor, random: torch.Generator) -> Tensor:
        """Shift each image by up to four pixels each way, and mirror half of them."""
        count, size, device = len(inputs), inputs.shape[1], inputs.device
        padded = functional.pad(inputs, (0, 0) + (CROP_PADDING,) * 4)
        corners = torch.randint(
            2 * CROP_PADDING + 1, (2, count, 1), generator=random, device=device
        )
        rows, columns = corners + torch.arange(size, device=device)
        mirrored = torch.rand(count, 1, generator=random, device=device) < 0.5
        columns = torch.where(mirrored, columns.flip(1), columns)
        images = torch.arange(count, device=device)
        return padded[images[:, None, None], rows[:, :, None], columns[:, None, :]]


class _ResidualBlock(nn.Module):
    def __init__(self, width_in: int, width: int) -> None:
        super().__init__()
        self.added_channels = width - width_in
        self.residual = nn.Sequential(
            _convolution(width_in, width, stride=width // width_in),
            nn.ReLU(inplace=True),
            _convolution(width, width, stride=1),
        )

    def forward(self, maps: Tensor) -> Tensor:
        shortcut = maps
        if self.added_channels:
            shortcut = functional.pad(maps[:, :, ::2, ::2], (0, 0, 0, 0, 0, self.added_channels))
        return (self.residual(maps) + shortcut).relu_()


def _convolution(width_in: int, width: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(width_in, width, 3, stride, padding=1, bias=False)
    nn.init.kaiming_normal_(convolution.weight, mode="fan_out")
    norm = nn.BatchNorm2d(width)
    norm.num_batches_tracked = None  # Unused with a fixed momentum, and a kernel launch per step.
    return nn.Sequential(convolution, norm)
