"""The types that count groups of words: a label with its ancestors, or a synset's lemmas.

With a row of G per group and the groups' counts in n, such a type is G'nG.
"""

from collections import Counter
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from spark_jobs.counting.hypernyms import wordnet_ancestors
from spark_jobs.counting.pairs import mirrored, ones_at
from vico._runtime.garbage import collector_paused
from vico.formats.counts_files import Use, UseKind
from vico.lexicon.incidence import incidence, sorted_codes
from vico.lexicon.inventory import Inventory
from vico.lexicon.senses import (
    NO_SYNSET,
    Query,
    choose_attribute_senses,
    choose_senses,
)
from vico.lexicon.ties import LabelUses, tie
from vico.lexicon.wordnet import WordNet
from vico.lexicon.words import lemma_of, normalize

UNKNOWN_SYNSET = "synsets that WordNet lacks, taken as the words of their names"
NO_ANCESTORS = "labels with no hypernym"

ContextAmong = Callable[[list[str]], sparse.csr_matrix]  # sorted labels to their upper triangle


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
    # Sorted: the columns of every G.
    words: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    types: dict[str, Groups] = field(default_factory=dict)
    word_of_sense: dict[str, str] = field(default_factory=dict)
    notes: Counter[tuple[str, str]] = field(default_factory=Counter)

    def among(self, vocabulary: pa.Array) -> dict[str, Groups]:
        """The types, with a column for each word of a larger vocabulary."""
        if not self.types:
            return {}
        place, widened = pc.index_in(self.words, vocabulary).to_numpy(), {}
        for name, (members, counts) in self.types.items():
            arrays = (members.data, place[members.indices], members.indptr)
            widened[name] = Groups(
                sparse.csr_matrix(arrays, (len(counts), len(vocabulary))), counts
            )
        return widened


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
    words = sorted({word for rows, _ in sets.values() for row in rows for word in row})
    grouping.words = pa.array(words, pa.string())
    for name, (rows, counts) in sets.items():
        if rows:
            grouping.types[name] = Groups(incidence(rows, words), np.array(counts))
    return grouping


@collector_paused()
def by_senses(
    wordnet: WordNet, uses: Counter[Use], synonyms: bool, context_among: ContextAmong
) -> Grouping:
    """A synset brings its whole lemmas, each as strongly as it is tied to that sense."""
    grouping = Grouping()
    if not (uses or synonyms):
        return grouping
    inventory = Inventory(wordnet)
    listed = sorted(uses)  # The order of a sum of floats must not vary.
    chosen = _senses(inventory, uses, context_among)
    # A synset that a source names can be asked for, even if its label was given another sense.
    named = {wordnet.row_of.get(use.sense, NO_SYNSET) for use in listed} - {NO_SYNSET}
    overruled = sorted(named - {*chosen.values()})
    synset = np.array([chosen.get(use, NO_SYNSET) for use in listed] + overruled, int)
    counts = np.array([uses[use] for use in listed] + [1] * len(overruled), np.int64)

    lineages = _lineages(inventory, synset)
    labelled = [at for at, use in enumerate(listed) if use.label and use in chosen]
    labels = LabelUses([listed[at].label for at in labelled], synset[labelled], counts[labelled])
    ties = tie(inventory, lineages.T @ counts, labels)

    own = [
        (at, word) for at, use in enumerate(listed) for word in (use.label, *use.ancestors) if word
    ]
    lemmas = pc.replace_substring(wordnet.sense_table.lemmas[: None if synonyms else 0], "_", " ")
    texts = [ties.words, pa.array([word for _, word in own], pa.string()), lemmas]
    codes, grouping.words = sorted_codes(pa.concat_arrays(texts))
    tied, own_word, lemma = np.split(codes, np.cumsum([*map(len, texts[:2])]))
    by_synset = (len(wordnet.names), len(grouping.words))
    if uses:
        members = lineages @ sparse.csr_matrix((ties.strengths, (ties.synsets, tied)), by_synset)
        strength, own_row = np.ones(len(counts)), np.array([at for at, _ in own], int)
        strength[labelled] = ties.of_uses
        members += sparse.diags(strength) @ ones_at(own_row, own_word, members.shape)
        grouping.types["object_hypernym"] = Groups(members.minimum(1), counts)
    if synonyms:
        members = ones_at(wordnet.sense_table.synsets, lemma, by_synset).astype(np.int64)
        grouping.types["synonym"] = Groups(members, np.ones(by_synset[0], np.int64))

    names, meant = wordnet.names_of(np.fromiter(ties.word_of, int))
    grouping.word_of_sense = dict(
        zip(names, map(ties.word_of.__getitem__, meant.tolist()), strict=True)
    )
    _note_gaps(grouping, wordnet, uses, chosen)
    return grouping


def _note_gaps(
    grouping: Grouping, wordnet: WordNet, uses: Mapping[Use, int], chosen: Container[Use]
) -> None:
    for use, count in uses.items():
        if use.sense and use.sense not in wordnet.row_of:
            grouping.notes[UNKNOWN_SYNSET, use.sense] += count
            earlier = grouping.word_of_sense.get(use.sense, use.label)
            grouping.word_of_sense[use.sense] = min(earlier, use.label)  # in any order of uses
        if not (use in chosen or use.ancestors or use.kind == UseKind.MAPPED_ATTRIBUTE):
            grouping.notes[NO_ANCESTORS, use.label] += count


def _senses(
    inventory: Inventory, uses: Counter[Use], context_among: ContextAmong
) -> dict[Use, int]:
    sense_of, queries, attributes, images = {}, {}, {}, Counter[str]()
    for use, count in uses.items():
        known = inventory.wordnet.row_of.get(use.sense, NO_SYNSET)
        if use.kind in (UseKind.OBJECT, UseKind.MAPPED_OBJECT):
            name = use.label
            if use.sense and known == NO_SYNSET:  # The name of an unknown synset still says much.
                name = normalize(lemma_of(use.sense)) or name
            queries[use] = Query(name, known, is_certain=use.kind == UseKind.OBJECT)
            images[use.label] += count
        elif use.kind == UseKind.MAPPED_ATTRIBUTE:
            attributes[use] = Query(use.label, known)
        elif known != NO_SYNSET:
            sense_of[use] = known
    chosen = choose_attribute_senses(inventory, attributes.values())
    sense_of |= {use: chosen[query] for use, query in attributes.items() if query in chosen}
    if queries:
        chosen = choose_senses(
            inventory, queries.values(), images, lambda labels: mirrored(context_among(labels))
        )
        sense_of |= {use: chosen[query] for use, query in queries.items() if query in chosen}
    return sense_of


def _lineages(inventory: Inventory, synsets: np.ndarray) -> sparse.csr_matrix:
    """A row for each, which is empty for NO_SYNSET, and a column for each of WordNet's synsets."""
    distinct, places = np.unique(synsets, return_inverse=True)
    sets = [() if one == NO_SYNSET else inventory.lineage(one) for one in distinct.tolist()]
    rows = np.repeat(np.arange(len(sets)), [*map(len, sets)])
    shape = (len(sets), len(inventory.wordnet.names))
    return ones_at(rows, np.fromiter(chain.from_iterable(sets), np.int32), shape)[places]
