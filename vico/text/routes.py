"""Where the visual part of any string comes from."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from vico.queries.nearest import unit_length
from vico.text.text_vectors import readable
from vico.vectors import Floats, Vectors

RouteName = Literal["word", "sense", "lemma", "qualifier", "head", "map", "mean", "none"]
OWN_ROUTES = ("word", "sense", "lemma")  # The others are estimates.

_QUALIFIED = re.compile(r"([^(,]+?) ?[(,] ?([^)]+)")
_AFTER_HEAD = re.compile(r" (?:of|on|in|with|at|for) ")


class Route(NamedTuple):
    """`word` is the model's entry that gave the label its visual part, or most of it."""

    label: str
    route: RouteName
    word: str | None = None


def own_route(visual: Vectors, label: str) -> Route | None:
    """To the label itself, however it is spelt or inflected."""
    from simplemma import lemmatize

    if (row := visual.row_of(label)) is not None:
        return Route(label, "word", visual.words[row])
    spellings = list(_joints(readable(label)))
    for spelling in spellings:
        if (row := visual.row_of(spelling)) is not None:
            return Route(label, "word", visual.words[row])
    for spelling in filter(None, spellings):
        start, space, last = spelling.rpartition(" ")
        if last and (row := visual.row_of(start + space + lemmatize(last, lang="en"))) is not None:
            return Route(label, "lemma", visual.words[row])
    return None


def head_of(visual: Vectors, phrase: str) -> str | None:
    """The entry for the longest known ending: `glass` for `wine glass` or `glass of wine`."""
    words = re.split("[ +-]", _AFTER_HEAD.split(readable(phrase))[0])
    routes = (own_route(visual, " ".join(words[start:])) for start in range(len(words)))
    return next((route.word for route in routes if route), None)


def split_qualifier(label: str) -> tuple[str, str]:
    """`mouse (animal)` or `mouse, animal`. Without a qualifier, the second is empty."""
    found = _QUALIFIED.match(plain := readable(label))
    return (found[1], found[2]) if found else (plain, "")


def estimate(visual: Vectors, label: str, mapped: Floats) -> tuple[Route, Floats]:
    """For a label that the model lacks. `mapped` is the guess from its text part alone."""
    name, qualifier = split_qualifier(label)
    if (head := head_of(visual, name)) is None:
        return Route(label, "map"), mapped
    blend = visual.unit_vectors[visual.index[head]] + mapped
    return Route(label, "qualifier" if qualifier else "head", head), unit_length(blend)


def _joints(phrase: str) -> Iterator[str]:
    """`t-shirt`, `t shirt`, `tshirt`; and AwA's `killer+whale`."""
    words = re.split("[ +-]", phrase)
    yield from dict.fromkeys([phrase, *(joint.join(words) for joint in (" ", "-", ""))])
