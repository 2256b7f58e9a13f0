"""Top-down attention (Anderson et al. 2018): the question picks where to look, and what for."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from vico_eval.images.multimodal.benchmark import Array
from vico_eval.images.multimodal.grids import Grids
from vico_eval.images.multimodal.sentences import PADDING
from vico_eval.images.multimodal.text_encoder import TextEncoder, mean_over_words, trimmed
from vico_eval.images.multimodal.training import Network, for_each_sentence, predicting

TEXT_WIDTH, WIDTH = 128, 256
GLIMPSES = 2
DROPOUT = 0.3
# A small set's images would be learned by heart. So shares of their features, and of the
# questions' images, are blanked in training.
IMAGE_DROPOUT, BLANKED = 0.5, 0.3
MEANING_WEIGHT = 0.1
ECHO_START = -2.0


class QuestionArrays(NamedTuple):
    """A row for each question."""

    tokens: Array
    image_of: Array
    answers: Array  # the numbers of those that people gave
    accuracies: Array  # the accuracy that each would earn; 0 where `answers` is only padded


class TopDown(Network[QuestionArrays]):
    learning_rate, epochs, fewest_steps = 0.005, 8, 400

    def __init__(self, table: Tensor, grids: Grids, answers: Tensor, is_small_set: bool) -> None:
        """`answers` has a row of word numbers for each."""
        super().__init__()
        self.grids, self.is_small_set = grids, is_small_set
        self.temperature = (grids.width / 1.5) ** 0.5  # Products grow with the root of the width.
        self.answer_vectors = mean_over_words(table.to(answers.device)[answers], answers)
        self.answer_words = answers[:, 0].where((answers[:, 1:] == PADDING).all(dim=1), -1)
        self.text = TextEncoder(table, TEXT_WIDTH)
        # The question is mapped to the cells' space, which costs far less than the reverse.
        self.what = nn.Linear(TEXT_WIDTH, GLIMPSES * grids.width)
        self.where = nn.Linear(TEXT_WIDTH, GLIMPSES * grids.side**2)
        self.asked = _layer(TEXT_WIDTH)
        self.seen = _layer(GLIMPSES * grids.width)
        self.dropout = nn.Dropout(DROPOUT)
        self.answer = nn.Linear(WIDTH, len(answers))
        self.meaning = nn.Linear(WIDTH, table.shape[1], bias=False)
        self.echo = nn.Linear(TEXT_WIDTH, 1)

    def forward(self, arrays: QuestionArrays, batch: Tensor) -> Tensor:
        tokens = trimmed(arrays.tokens[batch])
        question = self.text(tokens).where(tokens[..., None] != PADDING, -1).amax(dim=1)
        what, where = (
            its(question).unflatten(1, (GLIMPSES, -1)) for its in (self.what, self.where)
        )
        cells = self.grids[arrays.image_of[batch]].to(what.dtype)
        attention = (what @ cells.mT / self.temperature + where).softmax(dim=2)
        blanks = self.training and self.is_small_set
        seen = self.seen(dropout((attention @ cells).flatten(1), IMAGE_DROPOUT, blanks))
        if blanks:
            seen = seen * (torch.rand(len(seen), 1, device=seen.device) > BLANKED)
        both = self.dropout(self.asked(question) * (1 + seen))
        # A rare answer learns from those with like vectors.
        logits = self.answer(both) + MEANING_WEIGHT * self.meaning(both) @ self.answer_vectors.T
        # What is on the table is seldom a table.
        is_echo = (tokens[..., None] == self.answer_words).any(dim=1)
        return logits + is_echo * (self.echo(question) + ECHO_START)

    def loss(self, arrays: QuestionArrays, batch: Tensor, progress: float) -> Tensor:
        log_probabilities = (
            self(arrays, batch).float().log_softmax(dim=1).gather(1, arrays.answers[batch])
        )
        return -(log_probabilities * arrays.accuracies[batch]).sum(dim=1).mean()

    def validation_score(self, arrays: QuestionArrays) -> float:
        is_given = arrays.answers == choose([self], arrays)[:, None]
        return float((is_given * arrays.accuracies).sum(dim=1).mean())


def choose(networks: Sequence[TopDown], arrays: QuestionArrays) -> Tensor:
    """The answer with the greatest sum of logits."""

    def best(batch: Tensor) -> Tensor:
        return torch.stack([one(arrays, batch).float() for one in networks]).sum(0).argmax(dim=1)

    with predicting(nn.ModuleList(networks)):
        return for_each_sentence(best, arrays.tokens)


def _layer(width_in: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width_in, WIDTH), nn.LayerNorm(WIDTH), nn.ReLU())
