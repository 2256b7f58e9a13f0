"""Pairs of labels whose spellings suggest that they are one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import simplemma

_WORD = re.compile(r"[^\s\-./,:()'\"]+")
_NUMBER = re.compile(r"\d+")
_PLURAL = re.compile(r"(?<=[^\W\d]{3})(?<!s)s$")
_OTHER_PLURALS = [("ies", "y"), ("ves", "f"), ("ves", "fe"), ("men", "man")]
_OTHER_PLURALS += [(f"{ending}es", ending) for ending in ("s", "x", "ch", "sh", "o")]
_SHORTEST_WITH_A_SLIP = 5  # one letter turns most shorter words into other words
_MOST_MEANT = 20_000  # a slip is looked for beside only so many of the first labels
_MOST_PER_KEY = 5  # more labels that differ by a letter are a series of codes

Pair = tuple[int, int]


def same_words(labels: Sequence[str]) -> set[Pair]:
    """Pairs that differ only in English plurals, spaces, marks or word order; later one first."""
    return set(_sharing_a_key(labels, _plain_forms, len(labels)))


def slips(labels: Sequence[str]) -> set[Pair]:
    """Pairs that are one letter apart, of which the later is not made of English words."""
    return {
        (later, earlier)
        for later, earlier in _sharing_a_key(labels, _less_a_letter, _MOST_MEANT)
        if _is_slip(labels[later], labels[earlier])
    }


def are_unrelated(first: str, second: str) -> bool:
    """Text vectors put `left arm` by `right arm`, and `f13` by `f14`, for their spelling alone."""
    parts = [{*_WORD.findall(label), *_plain_forms(label)} for label in (first, second)]
    return parts[0].isdisjoint(parts[1]) and not _NUMBER.search(first + second)


def _sharing_a_key(
    labels: Sequence[str], keys: Callable[[str], Iterable[str]], most_earlier: int
) -> Iterator[Pair]:
    """Labels with different numbers in them, such as `size 8` and `size 9`, never pair."""
    by_numbers = defaultdict(list)
    for position, label in enumerate(labels):
        by_numbers[tuple(_NUMBER.findall(label))].append(position)
    for group in (group for group in by_numbers.values() if len(group) > 1):
        holders: dict[str, tuple[int, ...]] = {}
        for position in group:
            own = set(keys(labels[position]))
            for key in own & holders.keys():
                yield from ((position, earlier) for earlier in holders[key])
            for key in own if position < most_earlier else ():
                holders[key] = (*holders.get(key, ()), position)[:_MOST_PER_KEY]


def _plain_forms(label: str) -> Iterator[str]:
    # A mark beside a digit counts, as in `-5` or `1.5`.
    if not (words := _WORD.findall(label.replace("'s", "s"))) or _NUMBER.search(label):
        words = label.split()
    if len(words) == 2:
        yield " ".join(sorted(words))
    whole = "".join(words)
    yield from (whole, _PLURAL.sub("", whole), "".join(_PLURAL.sub("", word) for word in words))
    for plural, singular in _OTHER_PLURALS if whole.endswith(("es", "men")) else ():
        if whole.endswith(plural):
            yield whole.removesuffix(plural) + singular


def _less_a_letter(label: str) -> Iterator[str]:
    """Two labels that are one slip apart share one of these."""
    yield label
    if len(label) >= _SHORTEST_WITH_A_SLIP:
        yield from (label[:at] + label[at + 1 :] for at in range(len(label)))


def _is_slip(typed: str, meant: str) -> bool:
    """Of two labels that share a key: a letter was added, lost, changed or swapped."""
    if len(typed) == len(meant):
        first, *others = (at for at in range(len(typed)) if typed[at] != meant[at])
        if others and (others != [first + 1] or sorted(typed) != sorted(meant)):
            return False
    changed = set(_WORD.findall(typed)) - set(_WORD.findall(meant))
    return any(len(word) > 3 and not simplemma.is_known(word, "en") for word in changed)
