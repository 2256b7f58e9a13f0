"""What WordNet alone says of a label's senses: which it may have, and how likely each one is."""

import math
from collections import defaultdict
from functools import cache

from vico.lexicon import wordnet as database
from vico.lexicon.wordnet import WordNet, all_ancestors

# Terms of a sense's log odds, chosen on the senses that LVIS and ADE20K give.
PER_LOG_TAGS, PER_LOG_NUMBER = 0.5, -0.15
PER_LOG_KINDS, PER_SQUARED_LOG_KINDS = (
    0.25,
    0.04,
)  # A label that covers a kingdom seldom means less.
IF_PHYSICAL, IF_FIRST_LEMMA, IF_INSTANCE, IF_FIGURE, IF_RESPELT = 1.0, 1.3, -0.8, -1.2, -0.8
BY_TOPIC = dict.fromkeys(database.VISIBLE_TOPICS, 0.6) | {
    database.ANIMAL: 1.5,
    database.ARTIFACT: 1.5,
    database.FOOD: 1.5,
    database.PLANT: 1.2,
}

# WordNet's hypernyms scatter things of one kind: fruit is a plant organ, meat a solid, a soup a
# substance, and verbs have no root at all. Its lexicographer files gather them again.
_ROOT_OF_TOPIC = {
    0: "property.n.02", 4: "act.n.02", 5: "animal.n.01", 6: "artifact.n.01", 7: "attribute.n.02",
    8: "body_part.n.01", 9: "cognition.n.01", 10: "communication.n.02", 11: "event.n.01",
    12: "feeling.n.01", 13: "food.n.01", 14: "group.n.01", 15: "location.n.01",
    17: "natural_object.n.01", 18: "person.n.01", 19: "phenomenon.n.01", 20: "plant.n.02",
    21: "possession.n.02", 22: "process.n.06", 23: "measure.n.02", 24: "relation.n.01",
    25: "shape.n.02", 26: "state.n.02", 27: "substance.n.01", 28: "time_period.n.01",
} | dict.fromkeys(range(29, 44), "action.n.01")  # fmt: skip


class Inventory:
    def __init__(self, wordnet: WordNet) -> None:
        self.wordnet = wordnet
        self.children: dict[str, list[str]] = defaultdict(list)  # of nouns
        self._compound: dict[str, str] = {}  # wetsuit to wet_suit
        for name in wordnet.noun_of_id.values():
            for lemma in wordnet.synsets[name].lemmas:
                if not lemma.isalpha():
                    self._compound[lemma.replace("_", "").replace("-", "")] = lemma
            for parent in wordnet.synsets[name].parents:
                self.children[parent].append(name)
        self.candidates = cache(self._candidates)
        self.log_odds = cache(self._log_odds)
        self._with_ancestors = cache(self._find_with_ancestors)
        self.kinds = cache(self._count_kinds)
        self._is_physical = cache(self._descends_from_physical_entity)

    def lemmas(self, sense: str) -> list[str]:
        return [lemma.replace("_", " ") for lemma in self.wordnet.synsets[sense].lemmas]

    def lineage(self, sense: str) -> frozenset[str]:
        """The sense, its ancestors, and the root of its topic with that root's ancestors."""
        synset = self.wordnet.synsets[sense]
        above = [*synset.parents, *synset.describes]
        if (root := _ROOT_OF_TOPIC.get(synset.topic)) in self.wordnet.synsets:
            above.append(root)
        return frozenset([sense]).union(*map(self._with_ancestors, above))

    def _find_with_ancestors(self, sense: str) -> set[str]:
        synsets = self.wordnet.synsets
        return {sense} | all_ancestors(sense, lambda s: synsets[s].parents + synsets[s].describes)

    def named(self, label: str) -> str | None:
        """The sense of a label that is a synset's name or an ImageNet id."""
        wordnet = self.wordnet
        return wordnet.canonical(label.replace(" ", "_")) or wordnet.noun_of_id.get(label)

    def _log_odds(self, lemma: str, part: str) -> dict[str, float]:
        """Of each of a lemma's senses in one part of speech, as the label of something seen."""
        odds = {}
        for number, sense in enumerate(self.wordnet.senses(lemma, part), 1):
            synset = self.wordnet.synsets[sense]
            tags = self.wordnet.times_tagged.get((lemma, part, number), 0)
            log_kinds = math.log(self.kinds(sense))
            odds[sense] = (
                PER_LOG_TAGS * math.log1p(tags)
                + PER_LOG_NUMBER * math.log(number)
                + (PER_LOG_KINDS + PER_SQUARED_LOG_KINDS * log_kinds) * log_kinds
                + BY_TOPIC.get(synset.topic, 0)
                + IF_PHYSICAL * (part == "n" and self._is_physical(sense))
                + IF_FIRST_LEMMA * (synset.lemmas[0] == lemma)
                + IF_INSTANCE * synset.is_instance
                + IF_FIGURE * (synset.topic == database.PERSON and not tags)  # a show-off "hot dog"
            )
        return odds

    def _candidates(self, phrase: str) -> dict[str, float]:
        """The noun senses of the whole phrase, with log odds of which the best is 0."""
        odds: dict[str, float] = {}
        spellings = list(self.wordnet.spellings(phrase))
        compounds = (self._compound.get(lemma.replace("-", "")) for lemma in spellings)
        for lemma in dict.fromkeys([*spellings, *filter(None, compounds)]):
            if self.wordnet.canonical(f"{lemma}.n.01"):  # Few are.
                found = self.log_odds(lemma, "n").items()
                odds = {sense: value + IF_RESPELT * bool(odds) for sense, value in found} | odds
        return best_at_zero(odds)

    def _count_kinds(self, sense: str) -> int:
        return 1 + sum(map(self.kinds, self.children.get(sense, ())))

    def _descends_from_physical_entity(self, noun: str) -> bool:
        parents = self.wordnet.synsets[noun].parents
        return noun == "physical_entity.n.01" or any(map(self._is_physical, parents))


def best_at_zero(log_odds: dict[str, float]) -> dict[str, float]:
    best = max(log_odds.values(), default=0)
    return {sense: value - best for sense, value in log_odds.items()}
