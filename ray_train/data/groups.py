"""Which words a step updates. Well-connected words move at every step, and rare ones take turns,
so that a step's cost follows its pairs and not the size of the vocabulary."""

from typing import NamedTuple

import numpy as np

from ray_train.data.entries import MOST_WORDS, Integers

# From the best-connected word down: how many words are updated once in how many steps. A word whose
# counts sum to BUSY_TOTAL has large log counts to fit, so such words are ranked apart.
BUSY_TOTAL = 1000
BUSY_TIERS = (10_000, 1), (MOST_WORDS, 2)
RARE_TIERS = (5_000, 1), (7_000, 2), (30_000, 4), (MOST_WORDS, 16)
FEWEST_UPDATES = 10  # In a short run, turns come sooner.


class Group(NamedTuple):
    """Words with consecutive ids that are updated together."""

    ids: range
    period: int
    turn: int

    def in_run_of(self, steps: int) -> "Group":
        period = self.period
        while period > 1 and period * FEWEST_UPDATES > steps:
            period //= 2
        return Group(self.ids, period, self.turn % period)

    def is_due(self, step: int) -> bool:
        return step % self.period == self.turn


def group_words(frequency: Integers, partners: Integers) -> tuple[Integers, list[Group]]:
    """A new order of the words, and its groups. Both arguments have a row per type."""
    ranked = np.argsort(-partners.sum(0), kind="stable")
    is_busy, periods = frequency.sum(0)[ranked] >= BUSY_TOTAL, np.zeros(len(ranked), int)
    for chosen, tiers in (is_busy, BUSY_TIERS), (~is_busy, RARE_TIERS):
        sizes, tier_periods = np.transpose(tiers)
        periods[chosen] = tier_periods[
            sizes.cumsum().searchsorted(np.arange(chosen.sum()), "right")
        ]
    # Within a group the words of the smaller types go first, so that those types can skip the rest.
    is_absent = frequency == 0
    is_absent = is_absent[is_absent.sum(1).argsort(kind="stable")]
    members, groups, start = [], [], 0
    for period in np.unique(periods).tolist():
        tier = ranked[periods == period]
        for turn in range(min(period, len(tier))):
            words = tier[turn::period]
            members.append(words[np.lexsort(is_absent[:, words])])
            groups.append(Group(range(start, start + len(words)), period, turn))
            start += len(words)
    return np.concatenate(members), groups
