"""The one training loop for networks that read sentences."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import ClassVar, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from eval.multimodal.sentences import PADDING

BATCH = 128
TEST_BATCH = 500
FEWEST_STEPS = 200  # by default, however few the sentences
WARM_UP = 0.05  # of the steps
LARGEST_GRADIENT = 2.0


class Pairs(NamedTuple):
    """Sentences, each about one of `images`."""

    images: Tensor  # the backbone's features
    tokens: Tensor
    image_of: Tensor

    def to(self, device: torch.device) -> "Pairs":
        return Pairs(*(tensor.to(device) for tensor in self))


class Network(nn.Module, ABC):
    learning_rate: ClassVar[float]
    epochs: ClassVar[int]

    @abstractmethod
    def loss(self, pairs: Pairs, batch: Tensor, progress: float) -> Tensor:
        """Of the sentences numbered `batch`. `progress` runs from 0 to 1 over the training."""

    @abstractmethod
    def merit(self, pairs: Pairs) -> float:
        """What the epoch is chosen by. Higher is better."""


Trained = TypeVar("Trained", bound=Network)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit(
    build: Callable[[], Trained], training: Pairs, validation: Pairs, epochs: int | None, seed: int
) -> Trained:
    """The network, on the pairs' device, as it was after its best epoch on `validation`."""
    with _seeded(seed):
        network = build().to(training.tokens.device)
        steps_per_epoch = math.ceil(len(training.tokens) / BATCH)
        epochs = epochs or max(network.epochs, FEWEST_STEPS // steps_per_epoch)
        learned = [parameter for parameter in network.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(learned, fused=True)
        best, best_state = -math.inf, network.state_dict()
        for epoch in range(epochs):
            network.train()
            batches = like_lengths(training.tokens, BATCH)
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
                merit = network.merit(validation)
            if merit >= best:
                best, best_state = merit, deepcopy(network.state_dict())
    network.load_state_dict(best_state)
    return network


def like_lengths(tokens: Tensor, size: int) -> tuple[Tensor, ...]:
    """Random batches of sentence numbers. Those in one are about as long, which saves padding."""
    lengths = (tokens != PADDING).sum(dim=1).cpu()
    order = (lengths + 2 * torch.rand(len(lengths))).argsort().to(tokens.device)
    return order.tensor_split(math.ceil(len(order) / size))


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
    return torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported())


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield
