"""The objects that captions name, and their attributes."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from simplemma import lemmatize

from vico.lexicon.english.chunking import noun_phrases
from vico.lexicon.words import normalize


def _set_of(listed: str) -> frozenset[str]:
    return frozenset(listed.split(", "))


_END = "\n"
# Alt text is often a file's name or a web address.
_ADDRESS = re.compile(r"(?<!\S)\S*(?:://|\.(?:jpe?g|png|gif|webp|com)\b)\S*", re.IGNORECASE)
_TOKEN = re.compile(r"""\w+(?:-\w+|'(?!s\b)\w+)*|'s\b|[^\w "']""")
# Before "of", these count, place or show the thing that follows, and are not things themselves.
_NOT_THINGS = _set_of(
    "front, top, side, back, middle, midst, edge, end, bottom, center, part, piece, kind, type, "
    "sort, group, couple, pair, bunch, set, lot, line, row, pile, body, number, amount, variety, "
    "photo, photograph, picture, image, view, shot, closeup, close-up"
)
# Nouns that describe the next one as an adjective would.
_MATERIALS = _set_of(
    "brick, cardboard, ceramic, concrete, cotton, denim, dirt, glass, leather, marble, metal, "
    "paper, plastic, rubber, steel, stone, straw, wicker, wood, wool"
)
# Their heads alone are other things.
_COMPOUNDS = _set_of(
    "hot dog, teddy bear, ice cream, traffic light, tank top, counter top, cotton candy, "
    "ferris wheel, roller coaster, french fry, sea lion"
)
_IRREGULAR_ENDINGS = ("men", "children", "feet", "teeth", "geese", "mice")
# Where the dictionary's singular is another thing, or a verb.
_SINGULAR = {"leaves": "leaf", "lives": "life", "shelves": "shelf", "skies": "sky"}
_SINGULAR |= {"people": "person", "someone": "person"}
_SINGULAR |= {
    word: word for word in _set_of("glasses, sunglasses, shorts, goggles, overalls, woods")
}


def objects_in(captions: Sequence[str]) -> Iterator[tuple[int, str, list[str]]]:
    """For each noun phrase: its caption's position, its head in the singular, its attributes."""
    text = _END.join(["", *(normalize(_ADDRESS.sub(".", one)) for one in captions), ""])
    words = _TOKEN.findall(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    caption, caption_end = -1, 0
    for start, end, tags in noun_phrases(words):
        while end > caption_end:
            caption, caption_end = caption + 1, words.index(_END, caption_end + 1)
        *before, head = words[start:end]
        head = singular(head)
        if before and f"{before[-1]} {head}" in _COMPOUNDS:
            head = f"{before.pop()} {head}"
        if words[end] != "of" or head not in _NOT_THINGS:
            tagged = zip(before, tags, strict=False)
            yield caption, head, [word for word, tag in tagged if tag == "J" or word in _MATERIALS]


@lru_cache(maxsize=1 << 18)
def singular(noun: str) -> str:
    if noun in _SINGULAR or not noun.endswith(("s", *_IRREGULAR_ENDINGS)):
        return _SINGULAR.get(noun, noun)
    start, hyphen, last = noun.rpartition("-")
    return start + hyphen + lemmatize(last, lang="en").lower()
