"""Which words a step updates. Well-connected words move at every step, and rare ones take turns,
so that a step's cost follows its pairs and not the size of the vocabulary."""

from typing import NamedTuple

import numpy as np

from ray_train.data.entries import MOST_WORDS, Integers

BUSY_TOTAL = 1000  # A word whose counts sum to this is updated at every step.
# The other words, from the best connected: how many of them are updated once in how many steps.
TIERS = (5_000, 1), (7_000, 2), (30_000, 4), (MOST_WORDS, 16)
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
    is_busy = frequency.sum(0) >= BUSY_TOTAL
    ranked = np.lexsort((-partners.sum(0), ~is_busy))
    # Within a group the words of the smaller types go first, so that those types can skip the rest.
    is_absent = frequency == 0
    is_absent = is_absent[is_absent.sum(1).argsort(kind="stable")]
    members, groups, start, stop = [], [], 0, int(is_busy.sum())
    for size, period in TIERS:
        stop += size
        tier = ranked[start:stop]
        for turn in range(min(period, len(tier))):
            words = tier[turn::period]
            members.append(words[np.lexsort(is_absent[:, words])])
            groups.append(Group(range(start, start + len(words)), period, turn))
            start += len(words)
    return np.concatenate(members), groups
