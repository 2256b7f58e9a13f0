"""Paired intervals by half-sampling.

A score varies between random halves of its items about as much as it would between fresh sets of
the full size (the delete-half jackknife). Unlike the bootstrap this repeats no item, so words can
be clustered anew. All vectors meet the same halves, which pairs their scores.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

CONFIDENCE = 0.95
FEWEST_ITEMS = 10
DRAWS = 200


def halves(items: int, draws: int) -> Iterator[NDArray[np.intp]]:
    """Sorted item numbers, always the same; none if the items are too few for an interval."""
    random = np.random.default_rng(0)
    for _ in range(draws if items >= FEWEST_ITEMS else 0):
        yield np.sort(random.permutation(items)[: items // 2])


def on_halves(
    metric: Callable[..., Any], *columns: NDArray[Any], draws: int = DRAWS
) -> NDArray[np.float64]:
    """`metric` of each half of the items, which lie along the first axis of all `columns`."""
    chosen = halves(len(columns[0]), draws)
    return np.array([metric(*(column[half] for column in columns)) for half in chosen], float)


def margin(by_seed: NDArray[np.float64], by_half: NDArray[np.float64], items: int) -> float | None:
    """Half the width of the interval of a mean difference, given that difference for each seed
    and, averaged over seeds, on each half."""
    by_half = by_half[np.isfinite(by_half)]
    if len(by_half) < 2:
        return None
    sources = [(by_half.var(ddof=1), min(items, len(by_half)) - 1)]
    if len(by_seed) > 1:
        sources.append((by_seed.var(ddof=1) / len(by_seed), len(by_seed) - 1))
    total = sum(variance for variance, _ in sources)
    if total == 0:
        return 0.0
    freedom = 1 / sum((variance / total) ** 2 / degrees for variance, degrees in sources)  # Welch
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(total))
