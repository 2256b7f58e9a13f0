"""Captioned images as a benchmark: features and word numbers, ready for a network."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from eval.multimodal.captions import read_captions
from eval.multimodal.sentences import Sentence, Tokens, as_tokens, vocabulary_of, words_of
from eval.multimodal.training import Pairs, best_device
from eval.settings import FROM_SCRATCH
from eval.task import Benchmark, Embedding, Item, Request, Score, Skipped
from eval.vision.backbone import Backbone
from eval.vision.feature_cache import cached_features
from vico.errors import VicoError


class Split(NamedTuple):
    """`Pairs` as arrays, whose pickles are the same in every run."""

    images: NDArray[np.float16]
    tokens: Tokens
    image_of: NDArray[np.int64]


class Corpus(NamedTuple):
    vocabulary: list[str]
    training: Split
    validation: Split
    test: Split

    def pairs(self) -> list[Pairs]:
        """Of each split, with the features standardised by the training images'."""
        features = self.training.images.astype(np.float32)
        centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
        return [
            Pairs(*map(torch.tensor, ((images - centre) / spread, *rest))).to(best_device())
            for images, *rest in (self.training, self.validation, self.test)
        ]


@dataclass(frozen=True)
class CaptionBenchmark(Benchmark):
    """An item is a test image, and its truth its id and captions. No image is ever dropped."""

    corpus: Corpus = field(repr=False)
    epochs: int | None

    unit = "images"
    wants_gpu = True

    def words(self) -> set[str]:
        return set(self.corpus.vocabulary)

    def shortfall(self) -> None:
        return None

    def coverage(self, embedding: Embedding) -> Score:
        is_known = np.array([word in embedding.index for word in self.corpus.vocabulary])
        tokens = self.corpus.training.tokens
        share = float(is_known[tokens[tokens > 0] - 1].mean())
        return Score("share of words with a vector", share, np.empty(0), len(self.items))


def read_corpus(request: Request) -> tuple[str, list[Item], Corpus] | Skipped:
    settings = request.zero_shot
    if settings.backbone == FROM_SCRATCH:
        raise VicoError(f"Tasks on captions need a pretrained --backbone, not {FROM_SCRATCH}.")
    found = read_captions(request.tasks.captions, request.benchmarks.data)
    if isinstance(found, Skipped):
        return found
    title, splits = found
    backbone = Backbone(settings.backbone, settings.image_size)
    sentences = [[sentences_of(image.captions) for image in split] for split in splits]
    vocabulary = vocabulary_of(chain.from_iterable(chain.from_iterable(sentences)))
    features = cached_features(backbone, [image.picture for image in chain(*splits)])
    features_by_split = np.split(features, np.cumsum(list(map(len, splits)))[:-1])
    arrays = (
        Split(
            images,
            as_tokens(list(chain.from_iterable(by_image)), vocabulary),
            np.repeat(np.arange(len(images)), list(map(len, by_image))),
        )
        for images, by_image in zip(features_by_split, sentences, strict=True)
    )
    items = [Item((), (image.id, image.captions)) for image in splits.test]
    return title, items, Corpus(vocabulary, *arrays)


def sentences_of(captions: Sequence[str]) -> list[Sentence]:
    return list(filter(None, map(words_of, captions)))
