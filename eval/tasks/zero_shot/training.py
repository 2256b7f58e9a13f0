"""One trainer for any encoder and head.

On a GPU a step of so small a network is hundreds of tiny kernels. So each learner replays its step
as one CUDA graph, and several learners run at once, each on a stream of its own.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from eval.tasks.zero_shot.images import Examples
from eval.tasks.zero_shot.networks import Encoder, Head
from vico.vectors import Floats

LEARNING_RATE = 0.01
BATCH = 128
TEST_BATCH = 1000
STEPS_BEFORE_CAPTURE = 3  # These create Adam's state and let cuDNN choose its kernels.


class Lesson(NamedTuple):
    """All that a learner is given: seen classes only. Label i means `words[i]`."""

    training: Examples
    validation: Examples
    words: Floats


class Learner:
    def __init__(self, encoder: Encoder, head: Head, lesson: Lesson, seed: int) -> None:
        self.on_gpu = torch.cuda.is_available()
        self.device = torch.device("cuda" if self.on_gpu else "cpu")
        self.stream = torch.cuda.Stream() if self.on_gpu else None
        self.random = torch.Generator(self.device).manual_seed(seed)
        self.encoder, self.head = encoder, head
        with self._working():
            self.network = nn.ModuleList([encoder, head]).to(self.device)
            self.words = self._on_device(lesson.words)
            self.training = list(map(self._on_device, lesson.training))
            self.validation = list(map(self._on_device, lesson.validation))
            self.batch = [tensor[:BATCH].clone() for tensor in self.training]
        self.optimizer = torch.optim.Adam(
            self.network.parameters(), LEARNING_RATE, fused=True, capturable=self.on_gpu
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

    def keep_if_best(self) -> None:
        with self._working():
            inputs, labels = self.validation
            right = int((self._predict(inputs, self.words) == labels).sum())
            if right >= self.best_right:
                self.best_right = right
                self.best_state = [tensor.clone() for tensor in self.network.state_dict().values()]

    def restore_best(self) -> None:
        with self._working():
            state = self.network.state_dict().values()
            for tensor, best in zip(state, self.best_state, strict=True):
                tensor.copy_(best)

    def test(self, examples: Examples, words: Floats) -> NDArray[np.bool_]:
        """For each example, whether its own word wins among `words`."""
        with self._working():
            predicted = self._predict(self._on_device(examples.inputs), self._on_device(words))
            return np.asarray(predicted.cpu().numpy() == examples.labels)

    def _update(self) -> None:
        inputs, labels = self.batch
        self.optimizer.zero_grad()
        self.head.loss(self._features(inputs), self.words, labels).backward()
        self.optimizer.step()

    @torch.no_grad()
    def _predict(self, inputs: Tensor, words: Tensor) -> Tensor:
        self.network.eval()
        features = torch.cat([self._features(batch) for batch in inputs.split(TEST_BATCH)])
        return self.head(features, words).argmax(dim=1)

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


def train(learners: Sequence[Learner], epochs: int) -> None:
    """Leave each learner at the epoch that did best on its validation examples."""
    for _ in range(epochs):
        for batches in zip_longest(*(learner.epoch() for learner in learners)):
            for learner, batch in zip(learners, batches, strict=True):
                if batch is not None:
                    learner.step(*batch)
        for learner in learners:
            learner.keep_if_best()
    for learner in learners:
        learner.restore_best()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make new networks from `seed`, and leave the caller's random numbers as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
