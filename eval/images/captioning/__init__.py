"""Write a caption for each test image, and score it against people's."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from vico_eval.images.captioning.metrics import Cider, bleu, bleu_counts
from vico_eval.images.captioning.show_and_tell import ShowAndTell
from vico_eval.images.multimodal.corpus import (
    CaptionArrays,
    CaptionBenchmark,
    read_corpus,
    sentences_of,
)
from vico_eval.images.multimodal.sentences import PADDING, Sentence, Tokens
from vico_eval.images.multimodal.training import fit
from vico_eval.registry import CaptionSettings
from vico_eval.task import Benchmark, Score, Skipped

MOST_CONSTANT_CAPTIONS = 30_000  # All of Flickr8k's.


def benchmarks(settings: CaptionSettings, _: object) -> Iterator[Benchmark | Skipped]:
    title, corpus, unreadable = read_corpus(settings)
    yield from unreadable.skipped()
    # The baseline is the training caption that scores best on the test: a generous bar.
    cider = Cider([sentences_of(item.truth[1]) for item in corpus.items])
    candidates = _as_sentences(corpus.splits[0].tokens[:MOST_CONSTANT_CAPTIONS], corpus.vocabulary)
    yield Captioning(title, *corpus, cider.best_constant(candidates))


@dataclass(frozen=True)
class Captioning(CaptionBenchmark):
    constant: Sentence

    def train_and_test(
        self, table: Tensor, splits: list[CaptionArrays], seed: int
    ) -> Iterable[Score]:
        training, validation, test = splits
        network = fit(
            partial(ShowAndTell, table, training), training, validation, self.settings.epochs, seed
        )
        captions = _as_sentences(network.describe(test.images), self.vocabulary)
        results = [
            {"image_id": item.truth[0], "caption": " ".join(caption)}
            for item, caption in zip(self.items, captions, strict=True)
        ]
        *bleus, cider = self._scores(captions)
        return [*bleus, replace(cider, predictions=json.dumps(results))]

    def references(self) -> str:
        """In the format of COCO's caption annotations."""
        pairs = [(item.truth[0], caption) for item in self.items for caption in item.truth[1]]
        annotations = [
            {"id": number, "image_id": image, "caption": caption}
            for number, (image, caption) in enumerate(pairs)
        ]
        images = [{"id": item.truth[0]} for item in self.items]
        return json.dumps({"info": {}, "images": images, "annotations": annotations})

    def _scores(self, captions: list[Sentence]) -> Iterator[Score]:
        references = [sentences_of(item.truth[1]) for item in self.items]
        both = captions, [self.constant] * len(captions)
        counts = [np.array(list(map(bleu_counts, some, references))) for some in both]
        metrics: list[tuple[str, Callable[..., Any], list[Any]]] = [
            ("BLEU-1", partial(bleu, 1), counts),
            ("BLEU-4", partial(bleu, 4), counts),
            ("CIDEr", np.mean, list(map(Cider(references).by_image, both))),
        ]
        for name, metric, (ours, constant) in metrics:
            yield Score.of(
                name, metric, ours, reference=("constant caption", float(metric(constant)))
            )


def _as_sentences(tokens: Tokens, vocabulary: list[str]) -> list[Sentence]:
    return [tuple(vocabulary[at - 1] for at in row if at != PADDING) for row in tokens.tolist()]
