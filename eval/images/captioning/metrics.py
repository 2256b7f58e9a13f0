"""BLEU and CIDEr as the COCO evaluation code computes them, in parts that add up over images."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from vico_eval.images.multimodal.sentences import Sentence

ORDERS = (1, 2, 3, 4)
LENGTH_DEVIATION = 6.0

Gram = tuple[str, ...]
Repeat = tuple[Gram, int]  # an n-gram's first, second, ... appearance in a sentence


def grams(sentence: Sentence) -> Counter[Gram]:
    return Counter(sentence[at : at + n] for n in ORDERS for at in range(len(sentence) - n + 1))


def bleu_counts(caption: Sentence, references: Sequence[Sentence]) -> list[int]:
    """Its length, the closest reference's, its n-grams by order, and those that match."""
    most = list(map(grams, references))
    matched = [0] * len(ORDERS)
    for gram, count in grams(caption).items():
        matched[len(gram) - 1] += min(count, max(counts[gram] for counts in most))
    length = len(caption)
    closest = min(map(len, references), key=lambda other: (abs(other - length), other))
    return [length, closest, *(max(0, length - n + 1) for n in ORDERS), *matched]


def bleu(order: int, counts: NDArray[np.int64]) -> float:
    """Of a corpus, from a row of `bleu_counts` per image."""
    length, wanted, *rest = counts.sum(axis=0)
    written, matched = np.reshape(rest, (2, -1))[:, :order]
    if not matched.all():
        return 0.0
    return float((matched / written).prod() ** (1 / order) * math.exp(min(0, 1 - wanted / length)))


class Cider:
    """CIDEr-D, which the COCO code calls CIDEr. N-grams are weighted by rarity in `references`.

    It clips a caption's count of an n-gram to the reference's. That is the number of repeats that
    they share, so the score is linear in the references, and those of one length can be summed.
    """

    def __init__(self, references: Sequence[Sequence[Sentence]]) -> None:
        self.references = references
        self.images_with = Counter(
            gram for own in references for gram in set().union(*map(grams, own))
        )

    def by_image(self, captions: Sequence[Sentence]) -> NDArray[np.float64]:
        pairs = zip(captions, self.references, strict=True)
        return np.array([self._score(caption, self._pooled([own])) for caption, own in pairs])

    def best_constant(self, candidates: Iterable[Sentence]) -> Sentence:
        """The one that scores best as the caption of every image."""
        pooled = self._pooled(self.references)
        return max(candidates, key=lambda caption: self._score(caption, pooled))

    def _pooled(self, images: Sequence[Sequence[Sentence]]) -> dict[Repeat, dict[int, float]]:
        """Each repeat's weight in the references of each length."""
        pooled: dict[Repeat, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for own in images:
            for reference in own:
                for gram, count, weight in self._weighted(reference):
                    for repeat in range(count):
                        pooled[gram, repeat][len(reference)] += count * weight / len(own)
        return pooled

    def _score(self, caption: Sentence, pooled: dict[Repeat, dict[int, float]]) -> float:
        by_length: dict[int, float] = defaultdict(float)
        for gram, count, weight in self._weighted(caption):
            for repeat in range(count):
                for length, theirs in pooled.get((gram, repeat), {}).items():
                    by_length[length] += weight * theirs
        total = sum(
            shared * math.exp(-(((len(caption) - length) / LENGTH_DEVIATION) ** 2) / 2)
            for length, shared in by_length.items()
        )
        return 10 * total / len(ORDERS)

    def _weighted(self, sentence: Sentence) -> list[tuple[Gram, int, float]]:
        """Each n-gram, its count, and a weight that makes each order's counts a unit vector."""
        rarities = [
            (gram, count, math.log(len(self.references) / self.images_with.get(gram, 1)))
            for gram, count in grams(sentence).items()
        ]
        squares = dict.fromkeys(ORDERS, 0.0)
        for gram, count, rarity in rarities:
            squares[len(gram)] += (count * rarity) ** 2
        return [
            (gram, count, rarity / math.sqrt(squares[len(gram)]))
            for gram, count, rarity in rarities
            if rarity
        ]
