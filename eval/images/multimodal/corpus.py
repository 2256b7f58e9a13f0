"""Captioned images as features and word numbers, for retrieval and captioning."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from vico_eval.images.multimodal.benchmark import Array, SentenceBenchmark, pretrained_backbone
from vico_eval.images.multimodal.captions import read_captions
from vico_eval.images.multimodal.sentences import Sentence, as_tokens, vocabulary_of, words_of
from vico_eval.images.vision.feature_cache import pooled_features
from vico_eval.images.vision.pictures import Unreadable
from vico_eval.registry import CaptionSettings
from vico_eval.settings import NetworkSettings
from vico_eval.task import Item


class CaptionArrays(NamedTuple):
    """Sentences, each about one of `images`."""

    images: Array  # the backbone's features
    tokens: Array
    image_of: Array


class CaptionBenchmark(SentenceBenchmark[CaptionArrays]):
    """An item is a test image, and its truth its id and captions."""

    unit = "images"

    def tensors(self) -> list[CaptionArrays]:
        """Of each split, with the features standardised by the training images'."""
        features = self.splits[0].images.astype(np.float32)
        centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
        return [
            self.on_device(split._replace(images=(split.images - centre) / spread))
            for split in self.splits
        ]


class Corpus(NamedTuple):
    """A CaptionBenchmark's fields, after its name."""

    items: list[Item]
    vocabulary: list[str]
    splits: list[CaptionArrays]
    settings: NetworkSettings


def read_corpus(settings: CaptionSettings) -> tuple[str, Corpus, Unreadable]:
    title, splits = read_captions(settings.captions, settings.data)
    pictures = [image.picture for image in chain(*splits)]
    unreadable = Unreadable(len(pictures))
    features = pooled_features(pretrained_backbone(settings), pictures, unreadable)
    splits = splits.without(unreadable)
    sentences = [[sentences_of(image.captions) for image in split] for split in splits]
    vocabulary = vocabulary_of(chain.from_iterable(chain.from_iterable(sentences)))
    features_by_split = np.split(features, np.cumsum(list(map(len, splits)))[:-1])
    pairs = [
        CaptionArrays(
            images,
            as_tokens(list(chain.from_iterable(by_image)), vocabulary),
            np.repeat(np.arange(len(images)), list(map(len, by_image))),
        )
        for images, by_image in zip(features_by_split, sentences, strict=True)
    ]
    items = [Item((), (image.id, image.captions)) for image in splits.test]
    return title, Corpus(items, vocabulary, pairs, settings.part(NetworkSettings)), unreadable


def sentences_of(captions: Sequence[str]) -> list[Sentence]:
    return list(filter(None, map(words_of, captions)))
