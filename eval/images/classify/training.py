"""One trainer for any encoder and head.

On a GPU a step of so small a network is hundreds of tiny kernels. So each learner replays its step
as one CUDA graph, and several learners run at once, each on a stream of its own.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vico.vectors import Floats
from vico_eval.images.classify.encoders import CifarResNet, FrozenFeatures, ImageEncoder
from vico_eval.images.classify.examples import LabelledImages
from vico_eval.images.classify.heads import HEADS, Head, Prototypes
from vico_eval.images.vision.devices import pick_device, seeded
from vico_eval.settings import ClassifierSettings

FROZEN_BATCH = 256
FROZEN_STEPS = 200
TEST_BATCH = 1000
SCORES_AT_ONCE = 1 << 22
STEPS_BEFORE_CAPTURE = 3  # These create Adam's state and let cuDNN choose its kernels.


class Hyperparameters(NamedTuple):
    learning_rate: float
    batch: int
    epochs: int


PAPER_HYPERPARAMETERS = Hyperparameters(0.01, 128, 50)


class TrainingSet(NamedTuple):
    """All that a learner is given. The images are of seen classes only: label i is `words[i]`."""

    examples: LabelledImages
    words: Floats
    vocabulary: Floats  # other words, for SS-Voc


class Learner:
    def __init__(
        self, head: str, given: TrainingSet, settings: ClassifierSettings, seed: int
    ) -> None:
        examples = given.examples
        if settings.images_per_class:
            examples = examples.at_most(settings.images_per_class, seed)
        is_closed_form = HEADS[head].is_closed_form
        # With no epoch to choose, there is no need to hold images out.
        training, validation = (
            (examples, examples.of([])) if is_closed_form else examples.hold_out()
        )
        words = torch.as_tensor(given.words), torch.as_tensor(given.vocabulary)
        self.device = pick_device(settings.device)
        self.on_gpu = self.device.type == "cuda"
        with seeded(seed, self.device):
            self.encoder, chosen = _encoder_for(training, HEADS[head])
            self.head = HEADS[head](self.encoder.width, *words)
        self.epochs = 0 if is_closed_form else settings.epochs or chosen.epochs

        self.stream = torch.cuda.Stream() if self.on_gpu else None
        self.random = torch.Generator(self.device).manual_seed(seed)
        with self._working():
            self.network = nn.ModuleList([self.encoder, self.head]).to(self.device)
            self.training = list(map(self._on_device, training))
            self.validation = list(map(self._on_device, validation))
            self.batch = [tensor[: chosen.batch].clone() for tensor in self.training]
            if isinstance(self.head, Prototypes):
                self.head.fit(self._encode(self.training[0]), self.training[1])
            else:
                parameters, rate = self.network.parameters(), chosen.learning_rate
                self.optimizer = torch.optim.Adam(
                    parameters, rate, fused=True, capturable=self.on_gpu
                )
        self.steps = 0
        self.graph: torch.cuda.CUDAGraph | None = None
        self.best_right = -1
        self.best_state: list[Tensor] = []

    def epoch(self) -> list[tuple[Tensor, Tensor]]:
        """Freshly shuffled and augmented batches, all of one size."""
        inputs, labels = self.training
        size = len(self.batch[0])
        self.network.train()
        with self._working():
            order = torch.randperm(len(labels), generator=self.random, device=self.device)
            order = order[: len(order) // size * size]
            inputs = self.encoder.augment(inputs[order], self.random)
            return list(zip(inputs.split(size), labels[order].split(size), strict=True))

    def step(self, inputs: Tensor, labels: Tensor) -> None:
        with self._working():
            self.batch[0].copy_(inputs)
            self.batch[1].copy_(labels)
            if self.on_gpu and self.steps == STEPS_BEFORE_CAPTURE:
                self.graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self.graph, stream=self.stream):
                    self._update()
            if self.graph is None:
                self._update()
            else:
                self.graph.replay()
        self.steps += 1

    @torch.no_grad()
    def keep_if_best(self) -> None:
        """With too few images to hold any out, the last epoch is the best."""
        with self._working():
            inputs, labels = self.validation
            scores = self.head.seen_scores(self._encode(inputs))
            right = int((scores.argmax(dim=1) == labels).sum())
            if right >= self.best_right:
                self.best_right = right
                self.best_state = [tensor.clone() for tensor in self.network.state_dict().values()]

    def restore_best(self) -> None:
        with self._working():
            state = self.network.state_dict().values()
            for tensor, best in zip(state, self.best_state, strict=True):
                tensor.copy_(best)

    def state(self) -> dict[str, Tensor]:
        with self._working():
            return {name: tensor.cpu() for name, tensor in self.network.state_dict().items()}

    def encode(self, inputs: NDArray[np.generic]) -> Tensor:
        with self._working():
            return self._encode(self._on_device(inputs))

    @torch.no_grad()
    def scores(self, features: Tensor, words: Floats | None = None) -> Floats:
        """Of new words, or else of the seen classes."""
        with self._working():
            if words is None:
                return np.asarray(self.head.seen_scores(features).cpu().numpy())
            return np.asarray(self.head(features, self._on_device(words)).cpu().numpy())

    @torch.no_grad()
    def count_ahead(self, features: Tensor, words: Floats, to_beat: Floats) -> NDArray[np.int64]:
        """For each example, how many of many words score at least `to_beat`."""
        with self._working():
            bar = self._on_device(to_beat)[:, None]
            ahead = torch.zeros(len(features), dtype=torch.long, device=self.device)
            for some in self._on_device(words).split(max(1, SCORES_AT_ONCE // len(features))):
                ahead += self.head(features, some).ge_(bar).sum(dim=1).long()
            return np.asarray(ahead.cpu().numpy())

    def _update(self) -> None:
        inputs, labels = self.batch
        self.optimizer.zero_grad()
        self.head.loss(self._features(inputs), labels).backward()
        self.optimizer.step()

    @torch.no_grad()
    def _encode(self, inputs: Tensor) -> Tensor:
        self.network.eval()
        return torch.cat([self._features(batch) for batch in inputs.split(TEST_BATCH)])

    def _features(self, inputs: Tensor) -> Tensor:
        # The head stays in float32: bfloat16 would tie close cosines.
        with torch.autocast(self.device.type, torch.bfloat16, self.on_gpu, cache_enabled=False):
            return self.encoder(inputs).float()

    def _on_device(self, array: NDArray[np.generic]) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    @contextmanager
    def _working(self) -> Iterator[None]:
        tuned = torch.backends.cudnn.flags(enabled=True, benchmark=True)
        with torch.cuda.stream(self.stream), tuned:
            yield


def train(learners: Sequence[Learner]) -> None:
    """Leave each learner at the epoch that did best on its validation examples."""
    for epoch in range(max(learner.epochs for learner in learners)):
        active = [learner for learner in learners if epoch < learner.epochs]
        for batches in zip_longest(*(learner.epoch() for learner in active)):
            for learner, batch in zip(active, batches, strict=True):
                if batch is not None:
                    learner.step(*batch)
        for learner in active:
            learner.keep_if_best()
    for learner in learners:
        if learner.epochs:
            learner.restore_best()


def _encoder_for(
    training: LabelledImages, head: type[Head]
) -> tuple[ImageEncoder, Hyperparameters]:
    if training.inputs.ndim == 4:
        return CifarResNet(), PAPER_HYPERPARAMETERS
    epochs = math.ceil(FROZEN_STEPS / max(1, len(training.labels) // FROZEN_BATCH))
    centre = torch.as_tensor(training.inputs).float().mean(dim=0)
    return FrozenFeatures(centre), Hyperparameters(head.learning_rate, FROZEN_BATCH, epochs)
