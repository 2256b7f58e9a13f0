"""From terms to words. The driver builds the expansion, and each block of words applies it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from spark_jobs.counting.groups import Grouping, Groups
from spark_jobs.counting.lexicon import Lexicon
from spark_jobs.counting.plan import Partitioning, task_count
from spark_jobs.counting.tally import TermPairs, Totals
from vico.lexicon.incidence import incidence

Shipment = tuple[str, sparse.csr_matrix]


@dataclass(frozen=True)
class Expansion:
    """Word i belongs to block i % blocks, which computes that row of every type."""

    blocks: int
    term_ids: dict[str, int]
    words_of_term: sparse.csr_matrix  # M
    groups: dict[str, Groups]

    def ship(self, pairs: TermPairs) -> Iterator[tuple[int, Shipment]]:
        """Send each block the rows of those terms that hold one of its words."""
        local = np.array([i for i, term in enumerate(pairs.terms) if term in self.term_ids], int)
        ids = np.zeros(len(pairs.terms), np.int32)
        ids[local] = [self.term_ids[pairs.terms[i]] for i in local.tolist()]
        held = self.words_of_term[ids[local]].tocoo()
        size = len(self.term_ids)
        for block in range(self.blocks):
            rows = local[np.unique(held.row[held.col % self.blocks == block])]
            for name, matrix in pairs.matrices.items():
                if (part := matrix[rows]).nnz:
                    # Both orders of terms are sorted, so the rows stay in order.
                    ends = np.zeros(size + 1, np.int64)
                    ends[ids[rows] + 1] = np.diff(part.indptr)
                    counts = part.data.astype(np.min_scalar_type(part.data.max()))
                    arrays = (counts, ids[part.indices], np.cumsum(ends))
                    yield block, (name, sparse.csr_matrix(arrays, (size, size)))

    def word_pairs(
        self, block: int, shipments: Iterable[Shipment]
    ) -> Iterator[tuple[str, sparse.coo_matrix]]:
        """This block's rows of the upper triangle of each type."""
        sums: dict[str, sparse.csr_matrix] = {}
        for name, part in shipments:
            sums[name] = sums[name] + part if name in sums else part.astype(np.int64)
        words = self.words_of_term
        for name, term_pairs in sums.items():
            upper = self._upper(block, words.T.tocsr()[block :: self.blocks] @ term_pairs @ words)
            if name == "object_attribute":  # Y + Y' has its diagonal twice
                upper.data[upper.row == upper.col] //= 2
            yield name, upper
        for name, groups in self.groups.items():
            yield name, self._upper(block, groups.pairs(block, self.blocks))

    def _upper(self, block: int, rows: sparse.csr_matrix) -> sparse.coo_matrix:
        pairs = rows.tocoo()
        row = pairs.row * self.blocks + block
        kept = row <= pairs.col
        shape = (rows.shape[1],) * 2
        upper = sparse.coo_matrix((pairs.data[kept], (row[kept], pairs.col[kept])), shape)
        return upper.tocsc().tocsr().tocoo()  # the quickest way to sort


def expand(
    totals: Totals,
    grouping: Grouping,
    lexicon: Lexicon,
    sizes: Partitioning,
    cores: int,
) -> tuple[Expansion, list[str], NDArray[np.int64]]:
    """Also returns the sorted vocabulary, and how often each word is an object and an attribute."""
    counted = sorted(totals.as_object.keys() | totals.as_attribute.keys())
    words_of = [lexicon.words(term) for term in counted]
    words = sorted(set(grouping.words).union(*words_of))
    own, groups = incidence(words_of, words), grouping.among(words)
    roles = [[totals.as_object[term], totals.as_attribute[term]] for term in counted]
    # Upper bounds on the pairs of words, which a few terms can make many of.
    entries = min(totals.entries * (own.nnz / max(1, len(counted))) ** 2, 3 * len(words) ** 2)
    entries += sum(20 * members.nnz for members, _ in groups.values())
    blocks = task_count(entries, sizes.block_entries, cores)
    expansion = Expansion(blocks, {term: i for i, term in enumerate(counted)}, own, groups)
    return expansion, words, own.T @ np.array(roles, np.int64).reshape(-1, 2)
