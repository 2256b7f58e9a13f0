"""Finding pairs of labels that stand for one thing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from vico.labels import spelling
from vico.labels.company import MOST_TOGETHER, Evidence, PartnerProfiles, SimilarPairs
from vico.labels.counts import Ids, LabelCounts
from vico.queries.nearest import nearest, unit_length
from vico.vectors import Floats

MIN_SCORE = 0.01
MOST_SEARCHED = 16_384  # rarer labels are paired only by their spelling or meaning
MOST_READ = 5000  # labels that a text encoder is given, from the most used
MOST_PAIRS = 200_000  # of one kind, likewise
_NEAREST = 8  # for one label

Meanings = Callable[[list[str]], Floats | None]


class Duplicate(NamedTuple):
    alias: str  # the less used of the two
    label: str
    score: float
    reason: str


class _Pairs(NamedTuple):
    """Pairs that one sign brought up, with the log odds that it gives before their counts."""

    sign: str
    first: Ids
    second: Ids
    odds: Floats
    # What the log odds gain from the logarithm of each of these:
    per_use: float  # the rarer label's uses
    per_difference: float  # how far their company differs
    per_avoidance: float  # how much less they meet than their company says
    per_place: float = 0  # how many better pairs have this sign, in tens

    def log_odds(self, company: PartnerProfiles, evidence: Evidence) -> Floats:
        together, expected, difference = evidence
        return np.asarray(
            self.odds
            + self.per_use * np.log(company.uses[self.first])
            + self.per_difference * np.log(np.maximum(difference, 1))
            + self.per_avoidance * np.log((expected + 0.5) / (together + 0.5))
        )


def duplicates(
    counts: LabelCounts,
    topn: int,
    meanings: Meanings = lambda _: None,
    most_searched: int = MOST_SEARCHED,
) -> list[Duplicate]:
    """Each alias comes once, and is rarer than its label, so the pairs are valid as `--aliases`."""
    company = PartnerProfiles(counts, most_searched)
    signs = [*_alike_in_company(counts, company), *_alike_in_spelling(counts, company)]
    signs += _alike_in_meaning(counts, company, meanings)
    found: dict[str, Duplicate] = {}
    scored = [pair for pairs in signs for pair in _best(pairs, counts, company, topn)]
    for pair in sorted(scored, key=lambda pair: -pair.score):
        found.setdefault(pair.alias, pair)
    return list(found.values())[:topn]


def _alike_in_company(counts: LabelCounts, company: PartnerProfiles) -> list[_Pairs]:
    if len(company.common) < 2:
        return []
    is_attribute = counts.as_attribute > counts.as_object

    def pairs(found: SimilarPairs, odds: Floats | float, *weights: float) -> list[_Pairs]:
        first, second, _ = found
        if not len(first):
            return []
        # Look-alikes such as `chair` and `stool` meet now and then. Two names for one hardly do.
        odds = odds - 70 * company.together(first, second) / company.uses[first]
        # Attributes such as `red` and `blue` exclude each other anyway.
        odds[is_attribute[first] | is_attribute[second]] = -np.inf
        return [_Pairs("in the same company, but seldom together", first, second, odds, *weights)]

    halves, others = company.neighbors()
    ratios = company.uses[halves.commoner] / company.uses[halves.rarer]
    return [
        # Fitted to labels that were split in two at random.
        *pairs(halves, -10.8 + 4.8 * np.log(halves.lead) - 1.3 * np.log(ratios), 2.7, -13.8, 3.8),
        # A name that a few people use, such as `hotplate`, has company of its own. So it has to
        # avoid the usual name all the more plainly.
        *pairs(others, -8.0, 0, -8.0, 4.0),
    ]


def _alike_in_spelling(counts: LabelCounts, company: PartnerProfiles) -> list[_Pairs]:
    """Such labels are often used together, or by different people, so company counts for less."""
    by_use = np.argsort(company.rank)
    labels = [counts.labels[label] for label in by_use.tolist()]

    def ids(pairs: set[spelling.Pair]) -> Ids:
        return by_use[np.array(sorted(pairs)[:MOST_PAIRS], np.intp).reshape(-1, 2).T]

    same, slips = ids(spelling.same_words(labels)), ids(spelling.slips(labels))
    lengths = np.array([len(counts.labels[label]) for label in slips[0]], np.float32)
    ratios = company.uses[slips[1]] / company.uses[slips[0]]
    slip_odds = -5.6 + 0.35 * np.minimum(lengths, 10) + 0.4 * np.log(ratios)
    same_odds = np.full(same.shape[1], -0.4, np.float32)
    # Plurals by the hundred are a convention, and slips by the hundred are names of places.
    return [
        _Pairs("the same words", same[0], same[1], same_odds, 0.8, -1.5, 0, per_place=-1.3),
        _Pairs("one letter apart", slips[0], slips[1], slip_odds, 0.8, -2.5, 0, per_place=-1.3),
    ]


def _alike_in_meaning(
    counts: LabelCounts, company: PartnerProfiles, meanings: Meanings
) -> list[_Pairs]:
    read = np.argsort(company.rank)[:MOST_READ]
    labels = [counts.labels[label] for label in read.tolist()]
    if (vectors := meanings(labels)) is None:
        return []
    directions = unit_length(vectors)
    neighbors = nearest(directions, directions, _NEAREST, [[row] for row in range(len(read))])
    cosine_of = {
        (max(row, other), min(row, other)): cosine
        for row, found in enumerate(neighbors)
        for other, cosine in zip(*found, strict=True)
        if spelling.are_unrelated(labels[row], labels[other])
    }
    if not cosine_of:
        return []
    first, second = read[np.array(list(cosine_of), np.intp).reshape(-1, 2).T]
    odds = -9.5 + 10 * np.array(list(cosine_of.values()), np.float32)
    odds[company.together(first, second) > MOST_TOGETHER * company.uses[first]] = -np.inf
    return [_Pairs("alike in meaning", first, second, odds, 0.8, -3.5, 1.0)]


def _best(
    pairs: _Pairs, counts: LabelCounts, company: PartnerProfiles, topn: int
) -> list[Duplicate]:
    """The best pair of each of the `topn` best aliases."""
    if not len((pairs := _with_a_chance(pairs, company)).first):
        return []
    evidence = company.evidence(pairs.first, pairs.second)
    odds = pairs.log_odds(company, evidence)
    order = np.argsort(-odds, kind="stable")
    _, firsts = np.unique(pairs.first[order], return_index=True)
    best = order[np.sort(firsts)[:topn]]
    scores = expit(odds[best] + pairs.per_place * np.log1p(np.arange(len(best)) / 10))
    found = []
    for at, score in zip(best, scores[scores >= MIN_SCORE].tolist(), strict=False):
        alias, label = pairs.first[at], pairs.second[at]
        uses = f"{company.uses[alias]:.0f} and {company.uses[label]:.0f} uses"
        reason = f"{pairs.sign}: {uses}, {evidence.together[at]:.0f} together"
        found.append(Duplicate(counts.labels[alias], counts.labels[label], score, reason))
    return found


def _with_a_chance(pairs: _Pairs, company: PartnerProfiles) -> _Pairs:
    """Comparing company is slow, and most pairs fall short even if theirs is the same."""
    if not len(pairs.first):
        return pairs
    ends = pairs.first, pairs.second
    together = company.together(*ends)
    at_best = Evidence(together, company.most_expected(*ends), np.ones_like(together))
    kept = pairs.log_odds(company, at_best) >= logit(MIN_SCORE)
    return pairs._replace(first=pairs.first[kept], second=pairs.second[kept], odds=pairs.odds[kept])
