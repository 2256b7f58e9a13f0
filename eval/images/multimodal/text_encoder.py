"""A GRU over frozen word vectors."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from vico.errors import VicoError
from vico.queries.nearest import unit_length
from vico_eval.images.multimodal.sentences import PADDING
from vico_eval.task import Embedding


def word_table(embedding: Embedding, vocabulary: Sequence[str], seed: int) -> Tensor:
    """A row per word number, with zeros for PADDING. A word without a vector gets a random one.

    Rows are centred and of one length, so that one learning rate suits any vectors.
    """
    is_known = np.array([word in embedding.index for word in vocabulary])
    if not is_known.any():
        raise VicoError("the vectors have none of the task's words.")
    known = embedding.rows(word for word in vocabulary if word in embedding.index)
    dim = known.shape[1]
    # With the plain seed, these would repeat the rows of the random control.
    rows = np.random.default_rng([seed, 1]).standard_normal((len(vocabulary), dim), np.float32)
    rows[is_known] = known - known.mean(axis=0)
    return nn.functional.pad(torch.as_tensor(unit_length(rows)) * dim**0.5, (0, 0, 1, 0))


class TextEncoder(nn.Module):
    def __init__(self, table: Tensor, width: int) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(table)
        self.gru = nn.GRU(table.shape[1], width, batch_first=True)

    def forward(self, tokens: Tensor, start: Tensor | None = None) -> Tensor:
        """The state after each word. Padding comes last, so it changes no word's state."""
        return self.gru(self.words(tokens), None if start is None else start[None].float())[0]

    def summary(self, tokens: Tensor) -> Tensor:
        tokens = trimmed(tokens)
        return mean_over_words(self(tokens), tokens)


def mean_over_words(states: Tensor, tokens: Tensor) -> Tensor:
    is_word = (tokens != PADDING)[..., None]
    return (states * is_word).sum(dim=1) / is_word.sum(dim=1)


def trimmed(tokens: Tensor) -> Tensor:
    return tokens[:, : int((tokens != PADDING).sum(dim=1).max())]
