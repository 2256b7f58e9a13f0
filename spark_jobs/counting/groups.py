"""The types that count groups of words: a label with its ancestors, or a synset's lemmas.

With a row of G per group and the groups' counts in n, such a type is G'nG.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from spark_jobs.counting.hypernyms import wordnet_ancestors
from vico._runtime.garbage import collector_paused
from vico.formats.counts_files import Use, UseKind
from vico.lexicon.incidence import incidence
from vico.lexicon.inventory import Inventory
from vico.lexicon.senses import Company, Query, choose_senses, commonest
from vico.lexicon.ties import Ties
from vico.lexicon.wordnet import WordNet, lemma_of
from vico.lexicon.words import normalize

UNKNOWN_SYNSET = "synsets that WordNet lacks, taken as the words of their names"
NO_ANCESTORS = "labels with no hypernym"

ContextAmong = Callable[[list[str]], sparse.csr_matrix]  # sorted labels to their context counts


class Groups(NamedTuple):
    members: sparse.csr_matrix  # G
    counts: NDArray[np.int64]  # n

    def pairs(self, block: int = 0, blocks: int = 1) -> sparse.csr_matrix:
        """Every `blocks`-th row of G'nG, in whole numbers."""
        own = self.members.T.tocsr()[block::blocks]
        own.data = own.data * self.counts[own.indices]
        product = own @ self.members
        if product.dtype != np.int64:
            product.data = product.data.round().astype(np.int64)
            product.eliminate_zeros()
        return product


@dataclass
class Grouping:
    words: list[str] = field(default_factory=list)  # sorted: the columns of every G
    types: dict[str, Groups] = field(default_factory=dict)
    word_of_sense: dict[str, str] = field(default_factory=dict)
    notes: Counter[tuple[str, str]] = field(default_factory=Counter)

    def among(self, vocabulary: Sequence[str]) -> dict[str, Groups]:
        """The types, with a column for each word of a larger vocabulary."""
        if not self.types:
            return {}
        place = incidence([[word] for word in self.words], vocabulary)
        return {
            name: Groups(groups.members @ place, groups.counts)
            for name, groups in self.types.items()
        }


def by_parts(wordnet: WordNet | None, uses: Counter[Use], synonyms: bool) -> Grouping:
    """The paper's groups: a synset brings the parts of its lemmas. Also those of a taxonomy."""
    grouping = Grouping()

    def parts(synsets: Collection[str]) -> list[str]:
        return [word for name in synsets for word in wordnet.words(name)] if wordnet else []

    lineages = []
    for (kind, label, sense, ancestors), images in uses.items():
        above = list(ancestors)
        if wordnet and kind != UseKind.TAXONOMY:
            if sense in wordnet.synsets:
                above = parts(wordnet.ancestors(sense) | ({sense} if not label else set()))
            else:
                if sense:
                    grouping.notes[UNKNOWN_SYNSET, sense] += images
                above = parts(wordnet_ancestors(wordnet, normalize(lemma_of(sense)) or label))
        if not above:
            grouping.notes[NO_ANCESTORS, label] += images
        lineages.append([label, *above] if label else above)
    sets = {"object_hypernym": (lineages, list(uses.values()))}
    if wordnet and synonyms:
        sets["synonym"] = [parts([name]) for name in wordnet.synsets], [1] * len(wordnet.synsets)
    grouping.words = sorted({word for rows, _ in sets.values() for row in rows for word in row})
    for name, (rows, counts) in sets.items():
        if rows:
            grouping.types[name] = Groups(incidence(rows, grouping.words), np.array(counts))
    return grouping


@collector_paused()
def by_senses(
    wordnet: WordNet, uses: Counter[Use], synonyms: bool, context_among: ContextAmong
) -> Grouping:
    """A synset brings its whole lemmas, each as strongly as it is tied to that sense."""
    inventory, grouping = Inventory(wordnet), Grouping()
    uses = Counter(dict(sorted(uses.items())))  # The order of a sum of floats must not vary.
    sense_of = _senses(inventory, uses, context_among)
    # A synset that a source names can be asked for, even if its label was given another sense.
    overruled = {use.sense for use in uses if use.sense in wordnet.synsets} - {*sense_of.values()}
    for sense in sorted(overruled):
        uses[use := Use(UseKind.CLASS, "", sense)], sense_of[use] = 1, sense

    lineage_of = {sense: inventory.lineage(sense) for sense in set(sense_of.values())}
    senses = sorted(set().union(*lineage_of.values()))
    senses_of_label: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for use, sense in sense_of.items():
        if use.label:
            senses_of_label[use.label][sense] += uses[use]
    lineages = incidence([lineage_of.get(sense_of.get(use, ""), ()) for use in uses], senses)
    counts = np.array([*uses.values()], np.int64)
    ties = Ties(
        inventory, dict(zip(senses, (lineages.T @ counts).tolist(), strict=True)), senses_of_label
    )

    own_words = [{use.label, *use.ancestors} - {""} for use in uses]
    lemmas = [{*inventory.lemmas(name)} for name in wordnet.synsets] if synonyms else []
    words = grouping.words = sorted(set().union(*own_words, *ties.strengths.values(), *lemmas))
    if uses:
        members = lineages @ _strengths([ties.strengths[sense] for sense in senses], words)
        members = (members + incidence(own_words, words)).minimum(1)
        grouping.types["object_hypernym"] = Groups(members, counts)
    if synonyms:
        grouping.types["synonym"] = Groups(incidence(lemmas, words), np.ones(len(lemmas), np.int64))

    grouping.word_of_sense = _by_every_name(wordnet, ties.word_of)
    for use, count in uses.items():
        if use.sense and use.sense not in wordnet.synsets:
            grouping.notes[UNKNOWN_SYNSET, use.sense] += count
            grouping.word_of_sense.setdefault(use.sense, use.label)
        if not (use in sense_of or use.ancestors or use.kind == UseKind.MAPPED_ATTRIBUTE):
            grouping.notes[NO_ANCESTORS, use.label] += count
    return grouping


def pairs_among(
    labels: Sequence[str], words: Sequence[str], pairs: sparse.spmatrix | None
) -> sparse.csr_matrix:
    """The rows and columns of `pairs` for `labels`, which are zeros where `words` lacks one."""
    if pairs is None:
        return sparse.csr_matrix((len(labels),) * 2, dtype=np.int64)
    known = set(words)
    picked = incidence([known.intersection([label]) for label in labels], words)
    return (picked @ pairs @ picked.T).tocsr()


def _senses(
    inventory: Inventory, uses: Counter[Use], context_among: ContextAmong
) -> dict[Use, str]:
    sense_of, queries, images = {}, {}, Counter[str]()
    for use, count in uses.items():
        known = use.sense if use.sense in inventory.wordnet.synsets else ""
        if use.kind in (UseKind.OBJECT, UseKind.MAPPED_OBJECT):
            name = use.label if known else normalize(lemma_of(use.sense)) or use.label
            queries[use] = Query(name, known, is_certain=use.kind == UseKind.OBJECT)
            images[use.label] += count
        elif known:
            sense_of[use] = known
        elif use.kind == UseKind.MAPPED_ATTRIBUTE and (odds := inventory.candidates(use.label)):
            sense_of[use] = max(odds, key=odds.__getitem__)
    if queries:
        labels = commonest(images)
        chosen = choose_senses(inventory, queries.values(), Company(labels, context_among(labels)))
        sense_of |= {use: chosen[query] for use, query in queries.items() if query in chosen}
    return sense_of


def _strengths(ties: Sequence[Mapping[str, float]], words: Sequence[str]) -> sparse.csr_matrix:
    matrix = incidence(ties, words)
    matrix.data = np.array([tied[word] for tied in ties for word in sorted(tied)], float)
    return matrix


def _by_every_name(wordnet: WordNet, word_of: dict[str, str]) -> dict[str, str]:
    others = (wordnet.aliases | wordnet.noun_of_id).items()
    return word_of | {name: word_of[sense] for name, sense in others if sense in word_of}
