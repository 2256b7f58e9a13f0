"""A frozen, pretrained image network from the Hugging Face hub or from a folder."""

import hashlib
import inspect
import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from vico._runtime.host import quiet_transformers
from vico.errors import VicoError
from vico_eval.images.vision.devices import pick_device
from vico_eval.images.vision.pictures import Picture, read_pixels

log = logging.getLogger("vico")

# (images, width) of the central squares, or (images, rows, columns, width) of the whole images
FeatureKind = Literal["pooled", "grid"]

BATCH = 32
SETTINGS_FILES = ("config.json", "preprocessor_config.json")
WEIGHTS = "*.safetensors"  # The other formats are pickles, which can run code.


class Backbone:
    """The network itself is loaded only when there is an image to put through it."""

    def __init__(self, name: str, image_size: int, device: str = "auto") -> None:
        self.image_size, self.device = image_size, pick_device(device)
        local = Path(os.path.abspath(os.path.expanduser(name)))
        self.name = str(local) if local.is_dir() else name
        self.folder = local if local.is_dir() else _from_hub(name)
        if missing := _missing_file(self.folder):
            raise VicoError(f"{name} is not an image backbone: it has no {missing}.")

    @cached_property
    def fingerprint(self) -> str:
        """Of the weights and settings, since a name can come to mean other weights."""
        digest = hashlib.sha256()
        settings = [self.folder / name for name in SETTINGS_FILES]
        for path in settings + sorted(self.folder.glob(WEIGHTS)):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]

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
        self, pictures: Sequence[Picture], kind: FeatureKind = "pooled"
    ) -> NDArray[np.float16]:
        starts = range(0, len(pictures), BATCH)
        return np.concatenate([self._batch(pictures[at : at + BATCH], kind) for at in starts])

    def _batch(self, pictures: Sequence[Picture], kind: FeatureKind) -> NDArray[np.float16]:
        squares = read_pixels(pictures, self.size_for(kind), whole=kind == "grid")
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

        # A private call, so a torch without it gets the slower float32.
        has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
        is_fast = self.device.type == "cuda" or has_bfloat16()
        try:
            with quiet_transformers():
                network = transformers.AutoModel.from_pretrained(
                    self.folder,
                    dtype=torch.bfloat16 if is_fast else torch.float32,
                    use_safetensors=True,
                    trust_remote_code=False,
                )
        except Exception as error:  # Each architecture and file format raises its own.
            raise VicoError(f"{self.name} cannot be loaded: {_first_line(error)}") from error
        return getattr(network, "vision_model", network).to(self.device).eval()

    @cached_property
    def _colour_statistics(self) -> torch.Tensor:
        try:
            settings = json.loads((self.folder / "preprocessor_config.json").read_bytes())
            return torch.tensor([settings["image_mean"], settings["image_std"]], device=self.device)
        except (ValueError, KeyError) as error:
            raise VicoError(f"{self.name} states no image_mean and image_std.") from error


def _from_hub(name: str) -> Path:
    """A copy that is already here is used without asking the hub."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    def fetch(patterns: list[str], offline: bool = False) -> Path:
        return Path(snapshot_download(name, allow_patterns=patterns, local_files_only=offline))

    with suppress(OSError, ValueError):
        if not _missing_file(folder := fetch([*SETTINGS_FILES, WEIGHTS], offline=True)):
            return folder
    try:
        with disable_progress_bars():
            folder = fetch([*SETTINGS_FILES])
            if _missing_file(folder) in SETTINGS_FILES:
                return folder  # Not an image model: spare its weights.
            log.info("Downloading %s", name)
            return fetch([WEIGHTS, f"{WEIGHTS}.index.json"])
    except Exception as error:  # The hub's client passes on its HTTP library's.
        raise VicoError(
            f"The backbone {name} is not a folder, and the Hugging Face hub did not give it: "
            f"{_first_line(error)}"
        ) from error


def _missing_file(folder: Path) -> str | None:
    return next((name for name in (*SETTINGS_FILES, WEIGHTS) if not any(folder.glob(name))), None)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
