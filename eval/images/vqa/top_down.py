"""Top-down attention (Anderson et al. 2018): the question picks where to look, and what for."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vico_eval.images.multimodal.benchmark import Array
from vico_eval.images.multimodal.grids import Grids
from vico_eval.images.multimodal.text_encoder import TextEncoder
from vico_eval.images.multimodal.training import Network, for_each_sentence, predicting

WIDTH = 256
DROPOUT = 0.2


class QuestionArrays(NamedTuple):
    """A row for each question."""

    tokens: Array
    image_of: Array
    answers: Array  # the numbers of those that people gave
    accuracies: Array  # the accuracy that each would earn; 0 where `answers` is only padded


class TopDown(Network[QuestionArrays]):
    learning_rate, epochs, fewest_steps = 0.002, 10, 500

    def __init__(self, table: Tensor, grids: Grids, answers: int) -> None:
        super().__init__()
        self.grids = grids
        self.text = TextEncoder(table, WIDTH)
        self.cell = nn.Linear(grids.width, WIDTH)
        self.place = nn.Parameter(torch.zeros(grids.side**2, WIDTH))
        self.where = nn.Linear(WIDTH, WIDTH)
        self.asked, self.seen = _layer(WIDTH, WIDTH), _layer(WIDTH, WIDTH)
        self.answer = nn.Sequential(
            _layer(WIDTH, 2 * WIDTH), nn.Dropout(DROPOUT), nn.Linear(2 * WIDTH, answers)
        )

    def forward(self, arrays: QuestionArrays, batch: Tensor) -> Tensor:
        question = self.text.summary(arrays.tokens[batch])
        cells = self.cell(self.grids[arrays.image_of[batch]])
        cells = (cells + self.place.to(cells.dtype)).relu()
        attention = (self.where(question)[:, None] @ cells.mT / WIDTH**0.5).softmax(dim=2)
        return self.answer(self.asked(question) * self.seen((attention @ cells)[:, 0]))

    def loss(self, arrays: QuestionArrays, batch: Tensor, progress: float) -> Tensor:
        log_probabilities = (
            self(arrays, batch).float().log_softmax(dim=1).gather(1, arrays.answers[batch])
        )
        return -(log_probabilities * arrays.accuracies[batch]).sum(dim=1).mean()

    def validation_score(self, arrays: QuestionArrays) -> float:
        is_given = arrays.answers == self.choose(arrays)[:, None]
        return float((is_given * arrays.accuracies).sum(dim=1).mean())

    def choose(self, arrays: QuestionArrays) -> Tensor:
        with predicting(self):
            return for_each_sentence(lambda batch: self(arrays, batch).argmax(dim=1), arrays.tokens)


def _layer(width_in: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width_in, width), nn.LayerNorm(width), nn.ReLU())
