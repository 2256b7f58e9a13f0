"""Choosing each label's sense: a mouse that is seen with keyboards is no rodent.

A sense is described by its definition and its relatives in WordNet. It gains by how much of that
description it shares with the labels that its own label is seen with, as in Lesk's algorithm,
and by how many of those labels are of its topic, such as artifacts or animals.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from vico.lexicon.incidence import incidence
from vico.lexicon.inflections import heads
from vico.lexicon.inventory import Inventory, best_at_zero

MOST_LABELS = 4000  # Company is weighed for the commonest labels; a rarer one follows its head.
PARTNERS = 30
# In log odds:
PER_COMPANY_COSINE = 17.0
PER_LOG_TOPIC_SHARE, LEAST_TOPIC_SHARE = 0.5, 0.03
IF_SUGGESTED = 1.75
PER_LOG_KINDS_OF_HEAD = 0.2  # A modifier picks one kind of many, as in `potted plant`.
IF_HEAD_OF_KNOWN_PHRASE = -2.5  # A `yellow jacket` is a wasp, unless it is seen with trousers.
IF_SENSE_OF_HEAD_LABEL = 4.0

_FUNCTION_WORDS = {"the", "and", "for", "with", "that", "which", "are", "from", "used", "usually",
                   "especially", "having", "its", "any", "one", "some"}  # fmt: skip


class Company(NamedTuple):
    labels: Sequence[str]
    context: sparse.csr_matrix  # symmetric: the images that hold both labels


class Query(NamedTuple):
    label: str
    suggested: str = ""  # a sense
    is_certain: bool = False  # Visual Genome's map is not: to it a mug is a fool.


def commonest(images_of_label: Mapping[str, int]) -> list[str]:
    """The labels whose company is wanted, sorted."""
    ranked = sorted(images_of_label, key=lambda label: (-images_of_label[label], label))
    return sorted(ranked[:MOST_LABELS])


def choose_senses(
    inventory: Inventory, queries: Iterable[Query], company: Company
) -> dict[Query, str]:
    """A query is left out if WordNet knows neither the label nor its head."""
    as_head = cache(partial(_as_head, inventory))
    priors = ((query, _prior(inventory, query, as_head)) for query in sorted(set(queries)))
    odds = {query: found for query, found in priors if found}
    common = set(company.labels)
    _add_company(
        inventory, {query: odds[query] for query in odds if query.label in common}, company
    )
    chosen = {query: _best(odds[query]) for query in odds if query.label in common}
    sense_of_label = {query.label: sense for query, sense in chosen.items()}
    for query in odds.keys() - chosen.keys():
        followed = next(filter(None, map(sense_of_label.get, heads(query.label))), "")
        if followed in odds[query] and not inventory.candidates(query.label):
            odds[query][followed] += IF_SENSE_OF_HEAD_LABEL
        chosen[query] = _best(odds[query])
    return chosen


def _best(odds: dict[str, float]) -> str:
    return max(odds, key=odds.__getitem__)


def _prior(
    inventory: Inventory, query: Query, as_head: Callable[[str], dict[str, float]]
) -> dict[str, float]:
    label, suggested, is_certain = query
    if named := (is_certain and suggested) or inventory.named(label):
        return {named: 0.0}
    whole = inventory.candidates(label)
    head = next((head for head in heads(label) if head != label and inventory.candidates(head)), "")
    of_head = as_head(head) if head else {}
    if whole and of_head:
        # A polar bear is a bear either way, so only a phrase that means something else has rivals.
        is_kind = not of_head.keys().isdisjoint(inventory.lineage(_best(whole)))
        rivals = {} if is_kind else of_head
        odds = {sense: value + IF_HEAD_OF_KNOWN_PHRASE for sense, value in rivals.items()} | whole
    else:
        odds = dict(whole or of_head or inventory.log_odds(label.replace(" ", "-"), "a"))
    if suggested in whole or (suggested and not whole):
        odds[suggested] = odds.get(suggested, -IF_SUGGESTED - 1) + IF_SUGGESTED
    return odds


def _as_head(inventory: Inventory, head: str) -> dict[str, float]:
    raised = {
        sense: value + PER_LOG_KINDS_OF_HEAD * math.log(inventory.kinds(sense))
        for sense, value in inventory.candidates(head).items()
    }
    return best_at_zero(raised)


def _add_company(
    inventory: Inventory, odds: dict[Query, dict[str, float]], company: Company
) -> None:
    options = [(query, sense) for query in odds for sense in odds[query]]
    if not options:
        return
    position = {label: index for index, label in enumerate(company.labels)}
    label_of = np.array([position[query.label] for query, _ in options])
    senses, sense_of = np.unique([sense for _, sense in options], return_inverse=True)
    shares = np.exp([odds[query][sense] for query, sense in options])
    shares /= np.bincount(label_of, shares)[label_of]
    mixtures = sparse.csr_matrix((shares, (label_of, sense_of)), (len(position), len(senses)))

    partners = _partners(company.context)

    terms = cache(_terms)
    described = [_description(inventory, sense, terms) for sense in senses.tolist()]
    described += map(terms, company.labels)
    bags = incidence(described, sorted(frozenset().union(*described))).astype(float)
    labels_with_term = np.ravel((mixtures @ bags[: len(senses)]).sum(axis=0))
    bags = _unit_rows(bags @ sparse.diags(np.log((1 + len(position)) / (1 + labels_with_term))))
    of_senses, of_own_words = bags[: len(senses)], bags[len(senses) :]
    of_company = _unit_rows(partners @ (mixtures @ of_senses + of_own_words))
    cosines = _row_products(of_company, label_of, of_senses[sense_of])

    topic_of = np.array([inventory.wordnet.synsets[sense].topic for sense in senses.tolist()])
    topics = partners @ (mixtures @ np.eye(topic_of.max() + 1)[topic_of])
    topic_shares = topics[label_of, topic_of[sense_of]] + LEAST_TOPIC_SHARE

    gains = PER_COMPANY_COSINE * cosines + PER_LOG_TOPIC_SHARE * np.log(topic_shares)
    for (query, sense), gain in zip(options, gains.tolist(), strict=True):
        odds[query][sense] += gain


def _description(
    inventory: Inventory, sense: str, terms: Callable[[str], frozenset[str]]
) -> frozenset[str]:
    synsets = inventory.wordnet.synsets
    defined = (sense, *synsets[sense].parents)
    texts = [synsets[name].gloss.partition('"')[0] for name in defined]  # less the examples
    for name in (*defined, *inventory.children.get(sense, ())):
        texts += synsets[name].lemmas
    return frozenset([sense]).union(inventory.wordnet.ancestors(sense), *map(terms, texts))


def _terms(text: str) -> frozenset[str]:
    words = set(re.findall("[a-z]{3,}", text.lower())) - _FUNCTION_WORDS
    return frozenset(word.removesuffix("s") for word in words)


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


def _row_products(
    left: sparse.csr_matrix, rows: NDArray[np.intp], right: sparse.csr_matrix
) -> NDArray[np.float64]:
    """left[rows[i]] · right[i], without copying the long rows of `left`."""
    left.sort_indices()
    entries = right.tocoo()
    products = np.ravel(left[rows[entries.row], entries.col]) * entries.data
    return np.bincount(entries.row, products, len(rows)).astype(float)


def _unit_rows(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    lengths = np.sqrt(np.ravel(matrix.power(2).sum(axis=1)))
    return (sparse.diags(1 / np.where(lengths > 0, lengths, 1)) @ matrix).tocsr()
