"""How strongly each word is tied to each of its senses, and which word stands for a sense."""

import math
from collections import defaultdict
from collections.abc import Mapping

from vico.lexicon.inflections import spelling_key
from vico.lexicon.inventory import Inventory

PRIOR_USES = 10  # WordNet's idea of a word weighs as much as this many uses as a label.
SOFTENING = 0.6  # A power of the ties, which gives a word's lesser senses more say.
SHARE_TO_STAND_FOR, SHARE_OF_USES_TO_STAND_FOR = 0.9, 0.99


class Ties:
    """`strengths[sense][word]` is 1 for a word's main sense among those counted, and less for its
    others. `word_of[sense]` means that sense alone: a label, a lemma, or else the sense's name."""

    def __init__(
        self, inventory: Inventory, images: Mapping[str, int], uses: Mapping[str, Mapping[str, int]]
    ) -> None:
        """`images` counts each sense with all its kinds, and `uses` each label in each sense."""
        senses_of, nouns = defaultdict(list), inventory.wordnet.nouns()
        for sense in sorted(images):
            for word in dict.fromkeys(inventory.lemmas(sense)):
                # As a word of its own, the `shoes` of "in my shoes" would hide the label `shoe`.
                if word in uses or not word.endswith("s") or nouns.singular(word) not in uses:
                    senses_of[word].append(sense)
        self.strengths: dict[str, dict[str, float]] = {sense: {} for sense in images}
        claims = defaultdict(list)
        for word in senses_of.keys() | uses.keys():
            own, used = senses_of.get(word, []), uses.get(word, {})
            if len(own) == 1 and not used:  # Most are so, and need no weighing.
                self.strengths[own[0]][word] = 1.0
                claims[own[0]].append((0, 1, word))
                continue
            weights: dict[str, float] = dict(used)
            for sense, share in _prior_shares(inventory, word, own).items():
                weights[sense] = weights.get(sense, 0) + PRIOR_USES * share
            main, most = max(weights.items(), key=lambda item: (item[1], item[0]))
            for sense in own:
                # Else a lesser sense with many images wins: ImageNet would make `mouse` a rodent.
                damping = min(1, images[main] / images[sense])
                self.strengths[sense][word] = (weights[sense] / most) ** SOFTENING * damping
            is_pure = most >= SHARE_TO_STAND_FOR * math.fsum(weights.values())
            # PMI makes much of a few uses in a second sense, as of `orange` for the fruit.
            is_pure &= used.get(main, 0) >= SHARE_OF_USES_TO_STAND_FOR * sum(used.values())
            if is_pure and (main in own or _is_spelling_of(inventory, word, main)):
                claims[main].append((-used.get(main, 0), len(weights), word))
        self.word_of = {sense: min(words)[-1] for sense, words in claims.items()}
        for sense in self.strengths.keys() - claims.keys():
            self.word_of[sense] = sense.replace("_", " ")
            self.strengths[sense][self.word_of[sense]] = 1.0


def _prior_shares(inventory: Inventory, word: str, senses: list[str]) -> dict[str, float]:
    if len(senses) < 2:
        return dict.fromkeys(senses, 1.0)
    log_odds: dict[str, float] = {}
    for part in {sense.split(".")[-2].replace("s", "a") for sense in senses}:
        log_odds |= inventory.log_odds(word.replace(" ", "_"), part)
    odds = [math.exp(log_odds[sense]) for sense in senses]
    return {sense: value / sum(odds) for sense, value in zip(senses, odds, strict=True)}


def _is_spelling_of(inventory: Inventory, label: str, sense: str) -> bool:
    bare = label.partition(" (")[0]  # LVIS has bat (animal) and bat (baseball).
    is_lemma = spelling_key(bare) in map(spelling_key, inventory.lemmas(sense))
    return is_lemma or inventory.named(label) == sense
