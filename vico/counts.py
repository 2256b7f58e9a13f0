"""Counts: for each type, how often every two words were seen together."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from vico.errors import VicoError
from vico.formats.counts_files import CountsManifest, Pairs, read_pairs, read_senses, read_words
from vico.formats.manifest import Attempt, read_manifest, restarted_if_replaced
from vico.io import storage
from vico.io.storage import Uri


class Counts:
    def __init__(self, manifest: CountsManifest) -> None:
        self.manifest = manifest
        self.types = list(manifest.statistics["types"])

    def __repr__(self) -> str:
        return f"<Counts: {self.manifest.statistics['words']:,} words; {', '.join(self.types)}>"

    def __getstate__(self) -> dict[str, object]:
        """A copy holds its own files, since a temporary folder goes with the original."""
        return vars(self) | {"manifest": self.manifest.held()}

    @property
    def words(self) -> list[str]:
        return self._vocabulary[0]

    @property
    def roles(self) -> NDArray[np.int64]:
        """(words, 2): how often each word names an object, and an attribute, of a region."""
        return self._vocabulary[1]

    @cached_property
    def senses(self) -> dict[str, str]:
        """The word that stands for each counted synset, by its names and its ImageNet id."""
        return read_senses(self.manifest)

    @cached_property
    def _vocabulary(self) -> tuple[list[str], NDArray[np.int64]]:
        return read_words(self.manifest)

    def pairs(self, type_name: str) -> Iterator[Pairs]:
        """Each pair once, in batches and in no set order, so that a reader can keep a shard."""
        if type_name not in self.types:
            raise VicoError(
                f"These counts have no type {type_name!r}; they have {', '.join(self.types)}."
            )
        return read_pairs(self.manifest, type_name)

    def upper_triangle(self, type_name: str) -> sparse.csr_matrix:
        """Of `matrix`, with the diagonal."""
        rows, columns, counts = map(np.concatenate, zip(*self.pairs(type_name), strict=True))
        return sparse.csr_matrix((counts, (rows, columns)), shape=(len(self.words),) * 2)

    def matrix(self, type_name: str) -> sparse.csr_matrix:
        """The whole symmetric matrix; row and column i belong to `words[i]`."""
        upper = self.upper_triangle(type_name)
        return (upper + sparse.triu(upper, k=1).T).tocsr()

    def row(self, type_name: str, word_id: int) -> NDArray[np.int64]:
        """One row of `matrix`, without holding the rest."""
        row = np.zeros(len(self.words), np.int64)
        for rows, columns, counts in self.pairs(type_name):
            found = (rows == word_id) | (columns == word_id)
            row[rows[found] + columns[found] - word_id] = counts[found]
        return row

    def save(self, uri: Uri, *, overwrite: bool = False) -> None:
        own = self.manifest
        with Attempt(uri, CountsManifest, overwrite=overwrite) as attempt:
            for name in own.names():
                storage.write_bytes(attempt.file(name), own.read(name))
            attempt.commit(own.settings, own.inputs, own.statistics)


@restarted_if_replaced
def load_counts(uri: Uri) -> Counts:
    """Its compressed files are held in memory, so it outlasts an overwrite of its folder."""
    return Counts(read_manifest(uri, CountsManifest).held())
