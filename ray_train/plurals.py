"""Drawing a rare plural to its singular, so that one stray `lamps` does not hide `lamp`."""

from collections.abc import Sequence, Set

import numpy as np
from numpy.typing import NDArray

from vico.lexicon.inflections import regular_singulars
from vico.queries.nearest import unit_length

SINGULAR_USES = 20  # The singular's vector weighs as much as this many uses of the plural.
TIMES_AS_COMMON = 5  # as its plural, which a singular must be


def pull_rare_plurals(
    words: Sequence[str], vectors: NDArray[np.float32], roles: np.ndarray, settled: Set[str]
) -> None:
    """In place. A vector keeps its length, with which its biases were fitted.

    `roles` counts each word as an object and as an attribute. `settled` words stay as they are.
    """
    uses, main_role = roles.sum(axis=1), roles.argmax(axis=1)
    common = {words[row]: row for row in np.flatnonzero(uses >= TIMES_AS_COMMON).tolist()}
    for row in [row for row, word in enumerate(words) if word.endswith(("s", "men")) and uses[row]]:
        singular = next(
            (common[one] for one in regular_singulars(words[row]) if one in common), row
        )
        is_alike = main_role[singular] == main_role[row]  # The colour is no singular of `oranges`.
        if is_alike and uses[singular] >= TIMES_AS_COMMON * uses[row] and words[row] not in settled:
            blend = np.array([uses[row], SINGULAR_USES]) @ unit_length(vectors[[row, singular]])
            vectors[row] = np.linalg.norm(vectors[row]) * unit_length(blend)
