"""What the benchmarks that train a network on sentences and images have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

import numpy as np
import torch

from vico.errors import VicoError
from vico_eval.images.multimodal.training import Data
from vico_eval.images.vision.backbone import Backbone
from vico_eval.images.vision.devices import pick_device
from vico_eval.settings import FROM_SCRATCH, ImageSettings
from vico_eval.task import Benchmark, Embedding, Score

# NumPy's in a benchmark, whose pickle must be the same in every run, and a tensor in a network.
Array = Any


class Run(NamedTuple):
    """The settings that training depends on. Others may change without a cell being run again."""

    epochs: int | None
    device: str

    @classmethod
    def of(cls, settings: ImageSettings) -> "Run":
        return cls(settings.epochs, settings.device)


@dataclass(frozen=True)
class SentenceBenchmark(Benchmark, Generic[Data]):
    """No item is ever dropped: a word without a vector gets a random one."""

    vocabulary: list[str] = field(repr=False)
    splits: Sequence[Data] = field(repr=False)  # training, validation, then those to test on
    run: Run

    default_seeds = 3
    is_noisy = True

    @property
    def wants_gpu(self) -> bool:
        return self.run.device != "cpu"

    def words(self) -> set[str]:
        return set(self.vocabulary)

    def shortfall(self) -> None:
        return None

    def on_device(self, arrays: Any) -> Any:
        """A named tuple of arrays as one of tensors."""
        device = pick_device(self.run.device)
        return arrays._make(torch.tensor(array, device=device) for array in arrays)

    def coverage(self, embedding: Embedding) -> Score:
        is_known = np.array([word in embedding.index for word in self.vocabulary])
        tokens = self.splits[0].tokens
        share = float(is_known[tokens[tokens > 0] - 1].mean())
        return Score("share of words with a vector", share, np.empty(0), len(self.items))


def pretrained_backbone(settings: ImageSettings) -> Backbone:
    if settings.backbone == FROM_SCRATCH:
        raise VicoError("Only zero-shot can do without a pretrained --backbone.")
    return Backbone(settings.backbone, settings.image_size, settings.device)
