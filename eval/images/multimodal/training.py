"""The one training loop for networks that read sentences."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import torch
from torch import Tensor, nn

from vico._runtime.devices import cpu_has_bfloat16
from vico_eval.images.multimodal.sentences import PADDING
from vico_eval.images.vision.devices import seeded

BATCH = 128
TEST_BATCH = 500
WARM_UP = 0.05  # of the steps
LARGEST_GRADIENT = 2.0


class SentenceArrays(Protocol):
    """A named tuple of tensors. One of them has a row of word numbers for each sentence."""

    @property
    def tokens(self) -> Any: ...


Data = TypeVar("Data", bound=SentenceArrays)


class Network(nn.Module, ABC, Generic[Data]):
    learning_rate: ClassVar[float]
    epochs: ClassVar[int]
    fewest_steps: ClassVar[int] = 200  # A small data set gets more epochs, to reach this.

    def batches(self, examples: Data) -> Sequence[Tensor]:
        return batches_by_length(examples.tokens, BATCH)

    @abstractmethod
    def loss(self, examples: Data, batch: Tensor, progress: float) -> Tensor:
        """Of the sentences numbered `batch`. `progress` runs from 0 to 1 over the training."""

    @abstractmethod
    def validation_score(self, examples: Data) -> float:
        """What the epoch is chosen by. Higher is better."""


Trained = TypeVar("Trained", bound=Network[Any])


def fit(
    build: Callable[[], Trained], training: Data, validation: Data, epochs: int | None, seed: int
) -> Trained:
    """The network, on the examples' device, as it was after its best epoch on `validation`."""
    device = training.tokens.device
    with seeded(seed, device):
        network = build().to(device)
        steps_per_epoch = math.ceil(len(training.tokens) / BATCH)
        epochs = epochs or max(network.epochs, network.fewest_steps // steps_per_epoch)
        learned = [parameter for parameter in network.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(learned, fused=True)
        best, best_state = -math.inf, network.state_dict()
        for epoch in range(epochs):
            network.train()
            batches = network.batches(training)
            for step, at in enumerate(torch.randperm(len(batches)).tolist()):
                progress = (epoch + (step + 0.5) / len(batches)) / epochs
                share = min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
                optimizer.param_groups[0]["lr"] = network.learning_rate * share
                optimizer.zero_grad()
                with _low_precision():
                    loss = network.loss(training, batches[at], progress)
                loss.backward()
                nn.utils.clip_grad_norm_(learned, LARGEST_GRADIENT, error_if_nonfinite=True)
                optimizer.step()
            with predicting(network):
                validation_score = network.validation_score(validation)
            if validation_score >= best:
                best, best_state = validation_score, deepcopy(network.state_dict())
    network.load_state_dict(best_state)
    return network


def batches_by_length(tokens: Tensor, size: int) -> tuple[Tensor, ...]:
    """Random batches of sentence numbers. Those in one are about as long, which saves padding."""
    lengths = (tokens != PADDING).sum(dim=1).cpu()
    order = (lengths + 2 * torch.rand(len(lengths))).argsort().to(tokens.device)
    return order.tensor_split(math.ceil(len(order) / size))


def batches_by_image(image_of: Tensor, size: int) -> tuple[Tensor, ...]:
    """Random batches that keep an image's sentences together, so that they share its grid."""
    turns = torch.randperm(int(image_of.max()) + 1).to(image_of.device)
    return turns[image_of].argsort(stable=True).tensor_split(math.ceil(len(image_of) / size))


def in_order(tokens: Tensor) -> tuple[Tensor, ...]:
    """Batches of sentence numbers as they were read, where an image's mostly come together."""
    return torch.arange(len(tokens), device=tokens.device).split(BATCH)


def for_each_sentence(compute: Callable[[Tensor], Tensor], tokens: Tensor) -> Tensor:
    """`compute` on batches of sentence numbers, with its rows back in the order of `tokens`."""
    order = (tokens != PADDING).sum(dim=1).argsort(stable=True)
    return torch.cat([compute(batch) for batch in order.split(TEST_BATCH)])[order.argsort()]


@contextmanager
def predicting(network: nn.Module) -> Iterator[None]:
    network.eval()
    with torch.no_grad(), _low_precision():
        yield


def _low_precision() -> torch.autocast:
    """Only on processors that have bfloat16, where it is three times as fast."""
    return torch.autocast("cpu", torch.bfloat16, cpu_has_bfloat16())
