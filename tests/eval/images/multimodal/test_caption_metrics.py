"""Recall, BLEU and CIDEr against cases worked out on paper."""

from math import exp, log, sqrt

import numpy as np
import pytest
import torch

from vico_eval.images.captioning.metrics import Cider, bleu, bleu_counts
from vico_eval.images.retrieval import recall


def sentences(*texts):
    return [tuple(text.split()) for text in texts]


def test_recall():
    matches = torch.tensor([[9.0, 1, 0], [2, 8, 3], [5, 4, 0], [0, 1, 7]])
    image_of = torch.tensor([0, 0, 1, 2])
    assert [side.tolist() for side in recall.ranks(matches, image_of)] == [[0, 2, 1, 0], [0, 1, 0]]
    to_image, to_caption, at_five, *_ = recall.scores(matches, image_of)
    assert (to_image.value, to_caption.value, at_five.value) == pytest.approx((2 / 4, 2 / 3, 1))
    assert to_image.reference[1] == pytest.approx(1 / 3)
    assert to_caption.reference[1] == pytest.approx((2 / 4 + 1 / 4 + 1 / 4) / 3)


@pytest.mark.parametrize("value", [0.0, torch.nan])
def test_a_model_that_tells_nothing_apart_recalls_nothing(value):
    assert recall.mean_recall(torch.full((20, 20), value), torch.arange(20)) == 0


def test_bleu():
    captions = sentences("a dog runs on grass", "the the the")
    references = [
        sentences("a dog runs on the green grass", "a dog on sand", "one dog is out on grass"),
        sentences("the cat is on the mat"),
    ]
    counts = np.array(list(map(bleu_counts, captions, references)))
    # 4 and 6 are equally close to 5, and the shorter counts. "the" is clipped to 2.
    assert counts.tolist() == [[5, 4, 5, 4, 3, 2, 5, 4, 2, 1], [3, 6, 3, 2, 1, 0, 2, 0, 0, 0]]
    brevity = exp(1 - 10 / 8)
    assert bleu(1, counts) == pytest.approx(brevity * 7 / 8)
    assert bleu(4, counts) == pytest.approx(brevity * (7 / 8 * 4 / 6 * 2 / 4 * 1 / 2) ** 0.25)
    assert bleu(4, counts[1:]) == 0


def test_cider():
    cider = Cider([sentences("a dog", "a red dog"), sentences("a red cat"), sentences("a b c d")])
    rare, red = log(3), log(3 / 2)  # "a" is in every image's captions, and weighs nothing.
    cosine, one_word_off = rare / sqrt(rare**2 + red**2), exp(-1 / 72)
    expected = [
        # Words and pairs match the first reference wholly, and "dog" the second.
        10 / 4 * (2 + cosine * one_word_off) / 2,
        # The second "cat" is clipped, which halves the cosine.
        10 / 4 * cosine / 2 * one_word_off,
        10,
    ]
    assert cider.by_image(sentences("a dog", "cat cat", "a b c d")) == pytest.approx(expected)


def test_the_best_constant_is_the_one_that_scoring_each_finds():
    random = np.random.default_rng(0)

    def some(count):
        return [
            tuple(random.choice(list("abcdefgh"), random.integers(1, 15))) for _ in range(count)
        ]

    cider, candidates = Cider([some(1 + image % 3) for image in range(8)]), some(30)
    best = max(candidates, key=lambda caption: cider.by_image([caption] * 8).mean())
    assert cider.best_constant(candidates) == best
