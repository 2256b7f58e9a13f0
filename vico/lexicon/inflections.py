"""The other forms of an English label: singulars, lemmas, and ways to join its words."""

import re
from collections.abc import Iterator, Mapping, Set
from functools import lru_cache
from typing import NamedTuple

_PLURAL_ENDINGS = [("s", ""), ("es", ""), ("ies", "y"), ("men", "man")]
# Without its s, each of these means something else.
_NO_PLURALS = {"bangs", "boxers", "briefs", "checkers", "clothes", "flats", "glasses", "goods",
               "greens", "means", "news", "overalls", "shorts", "slacks", "spectacles", "sweats",
               "tights", "woods"}  # fmt: skip
_MOST_WORDS = 128  # No counted label has more, and all the endings of a page would take minutes.
_AFTER_HEAD = re.compile(r" (?:of|on|in|with|at|for) |,| - | ?\(")
_JOINTS = re.compile(r"(?<=[^\W\d])[ -](?=[^\W\d])")  # between letters, so 1-2 stays apart from 12
_ENDINGS_OF_KEYS = [
    (re.compile(r"(?<=[a-z]{2}[a-rt-z])s$"), ""),
    (re.compile(r"(?<=[a-z]{2}[sxho])e$"), ""),  # boxes and box meet here, as do horses and horse
    (re.compile(r"ie$"), "y"),
    (re.compile(r"men$"), "man"),
]


class Nouns(NamedTuple):
    """Enough of a dictionary to tell a plural from a noun that only looks like one."""

    known: Set[str]
    kept: Set[str]  # things that are named in the plural, such as glasses and stairs
    irregular: Mapping[str, str]

    def singular(self, label: str) -> str:
        modifiers, space, noun = label.rpartition(" ")
        if label in self.kept or noun in self.kept or _AFTER_HEAD.search(label):
            return label
        forms = (form for form in singulars(noun, self.irregular) if len(form) > 2)
        return modifiers + space + next((form for form in forms if form in self.known), noun)


def singulars(word: str, irregular: Mapping[str, str]) -> list[str]:
    """What `word` could be the plural of. Most of these are no words."""
    if word in irregular:
        return [irregular[word]]
    if not word.endswith(("s", "men")) or word.endswith("ss"):
        return []
    return [
        word.removesuffix(end) + stem_end for end, stem_end in _PLURAL_ENDINGS if word.endswith(end)
    ]


def regular_singulars(label: str) -> list[str]:
    """What a label could be the plural of, without a dictionary."""
    modifiers, space, last = label.rpartition(" ")
    forms = () if label in _NO_PLURALS else singulars(last, {})
    return [modifiers + space + form for form in forms if len(form) > 2]


def heads(label: str) -> list[str]:
    """Ever shorter names for the same kind of thing: `old stop sign on a pole` ends as `sign`."""
    words = _AFTER_HEAD.split(label)[0].split()[-_MOST_WORDS:]
    return [" ".join(words[start:]) for start in range(len(words))]


def other_forms(label: str) -> Iterator[str]:
    """What to try for a normalised label that has no entry, the likeliest first."""
    yield from _joined(label)
    modifiers, space, last = label.rpartition(" ")
    # A modifier settles it: `wine glasses` are a plural.
    others = () if modifiers else _NO_PLURALS
    for form in () if last in others else _inflections(last):
        if form not in others:
            yield from _joined(modifiers + space + form)


@lru_cache(1 << 16)
def _inflections(word: str) -> list[str]:
    if len(word) < 3 or not word[-3:].isalpha():
        return []
    from simplemma import lemmatize  # Its dictionary is slow to load, and seldom needed.

    forms = [
        re.sub(r"(?<=[al])ves$", "f", word),  # It takes leaves and shelves for verbs,
        re.sub(r"^skies$", "sky", word),  # skies too,
        lemmatize(word, lang="en").lower(),
        re.sub(r"([bdgmnpt])\1ing$", r"\1", word),  # and sitting for a noun.
        *singulars(word, {}),
        word + "s",
    ]
    return [form for form in dict.fromkeys(forms) if len(form) > 1 and form != word]


@lru_cache(1 << 16)
def spelling_key(label: str) -> str:
    """The same for `t-shirt`, `t shirts` and `tshirt`."""
    if label in _NO_PLURALS:
        return label
    key = _JOINTS.sub("", label)
    for ending, stem_end in _ENDINGS_OF_KEYS if key.endswith(("s", "e", "men")) else ():
        key = ending.sub(stem_end, key)
    return key


def _joined(label: str) -> list[str]:
    parts = _JOINTS.split(label)
    return [label, *(joint.join(parts) for joint in (" ", "-", ""))] if parts[1:] else parts
