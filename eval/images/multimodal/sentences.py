"""Sentences as words, and as rows of word numbers."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from vico.lexicon.words import normalize

Sentence = tuple[str, ...]
Tokens = NDArray[np.int32]  # a row per sentence: word numbers from 1, then PADDING

PADDING = 0
MOST_WORDS = 40  # A network reads no further.

_CONTRACTION = re.compile(r"(?<=\w)(n't|'(?:s|re|ve|ll|d|m))\b|(?<=\bcan)(not)\b")
_WORD = re.compile(
    r"""n't\b | '(?:s|re|ve|ll|d|m)\b
    | (?:[a-z]\.){2,}                         # u.s.
    | \w+ (?:(?:[-/'] | (?<=\d)[.,:](?=\d)) \w+)*  # t-shirt, 10:30
    | [&#$%]""",
    re.VERBOSE,
)


def words_of(text: str) -> Sentence:
    """Lower case, split as in the Penn Treebank, without punctuation: as COCO's scorer has it."""
    plain = normalize(text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return tuple(_WORD.findall(_CONTRACTION.sub(r" \g<0>", plain)))


def vocabulary_of(sentences: Iterable[Sentence]) -> list[str]:
    return sorted({word for sentence in sentences for word in sentence})


def as_tokens(sentences: Sequence[Sentence], vocabulary: Sequence[str]) -> Tokens:
    number = {word: at for at, word in enumerate(vocabulary, 1)}
    tokens = np.full((len(sentences), min(max(map(len, sentences)), MOST_WORDS)), PADDING, np.int32)
    for row, sentence in zip(tokens, sentences, strict=True):
        row[: len(sentence)] = [number[word] for word in sentence[:MOST_WORDS]]
    return tokens
