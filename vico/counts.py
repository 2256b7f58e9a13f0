"""Stored counts: a sorted vocabulary and, per type, the upper triangle of a symmetric matrix."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy import sparse

from vico.errors import VicoError
from vico.formats.manifest import Manifest, read_manifest
from vico.io.storage import Uri

WORDS_FILE = "words.parquet"
ROLE_COLUMNS = ("as_object", "as_attribute")
PAIR_SCHEMA = pa.schema([("row", pa.int32()), ("column", pa.int32()), ("count", pa.int64())])


class Pairs(NamedTuple):
    """Word ids with row <= column, and how often each pair was seen."""

    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    counts: NDArray[np.int64]


class Counts:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.types: list[str] = list(manifest.statistics["types"])

    @cached_property
    def words(self) -> list[str]:
        return list(self._word_table["word"].to_pylist())

    @cached_property
    def roles(self) -> NDArray[np.int64]:
        """(words, 2): how often each word names an object, and an attribute, of a region."""
        table = self._word_table
        if not set(ROLE_COLUMNS) <= set(table.column_names):
            return np.zeros((len(table), 2), np.int64)
        return np.column_stack([table[name].to_numpy() for name in ROLE_COLUMNS])

    @cached_property
    def _word_table(self) -> pa.Table:
        with self.open(WORDS_FILE) as file:
            return file.read()

    @contextmanager
    def open(self, name: str) -> Iterator[pq.ParquetFile]:
        content = self.manifest.read(name)
        try:
            yield pq.ParquetFile(pa.BufferReader(content))
        except (pa.ArrowException, OSError) as error:
            raise self.manifest.damaged(name, "is unreadable") from error

    def pairs(self, type_name: str) -> Iterator[Pairs]:
        """Each pair once, in batches and in no set order, so that a reader can keep a shard."""
        if type_name not in self.types:
            raise VicoError(
                f"These counts have no type {type_name!r}; they have {', '.join(self.types)}."
            )
        for name in self.manifest.statistics["types"][type_name]["files"]:
            with self.open(name) as file:
                for batch in file.iter_batches(batch_size=1 << 20):
                    yield Pairs(*(batch[column].to_numpy() for column in PAIR_SCHEMA.names))

    def matrix(self, type_name: str) -> sparse.csr_matrix:
        """The whole symmetric matrix; row and column i belong to `words[i]`."""
        rows, columns, counts = map(np.concatenate, zip(*self.pairs(type_name), strict=True))
        upper = sparse.csr_matrix((counts, (rows, columns)), shape=(len(self.words),) * 2)
        return (upper + sparse.triu(upper, k=1).T).tocsr()

    def row(self, type_name: str, word_id: int) -> NDArray[np.int64]:
        """One row of `matrix`, without holding the rest."""
        row = np.zeros(len(self.words), np.int64)
        for rows, columns, counts in self.pairs(type_name):
            found = (rows == word_id) | (columns == word_id)
            row[rows[found] + columns[found] - word_id] = counts[found]
        return row


def load_counts(uri: Uri) -> Counts:
    return Counts(read_manifest(uri, "counts"))
