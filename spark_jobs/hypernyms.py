"""The ancestors of a user's label: from their own taxonomy, or from a sense in WordNet."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from vico.errors import VicoError
from vico.tables import read_columns
from vico.wordnet import WordNet
from vico.words import normalize

# WordNet's lexicographer files for things that can be seen.
_PERSON = 18
_VISIBLE_TOPICS = {3, 5, 6, 8, 13, 17, _PERSON, 20, 27}
_PLURAL_ENDINGS = [("s", ""), ("es", ""), ("ies", "y"), ("men", "man")]
_AFTER_HEAD = re.compile(r" (?:of|on|in|with|at|for) |,| ?\(")


class Taxonomy:
    def __init__(self, uris: Iterable[str]) -> None:
        self.parents: dict[str, set[str]] = defaultdict(set)
        columns = {"child": ["child", "hyponym"], "parent": ["parent", "hypernym"]}
        for uri in uris:
            for batch in read_columns(uri, columns, advice="Its first line should be child,parent"):
                for child, parent in zip(batch["child"], batch["parent"], strict=True):
                    if normalize(child) and normalize(parent):  # a root has no parent
                        self.parents[normalize(child)].add(normalize(parent))
            if not self.parents:
                raise VicoError(f"{uri} has no child,parent rows.")

    def ancestors(self, word: str) -> set[str]:
        found, waiting = {word}, [word]
        while waiting:
            unseen = self.parents.get(waiting.pop(), set()) - found
            found |= unseen
            waiting += unseen
        return found - {word}


def wordnet_ancestors(wordnet: WordNet, word: str) -> set[str]:
    """The ancestors of the label's likeliest sense, or else its head word's sense and theirs."""
    if sense := choose_sense(wordnet, word):
        return wordnet.ancestors(sense)
    phrase = _AFTER_HEAD.split(word)[0].split()
    for start in range(len(phrase)):
        if sense := choose_sense(wordnet, " ".join(phrase[start:])):
            return {sense} | wordnet.ancestors(sense)
    return set()


def choose_sense(wordnet: WordNet, phrase: str) -> str | None:
    """The most frequent noun sense that is a kind of visible thing, or else the most frequent."""
    candidates: list[tuple[bool, bool, bool, int, str]] = []
    for lemma in _spellings(wordnet, phrase):
        attested = wordnet.attested_senses.get(lemma, 0)
        for rank, name in enumerate(wordnet.noun_senses(lemma)):
            synset = wordnet.synsets[name]
            # Many nouns have a rare figurative sense for a person: "tiger", "hot dog".
            is_figure = synset.topic == _PERSON and rank >= attested
            is_unseen = synset.topic not in _VISIBLE_TOPICS
            candidates.append((synset.is_instance, is_unseen, is_figure, len(candidates), name))
    return min(candidates)[-1] if candidates else None


def _spellings(wordnet: WordNet, phrase: str) -> Iterator[str]:
    for lemma in dict.fromkeys(phrase.replace(" ", joint) for joint in ("_", "-", "")):
        yield lemma
        if lemma in wordnet.singular_of:
            yield wordnet.singular_of[lemma]
        elif not lemma.endswith("ss"):
            for plural, singular in _PLURAL_ENDINGS:
                if lemma.endswith(plural):
                    yield lemma.removesuffix(plural) + singular
