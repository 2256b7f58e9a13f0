"""Choosing each label's sense: a mouse that is seen with keyboards is no rodent.

A sense is described by its definition and its relatives in WordNet. It gains by how much of that
description it shares with the labels that its own label is seen with, as in Lesk's algorithm,
and by how many of those labels are of its topic, such as artifacts or animals.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from vico.lexicon.incidence import incidence
from vico.lexicon.inflections import heads
from vico.lexicon.inventory import Inventory, Odds, best_at_zero, likeliest
from vico.lexicon.wordnet import all_ancestors, linked
from vico.lexicon.wordnet_files import ADJECTIVE, NOUN

MOST_LABELS = 4000  # Company is weighed for the commonest labels; a rarer one follows its head.
PARTNERS = 30
NO_SYNSET = -1
_LABELS_AT_ONCE = 32  # so that their companies' descriptions stay in the processor's cache
# In log odds:
PER_COMPANY_COSINE = 17.0
PER_LOG_TOPIC_SHARE, LEAST_TOPIC_SHARE = 0.5, 0.03
IF_SUGGESTED = 1.75
PER_LOG_KINDS_OF_HEAD = 0.2  # A modifier picks one kind of many, as in `potted plant`.
IF_HEAD_OF_KNOWN_PHRASE = -2.5  # A `yellow jacket` is a wasp, unless it is seen with trousers.
IF_SENSE_OF_HEAD_LABEL = 4.0

_WORD = re.compile("[a-z]{3,}")
_FUNCTION_WORDS = {"the", "and", "for", "with", "that", "which", "are", "from", "used", "usually",
                   "especially", "having", "its", "any", "one", "some"}  # fmt: skip


class Query(NamedTuple):
    label: str
    suggested: int = NO_SYNSET
    is_certain: bool = False  # Visual Genome's map is not: to it a mug is a fool.


def choose_senses(
    inventory: Inventory,
    queries: Iterable[Query],
    images_of_label: Mapping[str, int],
    context_among: Callable[[list[str]], sparse.csr_matrix],
) -> dict[Query, int]:
    """A query is left out if WordNet knows neither the label nor its head.

    `context_among` gives, for sorted labels, the symmetric counts of images that hold both.
    """
    ranked = sorted(images_of_label, key=lambda label: (-images_of_label[label], label))
    labels = sorted(common := set(ranked[:MOST_LABELS]))
    with ThreadPoolExecutor(1) as beside:  # One of these is all Python, and the other all arrays.
        priors = beside.submit(_priors, inventory, sorted(set(queries)))
        partners = _partners(context_among(labels))
    odds = priors.result()
    with_company = {query: odds[query] for query in odds if query.label in common}
    _add_company(inventory, with_company, labels, partners)
    chosen = {query: likeliest(odds[query]) for query in with_company}
    sense_of_label = {query.label: sense for query, sense in chosen.items()}
    for query in odds.keys() - chosen.keys():
        if not inventory.candidates(query.label):
            head = next(filter(sense_of_label.__contains__, heads(query.label)), "")
            if (followed := sense_of_label.get(head, NO_SYNSET)) in odds[query]:
                odds[query][followed] += IF_SENSE_OF_HEAD_LABEL
        chosen[query] = likeliest(odds[query])
    return chosen


def choose_attribute_senses(inventory: Inventory, queries: Iterable[Query]) -> dict[Query, int]:
    """Attributes have no company. Each keeps the sense of Visual Genome's map, but for two kinds
    of slip: to that map `concrete` is the opposite of abstract, and `lime green` is a tree."""
    chosen, parts = {}, inventory.wordnet.table.parts
    quality_of_word: dict[str, int] = {}
    for query in sorted(sorted(set(queries)), key=lambda one: " " in one.label):  # phrases last
        label, synset, _ = query
        if synset != NO_SYNSET and parts[synset] != NOUN:
            material = inventory.material(label)
            chosen[query] = synset if material is None else material
            if material is None and parts[synset] == ADJECTIVE:
                quality_of_word[label] = synset
        elif (last := label.rpartition(" ")[2]) in quality_of_word and not inventory.candidates(
            label
        ):
            chosen[query] = quality_of_word[last]
        elif synset != NO_SYNSET:
            chosen[query] = synset
        elif odds := inventory.candidates(label):
            chosen[query] = likeliest(odds)
    return chosen


def _priors(inventory: Inventory, queries: Iterable[Query]) -> dict[Query, Odds]:
    as_head = cache(partial(_as_head, inventory))
    return {query: odds for query in queries if (odds := _prior(inventory, query, as_head))}


def _prior(inventory: Inventory, query: Query, as_head: Callable[[str], Odds]) -> Odds:
    label, suggested, is_certain = query
    is_suggested = suggested != NO_SYNSET
    if (named := suggested if is_certain and is_suggested else inventory.named(label)) is not None:
        return {named: 0.0}
    whole = inventory.candidates(label)
    shorter = () if label.isalpha() else heads(label)
    head = next((head for head in shorter if head != label and inventory.candidates(head)), "")
    of_head = as_head(head) if head else {}
    if whole and of_head:
        # A polar bear is a bear either way, so only a phrase that means something else has rivals.
        is_kind = not of_head.keys().isdisjoint(inventory.lineage(likeliest(whole)))
        rivals = {} if is_kind else of_head
        odds = {sense: value + IF_HEAD_OF_KNOWN_PHRASE for sense, value in rivals.items()} | whole
    else:
        odds = dict(whole or of_head or inventory.log_odds(label.replace(" ", "-"), "a"))
    if suggested in whole or (is_suggested and not whole):
        odds[suggested] = odds.get(suggested, -IF_SUGGESTED - 1) + IF_SUGGESTED
    return odds


def _as_head(inventory: Inventory, head: str) -> Odds:
    raised = {
        sense: value + PER_LOG_KINDS_OF_HEAD * inventory.log_kinds[sense]
        for sense, value in inventory.candidates(head).items()
    }
    return best_at_zero(raised)


def _add_company(
    inventory: Inventory, odds: dict[Query, Odds], labels: list[str], partners: sparse.csr_matrix
) -> None:
    options = [(query, sense) for query in odds for sense in odds[query]]
    if not options:
        return
    position = {label: index for index, label in enumerate(labels)}
    label_of = np.array([position[query.label] for query, _ in options])
    senses, sense_of = np.unique([sense for _, sense in options], return_inverse=True)
    shares = np.exp([odds[query][sense] for query, sense in options])
    shares /= np.bincount(label_of, shares)[label_of]
    mixtures = sparse.csr_matrix((shares, (label_of, sense_of)), (len(position), len(senses)))

    described = [*_descriptions(inventory, senses.tolist()), *map(_terms, labels)]
    bags = incidence(described, sorted(set().union(*described))).astype(float)
    labels_with_term = np.ravel((mixtures @ bags[: len(senses)]).sum(axis=0))
    bags = bags @ sparse.diags(np.log((1 + len(position)) / (1 + labels_with_term)))
    bags = (sparse.diags(1 / _lengths(bags)) @ bags).tocsr()
    of_senses, of_own_words = bags[: len(senses)], bags[len(senses) :]
    of_labels = mixtures @ of_senses + of_own_words
    cosines = _cosines_with_company(partners, of_labels, label_of, of_senses[sense_of])

    topic_of = inventory.wordnet.table.topics[senses]
    topics = partners @ (mixtures @ np.eye(topic_of.max() + 1)[topic_of])
    topic_shares = topics[label_of, topic_of[sense_of]] + LEAST_TOPIC_SHARE

    gains = PER_COMPANY_COSINE * cosines + PER_LOG_TOPIC_SHARE * np.log(topic_shares)
    for (query, sense), gain in zip(options, gains.tolist(), strict=True):
        odds[query][sense] += gain


def _descriptions(inventory: Inventory, synsets: list[int]) -> Iterator[set[str]]:
    wordnet = inventory.wordnet

    @cache
    def definition(synset: int) -> set[str]:
        gloss = wordnet.table.lines[synset].as_py().partition("|")[2]
        gloss = gloss.partition('"')[0]  # less the examples
        return _terms(" ".join([gloss, *inventory.lemmas(synset)]))

    @cache
    def ancestry(synset: int) -> set[str]:
        above = all_ancestors(synset, partial(linked, wordnet.table.parents))
        return {wordnet.names[one] for one in (synset, *above)}

    for synset in synsets:
        parents = linked(wordnet.table.parents, synset)
        kinds = chain.from_iterable(map(inventory.lemmas, linked(inventory.children, synset)))
        terms = _terms(" ".join(kinds)) | definition(synset) | {wordnet.names[synset]}
        yield terms.union(*map(definition, parents), *map(ancestry, parents))


def _terms(text: str) -> set[str]:
    words = set(_WORD.findall(text.lower())) - _FUNCTION_WORDS
    return {word.removesuffix("s") for word in words}


def _partners(context: sparse.csr_matrix) -> sparse.csr_matrix:
    """Each label's shares of its strongest partners: those both frequent with it and particular."""
    pairs, totals = context.tocoo(), np.ravel(context.sum(axis=1)).astype(float)
    pmi = np.log(pairs.data * totals.sum() / totals[pairs.row] / totals[pairs.col])
    strength = pmi * np.sqrt(pairs.data) * (pairs.row != pairs.col)
    floors = np.zeros(len(totals))  # Sorting only what can be among the best is much quicker.
    for label in np.flatnonzero(np.diff(context.indptr) > PARTNERS):
        own = strength[context.indptr[label] : context.indptr[label + 1]]
        floors[label] = np.partition(own, -PARTNERS)[-PARTNERS]
    kept = np.flatnonzero((strength > 0) & (strength >= floors[pairs.row]))
    rows, columns, strength = pairs.row[kept], pairs.col[kept], strength[kept]
    order = np.lexsort((columns, -strength, rows))
    best = order[np.arange(len(order)) - np.searchsorted(rows[order], rows[order]) < PARTNERS]
    rows, columns, strength = rows[best], columns[best], strength[best]
    shares = strength / np.bincount(rows, strength)[rows]
    return sparse.csr_matrix((shares, (rows, columns)), context.shape)


def _cosines_with_company(
    partners: sparse.csr_matrix,
    of_labels: sparse.csr_matrix,
    label_of: NDArray[np.intp],
    of_options: sparse.csr_matrix,
) -> NDArray[np.float64]:
    """Of each option's description with that of its label's partners. `label_of` is sorted."""
    entries = of_options.tocoo()
    labels, found = label_of[entries.row], []
    for start in range(0, partners.shape[0], _LABELS_AT_ONCE):
        first, last = np.searchsorted(labels, [start, start + _LABELS_AT_ONCE])
        of_company = partners[start : start + _LABELS_AT_ONCE] @ of_labels
        rows, terms = labels[first:last] - start, entries.col[first:last]
        found.append(of_company.toarray()[rows, terms] / _lengths(of_company)[rows])
    products = np.concatenate(found) * entries.data
    return np.bincount(entries.row, products, len(label_of)).astype(float)


def _lengths(matrix: sparse.csr_matrix) -> NDArray[np.float64]:
    """Of its rows, or 1 for an empty one. SciPy's `power` would first sort each row."""
    squares = sparse.csr_matrix((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
    lengths = np.sqrt(squares @ np.ones(matrix.shape[1]))
    return np.where(lengths > 0, lengths, 1)
