"""A frozen, pretrained image network from the Hugging Face hub or from a folder."""

import inspect
import json
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from vico._runtime.devices import cpu_has_bfloat16
from vico.data import hub
from vico.errors import VicoError
from vico_eval.images.vision import sharing
from vico_eval.images.vision.devices import pick_device
from vico_eval.images.vision.pictures import Picture, Pixels, Unreadable, read_pixels

# (images, width) of the central squares, or (images, rows, columns, width) of the whole images
FeatureKind = Literal["pooled", "grid"]

BATCH = 32
SETTINGS_FILES = ("config.json", "preprocessor_config.json")


class Backbone:
    """The network itself is loaded only when there is an image to put through it."""

    def __init__(self, name: str, image_size: int, device: str = "auto") -> None:
        self.image_size, self.asked_device = image_size, device
        self.device = pick_device("cpu" if sharing.cluster.get() else device)  # A head has no GPU.
        self.folder = hub.model_folder(name, SETTINGS_FILES, partial(_check_settings, name))
        self.name = hub.lasting_name(name)

    @cached_property
    def fingerprint(self) -> str:
        """Of the weights and settings, since a name can come to mean other weights."""
        return hub.digest_of(self.files)

    @property
    def files(self) -> list[Path]:
        settings = [self.folder / name for name in SETTINGS_FILES]
        return settings + sorted(self.folder.glob(hub.WEIGHTS))

    def size_for(self, kind: FeatureKind) -> int:
        """A grid takes whole cells: the network would leave out the right and bottom edges."""
        cell = self._cell_size if kind == "grid" else 1
        return max(1, self.image_size // cell) * cell

    @cached_property
    def _cell_size(self) -> int:
        try:
            settings = json.loads((self.folder / "config.json").read_bytes())
            settings = settings.get("vision_config", settings)
            # Each further stage of a network such as ConvNeXt joins its patches two by two.
            return int(settings["patch_size"]) << len(settings.get("depths", [])[1:])
        except (ValueError, KeyError, TypeError):  # One without patches pads its input.
            return 1

    def features(
        self,
        pictures: Sequence[Picture],
        kind: FeatureKind = "pooled",
        unreadable: Unreadable | None = None,
    ) -> NDArray[np.float16]:
        """An image that joins `unreadable` has no row."""
        batches = (
            read_pixels(pictures[at : at + BATCH], self.size_for(kind), kind == "grid", unreadable)
            for at in range(0, len(pictures), BATCH)
        )
        found = [self._batch(squares, kind) for squares in batches if len(squares)]
        return np.concatenate(found) if found else np.empty(0, np.float16)

    def _batch(self, squares: Pixels, kind: FeatureKind) -> NDArray[np.float16]:
        pixels = torch.as_tensor(squares, device=self.device)
        network, (mean, deviation) = self._network, self._colour_statistics
        inputs = ((pixels / 255 - mean) / deviation).permute(0, 3, 1, 2).to(network.dtype)
        resizing = {"interpolate_pos_encoding"} & set(inspect.signature(network.forward).parameters)
        try:
            with torch.inference_mode():
                states = network(inputs, **dict.fromkeys(resizing, True)).last_hidden_state.float()
        except (ValueError, RuntimeError) as error:
            raise VicoError(f"{self.name} failed at {self.image_size} pixels: {error}") from error
        pooled, grid = self._pooled_and_grid(states)
        return (pooled if kind == "pooled" else grid).half().cpu().numpy()

    def _pooled_and_grid(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if states.ndim == 4:  # a convolutional network's maps
            return states.mean(dim=(2, 3)), states.permute(0, 2, 3, 1)
        # A transformer's tokens: any class token and registers, then a square of patches.
        side = int(states.shape[1] ** 0.5)
        patches = states[:, -side * side :]
        pooled = states[:, 0] if states.shape[1] > side * side else patches.mean(dim=1)
        return pooled, patches.unflatten(1, (side, side))

    @cached_property
    def _network(self) -> Any:
        import transformers

        is_fast = self.device.type == "cuda" or cpu_has_bfloat16()
        with hub.loading(self.name):
            network = transformers.AutoModel.from_pretrained(
                self.folder,
                dtype=torch.bfloat16 if is_fast else torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
            )
        return getattr(network, "vision_model", network).to(self.device).eval()

    @cached_property
    def _colour_statistics(self) -> torch.Tensor:
        try:
            settings = json.loads((self.folder / "preprocessor_config.json").read_bytes())
            return torch.tensor([settings["image_mean"], settings["image_std"]], device=self.device)
        except (ValueError, KeyError) as error:
            raise VicoError(f"{self.name} states no image_mean and image_std.") from error


def _check_settings(name: str, folder: Path) -> None:
    for file in SETTINGS_FILES:
        if not (folder / file).exists():
            raise VicoError(f"{name} is not an image backbone: it has no {file}.")
