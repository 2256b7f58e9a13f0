"""The ancestors of a user's label: from their own taxonomy, or from a sense in WordNet."""

import re
from collections import defaultdict
from collections.abc import Iterable

from vico.errors import VicoError
from vico.io.tables import read_columns
from vico.lexicon.wordnet import WordNet, all_ancestors, choose_sense
from vico.lexicon.words import normalize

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
        return all_ancestors(word, lambda child: self.parents.get(child, ()))


def wordnet_ancestors(wordnet: WordNet, word: str) -> set[str]:
    """The ancestors of the label's likeliest sense, or else its head word's sense and theirs."""
    if sense := choose_sense(wordnet, word):
        return wordnet.ancestors(sense)
    phrase = _AFTER_HEAD.split(word)[0].split()
    for start in range(len(phrase)):
        if sense := choose_sense(wordnet, " ".join(phrase[start:])):
            return {sense} | wordnet.ancestors(sense)
    return set()
