"""After MAttNet (Yu et al. 2018): an expression's words are shared out among three modules."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from vico_eval.images.multimodal.benchmark import Array
from vico_eval.images.multimodal.grids import Grids
from vico_eval.images.multimodal.sentences import PADDING
from vico_eval.images.multimodal.text_encoder import TextEncoder, mean_over_words, trimmed
from vico_eval.images.multimodal.training import (
    BATCH,
    Network,
    batches_by_image,
    in_order,
    predicting,
)
from vico_eval.images.referring.boxes import NEIGHBOURS, NO_BOX, Boxes

WIDTH = 128
MODULES = 3  # subject, location, relation
GEOMETRY = 5  # four sides and an area
SHARPNESS = 20  # turns cosines into logits


class ExpressionArrays(NamedTuple):
    """A row for each expression."""

    tokens: Array
    image_of: Array
    box_of: Array


class ModularAttention(Network[ExpressionArrays]):
    learning_rate, epochs, fewest_steps = 0.004, 2, 500

    def __init__(self, table: Tensor, grids: Grids, boxes: Boxes) -> None:
        super().__init__()
        self.grids, self.boxes = grids, boxes
        self.text = TextEncoder(table, WIDTH)
        self.word_attention = nn.Linear(WIDTH, MODULES)
        self.module_weights = nn.Linear(WIDTH, MODULES)
        self.phrases = nn.ModuleList(_perceptron(table.shape[1]) for _ in range(MODULES))
        self.cell = nn.Sequential(nn.Linear(grids.width, WIDTH), nn.ReLU())
        self.where = nn.Linear(WIDTH, WIDTH)
        self.subject = _perceptron(WIDTH)
        self.location = _perceptron(GEOMETRY * (1 + NEIGHBOURS))
        self.neighbour, self.offset = nn.Linear(WIDTH, WIDTH), nn.Linear(GEOMETRY, WIDTH)

    def forward(self, arrays: ExpressionArrays, batch: Tensor) -> Tensor:
        """A logit for each box of each expression's image."""
        tokens = trimmed(arrays.tokens[batch])
        images, own = arrays.image_of[batch].unique(return_inverse=True)
        states = self.text(tokens)
        attention = self.word_attention(states).where(tokens[..., None] != PADDING, -torch.inf)
        words = (attention.softmax(dim=1).mT @ self.text.words(tokens)).unbind(dim=1)
        subject, location, relation = (
            normalize(phrase(its)) for phrase, its in zip(self.phrases, words, strict=True)
        )
        boxes, cells = self.boxes.of(images), self.cell(self.grids[images])
        cover = boxes.cover(self.grids.side)
        matches = [
            self._match_subject(subject, cells[own], cover.log()[own]),
            _cosines(self._locations(boxes)[own], location),
            self._match_relation(relation, cover @ cells, boxes, own),
        ]
        weights = self.module_weights(mean_over_words(states, tokens)).float().softmax(dim=1)
        logits = SHARPNESS * (torch.stack(matches, dim=2) * weights[:, None]).sum(dim=2)
        return logits.where(boxes.categories[own] != NO_BOX, -torch.inf)

    def _match_subject(self, phrase: Tensor, cells: Tensor, log_cover: Tensor) -> Tensor:
        """With what the phrase attends to within each box."""
        attention = (self.where(phrase)[:, None] @ cells.mT + log_cover).softmax(dim=2)
        return _cosines(self.subject(attention @ cells), phrase)

    def _locations(self, boxes: Boxes) -> Tensor:
        """Where each box is, in the image and among its own kind."""
        *_, offsets = boxes.nearest(same_category=True)
        own = [2 * boxes.corners - 1, boxes.sizes.prod(dim=2, keepdim=True)]
        return self.location(torch.cat([*own, offsets.flatten(2)], dim=2))

    def _match_relation(
        self, phrase: Tensor, contents: Tensor, boxes: Boxes, own: Tensor
    ) -> Tensor:
        """With whichever of each box's neighbours fits best."""
        exists, numbers, offsets = boxes.nearest(same_category=False)
        images = torch.arange(len(numbers), device=numbers.device)[:, None, None]
        neighbours = self.neighbour(contents)[images, numbers] + self.offset(offsets)
        matches = _cosines(neighbours.flatten(1, 2)[own], phrase).view(len(own), -1, NEIGHBOURS)
        return matches.where(exists[own], -1).amax(dim=2)

    def batches(self, arrays: ExpressionArrays) -> Sequence[Tensor]:
        return batches_by_image(arrays.image_of, BATCH)

    def loss(self, arrays: ExpressionArrays, batch: Tensor, progress: float) -> Tensor:
        return cross_entropy(self(arrays, batch), arrays.box_of[batch])

    def validation_score(self, arrays: ExpressionArrays) -> float:
        return float((self.choose(arrays) == arrays.box_of).float().mean())

    def choose(self, arrays: ExpressionArrays) -> Tensor:
        with predicting(self):
            return torch.cat([self(arrays, at).argmax(dim=1) for at in in_order(arrays.tokens)])


def _perceptron(width_in: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width_in, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))


def _cosines(candidates: Tensor, phrase: Tensor) -> Tensor:
    return (candidates @ phrase[..., None])[..., 0].float() / (candidates.norm(dim=2) + 1e-6)
