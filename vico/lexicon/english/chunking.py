"""Noun phrases without nesting: "a man", "a red shirt", but not "a man in a red shirt"."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vico.lexicon.english.tagging import tags_of

# Determiners, adjectives ("black and white", "tall, thin"), then nouns.
_PHRASE = re.compile(r"[ADC']{0,3}(?:R?J(?:,?&?(?=R?J))|R?J|N(?=J)){0,8}(?:N|S(?=N)){0,5}[NS]")


class NounPhrase(NamedTuple):
    start: int
    end: int  # The word before it is the head.
    tags: str  # of its words


def noun_phrases(words: Sequence[str]) -> Iterator[NounPhrase]:
    """Positions among lower-case words and punctuation, of any number of sentences."""
    for found in _PHRASE.finditer(tags_of(words)):
        yield NounPhrase(*found.span(), found[0])
