"""Show and Tell (Vinyals et al. 2015): the image starts a recurrent network that writes words."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from vico_eval.images.captioning.beam_search import END, beam_search
from vico_eval.images.multimodal.corpus import CaptionArrays
from vico_eval.images.multimodal.sentences import PADDING, Tokens
from vico_eval.images.multimodal.text_encoder import TextEncoder, trimmed
from vico_eval.images.multimodal.training import TEST_BATCH, Network, for_each_sentence, predicting

WIDTH = 256
DROPOUT = 0.3
FEWEST_USES = 5  # It learns to write only words that the training captions use this often.
RARE = 1  # the output that stands for all the others, and is never written


class ShowAndTell(Network[CaptionArrays]):
    """PADDING is both the input before the first word and, as END, the output after the last."""

    learning_rate, epochs = 0.006, 5
    word_of: Tensor
    output_of: Tensor

    def __init__(self, table: Tensor, training: CaptionArrays) -> None:
        super().__init__()
        uses = training.tokens.flatten().bincount(minlength=len(table)).cpu()
        common = (uses[1:] >= min(FEWEST_USES, int(uses[1:].max()))).nonzero()[:, 0] + 1
        self.register_buffer("word_of", pad(common, (2, 0), value=PADDING))
        self.register_buffer("output_of", torch.full((len(table),), RARE))
        self.output_of[PADDING], self.output_of[common] = END, torch.arange(len(common)) + 2

        image = nn.Linear(training.images.shape[1], WIDTH)
        self.start = nn.Sequential(nn.Dropout(DROPOUT), image)
        self.text = TextEncoder(table, WIDTH)
        self.output = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(WIDTH, len(self.word_of)))

    def loss(self, pairs: CaptionArrays, batch: Tensor, progress: float) -> Tensor:
        tokens = trimmed(pairs.tokens[batch])
        inputs, targets = pad(tokens, (1, 0)), self.output_of[pad(tokens, (0, 1))]
        states = self.text(inputs, self.start(pairs.images[pairs.image_of[batch]]))
        counted = pad(tokens != PADDING, (1, 0), value=True)
        # Per caption, not per word: batches of short captions would count for too much.
        logits = self.output(states[counted])
        return cross_entropy(logits, targets[counted], reduction="sum") / len(batch)

    def validation_score(self, pairs: CaptionArrays) -> float:
        losses = for_each_sentence(lambda at: self.loss(pairs, at, 1).expand(len(at)), pairs.tokens)
        return -float(losses.mean())

    def describe(self, images: Tensor) -> Tokens:
        with predicting(self):
            starts = self.start(images).float().split(TEST_BATCH)
            outputs = torch.cat([beam_search(self._step, start) for start in starts])
        return self.word_of[outputs].int().cpu().numpy()

    def _step(self, previous: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        states = self.text(self.word_of[previous][:, None], states)[:, 0]
        log_probabilities = self.output(states).float().log_softmax(dim=1)
        log_probabilities[:, RARE] = -torch.inf
        return log_probabilities, states
