"""What the benchmarks that train a network on sentences and images have in common."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from vico.errors import VicoError
from vico_eval.images.multimodal.text_encoder import word_table
from vico_eval.images.multimodal.training import Data
from vico_eval.images.vision.backbone import Backbone
from vico_eval.images.vision.devices import pick_device
from vico_eval.settings import FROM_SCRATCH, NetworkSettings
from vico_eval.task import Benchmark, Embedding, Score

# A tensor in a network. In a benchmark it is NumPy's, as a tensor pickles differently in each run.
Array = Any


@dataclass(frozen=True)
class SentenceBenchmark(Benchmark, Generic[Data]):
    """No item is ever dropped: a word without a vector gets a random one."""

    vocabulary: list[str] = field(repr=False)
    splits: Sequence[Data] = field(repr=False)  # training, validation, then those to test on
    settings: NetworkSettings  # no others, so that their change leaves cached scores valid

    default_seeds = 3
    is_noisy = True

    @property
    def wants_gpu(self) -> bool:
        return self.settings.device != "cpu"

    def words(self) -> set[str]:
        return set(self.vocabulary)

    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        is_known = np.array([word in embedding.index for word in self.vocabulary])
        tokens = self.splits[0].tokens
        share = float(is_known[tokens[tokens > 0] - 1].mean())
        return [
            *self.train_and_test(
                word_table(embedding, self.vocabulary, seed), self.tensors(), seed
            ),
            Score("share of words with a vector", share, np.empty(0), len(self.items)),
        ]

    @abstractmethod
    def train_and_test(self, table: Tensor, splits: list[Data], seed: int) -> Iterable[Score]:
        """`table` has a vector for each word number."""

    def tensors(self) -> list[Data]:
        return list(map(self.on_device, self.splits))

    def on_device(self, arrays: Any) -> Any:
        """A named tuple of arrays as one of tensors."""
        device = pick_device(self.settings.device)
        return arrays._make(torch.tensor(array, device=device) for array in arrays)


def pretrained_backbone(settings: NetworkSettings) -> Backbone:
    if settings.backbone == FROM_SCRATCH:
        raise VicoError("Only zero-shot can do without a pretrained --backbone.")
    return Backbone(settings.backbone, settings.image_size, settings.device)
