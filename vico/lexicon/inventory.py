"""What WordNet alone says of a label's senses: which it may have, and how likely each one is."""

from functools import cache, partial

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from vico.lexicon import wordnet as database
from vico.lexicon.wordnet import WordNet, all_ancestors, linked
from vico.lexicon.wordnet_files import NOUN, QUALITY

Odds = dict[int, float]  # logarithms, by synset

# Terms of a sense's log odds, chosen on the senses that LVIS and ADE20K give.
PER_LOG_TAGS, PER_LOG_NUMBER = 0.5, -0.15
# A label that covers a kingdom seldom means less.
PER_LOG_KINDS, PER_SQUARED_LOG_KINDS = 0.25, 0.04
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
_MOST_ANCESTORS = 20  # in one chain


class Inventory:
    """A synset is its row in WordNet's table."""

    def __init__(self, wordnet: WordNet) -> None:
        self.wordnet = wordnet
        table, senses = wordnet.table, wordnet.sense_table
        is_noun = table.parts == NOUN
        self.children = sparse.csr_matrix(table.parents.multiply(is_noun[:, None]).T, dtype=float)
        self.children.eliminate_zeros()
        self.log_kinds = np.log(_summed_along(self.children, np.ones(len(is_noun))))
        self.log_odds_of_sense = self._weigh_senses()

        self._senses_of = sparse.csr_matrix(
            (senses.numbers, (senses.synsets, np.arange(len(senses.synsets))))
        )
        self._lemmas: list[str] = senses.lemmas.to_pylist()
        in_order = self._senses_of.indices[: self._senses_of.indptr[is_noun.sum()]]
        compounds = senses.lemmas.take(in_order)
        compounds = compounds.filter(pc.invert(pc.ascii_is_alpha(compounds)))
        closed = pc.replace_substring(pc.replace_substring(compounds, "_", ""), "-", "")
        # From wetsuit to wet_suit.
        self._compound = dict(zip(closed.to_pylist(), compounds.to_pylist(), strict=True))
        self._nouns = wordnet.lemmas_of_part("n")
        above = (table.parents + table.describes).tocoo()
        # That a length is a quantity, as a day is, would put `long` beside `night`.
        above.data &= (table.topics[above.row] != QUALITY) | (
            table.topics[above.col] != database.QUANTITY
        )
        above.eliminate_zeros()
        self._links_up = cache(partial(linked, above.tocsr()))
        self.candidates = cache(self._candidates)
        self._with_ancestors = cache(self._find_with_ancestors)

    def lemmas(self, synset: int) -> list[str]:
        return [self._lemmas[sense] for sense in linked(self._senses_of, synset)]

    def lineage(self, synset: int) -> set[int]:
        """The synset, its ancestors, and the root of its topic with that root's ancestors."""
        above = [*self._links_up(synset)]
        root = _ROOT_OF_TOPIC.get(int(self.wordnet.table.topics[synset]))
        if root in self.wordnet.row_of:
            above.append(self.wordnet.row_of[root])
        return {synset}.union(*map(self._with_ancestors, above))

    def named(self, label: str) -> int | None:
        """The synset of a label that is its name or its ImageNet id."""
        if not label[-1:].isdigit():
            return None
        wordnet = self.wordnet
        name = wordnet.canonical(label.replace(" ", "_")) or wordnet.noun_of_id.get(label)
        return wordnet.row_of[name] if name else None

    def material(self, label: str) -> int | None:
        """The substance that the label names most often in WordNet's corpus, if it ever does."""
        senses, table = self.wordnet.sense_rows(label.replace(" ", "_")), self.wordnet.sense_table
        is_substance = self.wordnet.table.topics[table.synsets[senses]] == database.SUBSTANCE
        tags = table.times_tagged[senses] * is_substance
        return int(table.synsets[senses][tags.argmax()]) if tags.any() else None

    def log_odds(self, lemma: str, part: str) -> Odds:
        """Of each of a lemma's senses in one part of speech, as the label of something seen."""
        senses = self.wordnet.sense_rows(lemma, part)
        synsets = self.wordnet.sense_table.synsets[senses].tolist()
        return dict(zip(synsets, self.log_odds_of_sense[senses].tolist(), strict=True))

    def _candidates(self, phrase: str) -> Odds:
        """The noun senses of the whole phrase, with log odds of which the best is 0."""
        odds: Odds = {}
        spellings = list(self.wordnet.spellings(phrase))
        compounds = [self._compound.get(lemma.replace("-", ""), "") for lemma in spellings]
        for lemma in dict.fromkeys(filter(self._nouns.__contains__, spellings + compounds)):
            found = self.log_odds(lemma, "n").items()
            odds = {sense: value + IF_RESPELT * bool(odds) for sense, value in found} | odds
        return odds and best_at_zero(odds)

    def _find_with_ancestors(self, synset: int) -> set[int]:
        return {synset} | all_ancestors(synset, self._links_up)

    def _weigh_senses(self) -> NDArray[np.float64]:
        table, senses = self.wordnet.table, self.wordnet.sense_table
        is_root = np.zeros(len(table.parts))
        if (root := self.wordnet.row_of.get("physical_entity.n.01")) is not None:
            is_root[root] = 1
        is_physical = _summed_along(self.children.T, is_root) > 0
        by_topic = np.array([BY_TOPIC.get(topic, 0) for topic in range(table.topics.max() + 1)])
        of_synset = (
            (PER_LOG_KINDS + PER_SQUARED_LOG_KINDS * self.log_kinds) * self.log_kinds
            + by_topic[table.topics]
            + IF_PHYSICAL * is_physical
            + IF_INSTANCE * table.is_instance
        )
        # A show-off is a "hot dog".
        is_figure = (table.topics[senses.synsets] == database.PERSON) & (senses.times_tagged == 0)
        return np.asarray(
            of_synset[senses.synsets]
            + PER_LOG_TAGS * np.log1p(senses.times_tagged)
            + PER_LOG_NUMBER * np.log(senses.numbers)
            + IF_FIRST_LEMMA * senses.is_first_lemma
            + IF_FIGURE * is_figure
        )


def best_at_zero(odds: Odds) -> Odds:
    best = max(odds.values(), default=0)
    return {sense: value - best for sense, value in odds.items()}


def likeliest(odds: Odds) -> int:
    return max(odds, key=odds.__getitem__)


def _summed_along(links: sparse.spmatrix, values: np.ndarray) -> np.ndarray:
    """Each synset's value, plus those at the end of every chain of links from it."""
    sums = values
    for _ in range(_MOST_ANCESTORS):
        sums = values + links @ sums
    return sums
