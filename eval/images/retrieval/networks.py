"""Captions and images in one space, learned by ranking the pairs in a batch."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from vico_eval.images.multimodal.corpus import CaptionArrays
from vico_eval.images.multimodal.text_encoder import TextEncoder
from vico_eval.images.multimodal.training import Network, for_each_sentence, predicting
from vico_eval.images.retrieval.recall import mean_recall

WIDTH = 256
DROPOUT = 0.2
SHARPNESS = 2 * WIDTH**0.5  # A unit vector's coordinates come to about 2.
DIFFERENCES_AT_ONCE = 1 << 18  # They stay in the processor's cache.


class JointEmbedding(Network[CaptionArrays]):
    margin: ClassVar[float]
    hardest_from: ClassVar[float]  # Until this share of the training, all negatives count.

    def __init__(self, table: Tensor, image_width: int) -> None:
        super().__init__()
        self.text = TextEncoder(table, WIDTH)
        self.image = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(image_width, WIDTH))

    @staticmethod
    @abstractmethod
    def similarity(captions: Tensor, images: Tensor) -> Tensor: ...

    def loss(self, pairs: CaptionArrays, batch: Tensor, progress: float) -> Tensor:
        image_of = pairs.image_of[batch]
        matches = self._compare(
            self.text.summary(pairs.tokens[batch]), self.image(pairs.images[image_of])
        )
        return ranking_loss(matches, image_of, self.margin, progress >= self.hardest_from)

    def validation_score(self, pairs: CaptionArrays) -> float:
        return mean_recall(self.matches(pairs), pairs.image_of)

    def matches(self, pairs: CaptionArrays) -> Tensor:
        with predicting(self):
            captions = for_each_sentence(
                lambda at: self.text.summary(pairs.tokens[at]), pairs.tokens
            )
            return self._compare(captions, self.image(pairs.images))

    def _compare(self, captions: Tensor, images: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):  # bfloat16 would tie close scores.
            return self.similarity(normalize(captions.float()), normalize(images.float()))


class VsePlusPlus(JointEmbedding):
    """Faghri et al. 2018. From a random start, the hardest negatives alone teach slowly."""

    learning_rate, epochs, margin, hardest_from = 0.005, 6, 0.2, 0.6

    @staticmethod
    def similarity(captions: Tensor, images: Tensor) -> Tensor:
        return captions @ images.T


class OrderEmbeddings(JointEmbedding):
    """Vendrov et al. 2016. A caption is an abstraction of its image: no coordinate is larger."""

    learning_rate, epochs, margin, hardest_from = 0.004, 6, 0.05, torch.inf

    @staticmethod
    def similarity(captions: Tensor, images: Tensor) -> Tensor:
        # The paper's absolute value takes many more epochs than a softplus.
        sides = (normalize(softplus(SHARPNESS * side)) for side in (captions, images))
        return -Violation.apply(*sides)


class Violation(torch.autograd.Function):
    """|max(0, caption - image)|² for all pairs, never holding all their differences."""

    @staticmethod
    def forward(context: Any, captions: Tensor, images: Tensor) -> Tensor:
        context.save_for_backward(captions, images)
        return (
            torch.cat([torch.linalg.vector_norm(e, dim=2) for e in _excess(captions, images)]) ** 2
        )

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, Tensor]:
        captions, images = context.saved_tensors
        by_caption, by_image, done = [], torch.zeros_like(images), 0
        for excess in _excess(captions, images):
            excess *= 2 * upstream[done : done + len(excess), :, None]
            by_caption.append(excess.sum(dim=1))
            by_image -= excess.sum(dim=0)
            done += len(excess)
        return torch.cat(by_caption), by_image


def _excess(captions: Tensor, images: Tensor) -> Iterator[Tensor]:
    for some in captions.split(max(1, DIFFERENCES_AT_ONCE // images.numel())):
        yield (some[:, None] - images).relu_()


def ranking_loss(matches: Tensor, image_of: Tensor, margin: float, hardest: bool) -> Tensor:
    """Hinges both ways. The true pairs are the diagonal; two of one image are not negatives."""
    is_negative = image_of[:, None] != image_of
    true = matches.diagonal()
    hinges = (margin + torch.stack([matches, matches.T]) - true[:, None]).relu() * is_negative
    return (hinges.amax(dim=2) if hardest else hinges.sum(dim=2)).sum(dim=0).mean()
