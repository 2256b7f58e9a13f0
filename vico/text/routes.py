"""Where the visual part of any string comes from."""

import re
from typing import Literal, NamedTuple

import numpy as np

from vico.lexicon.inflections import heads
from vico.lexicon.words import normalize
from vico.queries.nearest import unit_length
from vico.text.text_vectors import readable, words_in
from vico.vectors import Floats, Vectors

RouteName = Literal["word", "sense", "lemma", "qualifier", "head", "map", "mean", "none"]
OWN_ROUTES = ("word", "sense", "lemma")  # The others are estimates.

_QUALIFIED = re.compile(r"([^(,]+?) ?[(,] ?([^)]+)")


class Route(NamedTuple):
    """`word` is the model's entry that gave the label its visual part, or most of it."""

    label: str
    route: RouteName
    word: str | None = None


def own_route(visual: Vectors, label: str) -> Route | None:
    """To the label itself, however it is spelt or inflected."""
    if (row := visual.row_of(label)) is not None:
        return Route(label, "sense" if stand_in(visual, label) else "word", visual.words[row])
    row = visual.row_of_any_form(readable(label).replace("+", " "))  # AwA has killer+whale.
    return None if row is None else Route(label, "lemma", visual.words[row])


def may_mean_otherwise(route: Route) -> bool:
    """`parked` is no `park`, so the guess from its text part has a say too."""
    ending = route.label.lower()[-2:]
    return route.route == "lemma" and ending in ("ed", "ng") and ending != str(route.word)[-2:]


def papers_route(visual: Vectors, label: str) -> Route | None:
    from simplemma import lemmatize

    if (row := visual.row_of(label)) is not None:
        return Route(label, "word", visual.words[row])
    row = visual.row_of(lemmatize(label, lang="en")) if label else None
    return None if row is None else Route(label, "lemma", visual.words[row])


def stand_in(visual: Vectors, label: str) -> str | None:
    """For a synset's name or ImageNet id, the model's word for that sense."""
    is_numbered = label.rstrip()[-1:].isdigit()
    return visual.senses.get(normalize(label).replace(" ", "_")) if is_numbered else None


def head_of(visual: Vectors, phrase: str) -> str | None:
    """The entry for the longest known ending: `glass` for `wine glass` or `glass of wine`."""
    endings = heads(re.sub(r"(?<=\w)[+-](?=\w)", " ", readable(phrase)))
    routes = (own_route(visual, ending) for ending in endings if ending != phrase)
    return next((route.word for route in routes if route), None)


def estimate(visual: Vectors, label: str, mapped: Floats) -> tuple[Route, Floats]:
    """For a label that the model lacks. `mapped` is the guess from its text part alone."""
    if (word := head_of(visual, label)) is None:
        return Route(label, "map"), mapped
    head = visual.unit_vectors[visual.index[word]]
    if qualified := _QUALIFIED.match(readable(label)):  # mouse (animal), or mouse, animal
        if senses := _senses(visual, word):
            word = _best_fit(visual, [word, *senses], qualified[2], mapped)
            return Route(label, "qualifier", word), visual.unit_vectors[visual.index[word]]
        return Route(label, "qualifier", word), unit_length(head + mapped)
    # Another word counts as far as it looks like the head: `maple tree`, but hardly `wine glass`.
    others = _known(visual, [one for one in words_in(label) if one not in word.split()])
    blend = head + (others @ head).clip(min=0) @ others + mapped
    return Route(label, "head", word), unit_length(blend)


def _senses(visual: Vectors, word: str) -> list[str]:
    entries = (visual.senses[name] for name in visual.senses_of(word) if ".v." not in name)
    return [entry for entry in entries if entry != word and entry in visual.index]


def _best_fit(visual: Vectors, candidates: list[str], qualifier: str, mapped: Floats) -> str:
    """The one that looks most like the qualifier and like the guess from the text part."""
    hints = _known(visual, [head_of(visual, qualifier) or qualifier, *words_in(qualifier)])
    cue = unit_length(mapped) + unit_length(hints.sum(axis=0))
    return candidates[int(np.argmax(_known(visual, candidates) @ cue))]


def _known(visual: Vectors, words: list[str]) -> Floats:
    """The unit vectors of those that the model has."""
    rows = [row for row in map(visual.row_of_any_form, words) if row is not None]
    return visual.unit_vectors[rows]
