"""From terms to words. The driver builds the expansion, and each block of words applies it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from spark_jobs.counting.groups import Grouping, Groups
from spark_jobs.counting.lexicon import Lexicon
from spark_jobs.counting.pairs import mirrored, ones_at
from spark_jobs.counting.plan import Partitioning, task_count
from spark_jobs.counting.tally import TermPairs, Totals, summed
from spark_jobs.readers.mentions import SYNSET_MARK
from vico.lexicon.incidence import incidence, sorted_codes

Shipment = tuple[str, sparse.csr_matrix]


@dataclass(frozen=True)
class Expansion:
    """Word i belongs to block i % blocks, which computes that row of every type."""

    blocks: int
    terms: pa.Array  # sorted
    words_of_term: sparse.csr_matrix  # M
    is_one_to_one: bool  # Then each term is a word, and upper triangles stay what they are.
    groups: dict[str, Groups]

    def ship(self, pairs: TermPairs) -> Iterator[tuple[int, Shipment]]:
        """Send each block the rows of those terms that hold one of its words."""
        ids = pc.index_in(pairs.terms, self.terms).fill_null(-1).to_numpy()
        local = np.flatnonzero(ids >= 0)
        held = self.words_of_term[ids[local]].tocoo()
        rows_of_block = ones_at(held.col % self.blocks, local[held.row], (self.blocks, len(ids)))
        size = len(self.terms)
        for name, upper in pairs.matrices.items():
            matrix = upper if self.is_one_to_one else mirrored(upper)
            for block in range(self.blocks):
                rows = rows_of_block[block].indices
                if (part := matrix[rows]).nnz:
                    # Both orders of terms are sorted, so the rows stay in order.
                    ends = np.zeros(size + 1, np.int32)
                    ends[ids[rows] + 1] = np.diff(part.indptr)
                    counts = part.data.astype(np.min_scalar_type(part.data.max()))
                    arrays = (counts, ids[part.indices], np.cumsum(ends, dtype=np.int32))
                    yield block, (name, sparse.csr_matrix(arrays, (size, size)))

    def word_pairs(
        self, block: int, shipments: Iterable[Shipment]
    ) -> Iterator[tuple[str, sparse.coo_matrix]]:
        """This block's rows of the upper triangle of each type."""
        partial_sums: defaultdict[str, list[sparse.csr_matrix]] = defaultdict(list)
        for name, part in shipments:
            sums, total = partial_sums[name], part.astype(np.int64)
            while sums and sums[-1].nnz < 1.5 * total.nnz:  # Adding like to like copies least.
                total = sums.pop() + total
            sums.append(total)
        words = self.words_of_term
        while partial_sums:
            name, sums = partial_sums.popitem()
            total = reduce(add, reversed(sums))
            sums.clear()
            if not self.is_one_to_one:
                upper = self._upper(block, words.T.tocsr()[block :: self.blocks] @ total @ words)
            elif words.shape[0] == words.shape[1]:
                upper = total.tocoo(copy=False)
            else:
                rows = np.repeat(words.indices, np.diff(total.indptr))
                shape = (words.shape[1],) * 2
                upper = sparse.coo_matrix((total.data, (rows, words.indices[total.indices])), shape)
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
) -> tuple[Expansion, pa.Array, NDArray[np.int64]]:
    """Also returns the sorted vocabulary, and how often each word is an object and an attribute."""
    terms, roles = summed(totals.roles)
    is_one_to_one = not pc.any(pc.starts_with(terms, SYNSET_MARK)).as_py()
    if is_one_to_one:
        words, word = terms, np.arange(len(terms), dtype=np.int32)
        if len(grouping.words):
            word, words = sorted_codes(pa.concat_arrays([terms, grouping.words]))
        own = ones_at(np.arange(len(terms)), word[: len(terms)], (len(terms), len(words)))
    else:
        words_of = [lexicon.words(term) for term in terms.to_pylist()]
        listed = sorted(set(grouping.words.to_pylist()).union(*words_of))
        own, words = incidence(words_of, listed), pa.array(listed)
    groups = grouping.among(words)
    # Upper bounds on the pairs of words, which a few terms can make many of.
    entries = min(totals.entries * (own.nnz / max(1, len(terms))) ** 2, 3 * len(words) ** 2)
    entries += sum(20 * members.nnz for members, _ in groups.values())
    blocks = task_count(entries, sizes.block_entries, cores)
    return Expansion(blocks, terms, own, is_one_to_one, groups), words, own.T @ roles
