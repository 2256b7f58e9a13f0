"""Which words each word is seen with, as weights for pulling its text part towards theirs."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from vico.formats.label_files import LabelFiles

# How much of its partners' mean a word takes on, by type.
PULLS = {"object_hypernym": 0.3, "context": 0.2, "object_attribute": 0.15}


def partner_weights(files: LabelFiles | None, words: int, rows: Sequence[int]) -> sparse.csr_array:
    """A row for each of the model's words, and a column for each of its `rows`.

    Within a type, a word's weights follow positive PMI and sum to the type's pull.
    """
    total = sparse.csr_array((words, len(rows)), dtype=np.float32)
    column_of = np.full(words, -1)
    column_of[np.array(rows, int)] = range(len(rows))
    for name, upper in files.upper_triangles(PULLS).items() if files else ():
        is_pair = upper.row != upper.col
        first, second, counts = upper.row[is_pair], upper.col[is_pair], upper.data[is_pair]
        word, partner, counts = np.r_[first, second], np.r_[second, first], np.r_[counts, counts]
        frequency = np.bincount(word, counts, words)
        kept = np.flatnonzero(column_of[partner] >= 0)
        word, partner, counts = word[kept], partner[kept], counts[kept]
        pmi = np.log(counts * frequency.sum() / frequency[word] / frequency[partner])
        word, partner, pmi = word[pmi > 0], partner[pmi > 0], pmi[pmi > 0]
        weights = (PULLS[name] * pmi / np.bincount(word, pmi)[word]).astype(np.float32)
        total += sparse.csr_array((weights, (word, column_of[partner])), total.shape)
    return total
