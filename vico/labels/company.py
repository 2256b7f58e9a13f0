"""Whether two labels keep the same company, and whether they avoid each other."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from vico.labels.counts import MIN_IMAGES, Ids, LabelCounts
from vico.queries.nearest import unit_length
from vico.vectors import Floats

MOST_TOGETHER = 0.15  # of the rarer one's uses; beyond it, two labels are companions
_MOST_LEAD = 2
_MOST_PARTNERS = 4096
_PROFILE_WIDTH = 1024
_LABELS_PER_BATCH = 512
_ENTRIES_PER_BATCH = 1 << 20


class SimilarPairs(NamedTuple):
    rarer: Ids
    commoner: Ids
    lead: Floats  # the pair's likeness, over the mean of the rarer label's other pairs


class Evidence(NamedTuple):
    together: Floats  # how often the two are used together
    expected: Floats  # and how often their company says that they would be
    difference: Floats  # in their company: 1 is what chance gives to two parts of one label


class PartnerProfiles:
    """A label's partners are the other objects of its images, and what shares its regions."""

    def __init__(self, counts: LabelCounts, most_searched: int) -> None:
        self.uses: Floats = counts.as_object + counts.as_attribute
        self._pairs = counts.context
        if counts.as_attribute.any():
            self._pairs = self._pairs + counts.object_attribute + counts.attribute_attribute
        by_use = np.argsort(-self.uses, kind="stable")
        self.rank = np.argsort(by_use)  # of each label, from the most used
        self.common = by_use[: min(int(np.count_nonzero(self.uses >= MIN_IMAGES)), most_searched)]
        self._partners = by_use[:_MOST_PARTNERS]
        self._profiles = self._pairs[:, self._partners]
        self._profiles[self._partners, np.arange(len(self._partners))] = 0  # no one's own partner
        self._profiles.eliminate_zeros()
        self._profiles.sort_indices()
        self._total = max(counts.images, float(self.uses.max())) + 1

    def neighbors(self) -> tuple[SimilarPairs, SimilarPairs]:
        """Each common label with the commoner ones of likest company that it seldom meets.

        A common label's profile has little noise, which makes it everyone's neighbour. The first
        list corrects for that. The second, shorter one does not.
        """
        uses, profiles = self.uses[self.common], self._profiles[self.common]
        rarity = np.log(self._total / self.uses[self._partners])
        # Rare partners share columns, so that the product is dense and small.
        profiles.data = np.sqrt(profiles.data) * rarity[profiles.indices]
        folded = profiles.data, profiles.indices % _PROFILE_WIDTH, profiles.indptr
        directions = unit_length(sparse.csr_array(folded, (len(uses), _PROFILE_WIDTH)).toarray())

        corrected, plain = [], []
        for start in range(0, len(uses), _LABELS_PER_BATCH):
            batch = slice(start, end := start + _LABELS_PER_BATCH)
            cosines = np.tril(directions[batch] @ directions[:end].T, start - 1)
            together = self._pairs[self.common[batch]][:, self.common[:end]].toarray()
            cosines[together > MOST_TOGETHER * uses[batch, None]] = 0
            corrected.append(self._best(cosines * uses[:end] ** -0.1, start, 10))
            plain.append(self._best(cosines, start, 3))
        return _joined(corrected), _joined(plain)

    def _best(self, likeness: Floats, first_row: int, count: int) -> SimilarPairs:
        count = min(count, likeness.shape[1])
        best = np.argpartition(likeness, -count)[:, -count:]
        likeness = np.take_along_axis(likeness, best, axis=1)
        rivals = np.maximum(np.count_nonzero(likeness, axis=1, keepdims=True) - 1, 1)
        of_rivals = (likeness.sum(axis=1, keepdims=True) - likeness) / rivals
        is_pair = likeness > 0
        return SimilarPairs(
            self.common[first_row + np.nonzero(is_pair)[0]],
            self.common[best[is_pair]],
            likeness[is_pair] / np.maximum(of_rivals, likeness / _MOST_LEAD)[is_pair],
        )

    def together(self, rarer: Ids, commoner: Ids) -> Floats:
        return np.asarray(self._pairs[rarer, commoner])

    def most_expected(self, rarer: Ids, commoner: Ids) -> Floats:
        """A bound on `Evidence.expected` that reads no profile, by Cauchy-Schwarz."""
        norms, totals = self._profile_sizes
        draws = np.maximum(totals[rarer] + totals[commoner] - 2 * self.together(rarer, commoner), 0)
        uses = self.uses[rarer] + self.uses[commoner]
        return np.asarray(norms[rarer] * norms[commoner] / (1 + draws / uses))

    @cached_property
    def _profile_sizes(self) -> tuple[Floats, Floats]:
        """Each one's length, with a partner weighed by the inverse of its uses, and its sum."""
        squares = self._profiles.power(2) @ (1 / self.uses[self._partners])
        return np.sqrt(squares), self._profiles.sum(axis=1)

    def evidence(self, rarer: Ids, commoner: Ids) -> Evidence:
        lengths = np.diff(self._profiles.indptr).astype(np.int64)
        batch = np.cumsum(lengths[rarer] + lengths[commoner]) // _ENTRIES_PER_BATCH
        ends = np.flatnonzero(np.diff(batch)) + 1
        parts = map(self._evidence, np.split(rarer, ends), np.split(commoner, ends))
        return Evidence(*map(np.concatenate, zip(*parts, strict=True)))

    def _evidence(self, rarer: Ids, commoner: Ids) -> Evidence:
        # One complex sum lines up the two labels' counts with each partner.
        both = (self._profiles[rarer] + self._profiles[commoner] * np.complex64(1j)).tocoo()
        partner = self._partners[both.col]
        kept = (partner != rarer[both.row]) & (partner != commoner[both.row])
        pair, partner = both.row[kept], partner[kept]
        first, second = both.data.real[kept], both.data.imag[kept]

        def per_pair(values: Floats) -> Floats:
            return np.bincount(pair, values, len(rarer)).astype(np.float32)

        # Were the two one label, each partner's count would be split between them at random.
        uses = self.uses[rarer] + self.uses[commoner]
        share, total, draws = (self.uses[rarer] / uses)[pair], uses[pair], first + second
        variance = draws * share * (1 - share) * np.maximum(total - draws, 1) / (total - 1)
        chi_squares, weights = (first - draws * share) ** 2 / variance, np.log(draws)
        difference = (per_pair(chi_squares * weights) + 1) / (per_pair(weights) + 1)

        # Each shared partner gives an estimate of how often the two would meet through it.
        expected = per_pair(first * second / self.uses[partner]) / (1 + per_pair(draws) / uses)
        return Evidence(self.together(rarer, commoner), expected, difference)


def _joined(parts: list[SimilarPairs]) -> SimilarPairs:
    return SimilarPairs(*map(np.concatenate, zip(*parts, strict=True)))
