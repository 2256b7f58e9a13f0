"""Writing the files of a counts folder and describing them, for counting and for merging."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy import sparse

from vico.counts import PAIR_SCHEMA, ROLE_COLUMNS, WORDS_FILE
from vico.io import storage

TYPES = ("object_attribute", "attribute_attribute", "context", "object_hypernym", "synonym")
EXAMPLES_KEPT = 10


class PairFile(NamedTuple):
    type_name: str
    name: str
    entries: int
    total: int
    has_word: NDArray[np.uint8]  # packed bits


def write_pairs(folder: str, type_name: str, part: int, upper: sparse.coo_matrix) -> PairFile:
    name = f"{type_name}-{part:05}.parquet"
    _write(
        storage.join(folder, name),
        pa.table([upper.row, upper.col, upper.data], schema=PAIR_SCHEMA),
        use_dictionary=["count"],
        column_encoding=dict.fromkeys(["row", "column"], "DELTA_BINARY_PACKED"),
    )
    diagonal = upper.data[upper.row == upper.col]
    has_word = np.zeros(upper.shape[0], bool)
    has_word[upper.row] = has_word[upper.col] = True
    total = 2 * int(upper.data.sum()) - int(diagonal.sum())
    return PairFile(type_name, name, 2 * upper.nnz - len(diagonal), total, np.packbits(has_word))


def write_words(folder: str, words: list[str], roles: NDArray[np.int64]) -> None:
    columns = {"word": pa.array(words, pa.string())} | dict(zip(ROLE_COLUMNS, roles.T, strict=True))
    _write(storage.join(folder, WORDS_FILE), pa.table(columns))


def write_image_ids(folder: str, part: int, ids: pa.Array) -> str:
    """Kept so that a merge can tell whether two batches share an image."""
    name = f"images-{part:05}.parquet"
    _write(storage.join(folder, name), pa.table({"image": ids}), use_dictionary=False)
    return name


def describe_types(files: Iterable[PairFile]) -> dict[str, Any]:
    by_type = defaultdict(list)
    for file in files:
        by_type[file.type_name].append(file)
    return {
        name: {
            "files": sorted(part.name for part in parts),
            "words": int(np.unpackbits(np.bitwise_or.reduce([p.has_word for p in parts])).sum()),
            "entries": sum(part.entries for part in parts),
            "sum": sum(part.total for part in parts),
        }
        for name in dict.fromkeys([*TYPES, *by_type])
        if (parts := by_type[name])
    }


def describe_reasons(counts: Mapping[tuple[Any, str], int]) -> dict[str, Any]:
    """Per reason, how many records it applies to, and the most frequent of them."""
    by_reason: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (reason, label), count in sorted(counts.items()):
        by_reason[str(reason)][label] = count
    return {
        reason: {
            "count": labels.total(),
            "examples": {label: n for label, n in labels.most_common(EXAMPLES_KEPT) if label},
        }
        for reason, labels in by_reason.items()
    }


def _write(uri: str, table: pa.Table, **options: Any) -> None:
    # In one piece, so that a task that is run twice leaves a whole file either way.
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", **options)
    storage.write_bytes(uri, sink.getvalue().to_pybytes())
