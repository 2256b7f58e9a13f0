"""How counts lie in their folder: a sorted vocabulary and, per type, a matrix's upper triangle."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy import sparse

from vico.formats.manifest import Manifest
from vico.io import storage
from vico.io.arrow_memory import reader_of_copy

TYPES = ("object_attribute", "attribute_attribute", "context", "object_hypernym", "synonym")
WORDS_FILE = "words.parquet"
USES_FILE, SENSES_FILE = "uses.parquet", "senses.parquet"
ROLE_COLUMNS = ("as_object", "as_attribute")
PAIR_SCHEMA = pa.schema([("row", pa.int32()), ("column", pa.int32()), ("count", pa.int64())])
USE_SCHEMA = pa.schema(
    dict.fromkeys(["kind", "label", "sense"], pa.string())
    | {"ancestors": pa.list_(pa.string()), "count": pa.int64()}
)
EXAMPLES_KEPT = 10


class TypeStatistics(TypedDict):
    files: list[str]
    words: int
    entries: int  # of both triangles, as is the sum
    sum: int


class SourceStatistics(TypedDict):
    images: int
    files: list[str]  # of image ids


class ReasonStatistics(TypedDict):
    count: int
    examples: dict[str, int]


class CountsStatistics(TypedDict):
    words: int
    types: dict[str, TypeStatistics]
    lexicon: dict[str, Any]  # the settings that must agree for a merge
    sources: dict[str, SourceStatistics]
    dropped: dict[str, ReasonStatistics]
    notes: dict[str, ReasonStatistics]
    columns: NotRequired[list[tuple[str, str]]]  # each a use and a heading
    batches: NotRequired[list[str]]  # of a merge: a digest of each counting job's result


class CountsManifest(Manifest):
    kind, format_version = "counts", 2
    statistics: CountsStatistics


class Pairs(NamedTuple):
    """Word ids with row <= column, and how often each pair was seen."""

    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    counts: NDArray[np.int64]


class UseKind(StrEnum):
    OBJECT = "object"  # If it comes with a sense, that is its sense.
    MAPPED_OBJECT = "mapped object"  # Visual Genome's, whose sense is only a suggestion
    MAPPED_ATTRIBUTE = "mapped attribute"
    CLASS = "class"  # ImageNet's: a sense with no label
    TAXONOMY = "taxonomy"  # a label with the user's own ancestors


class Use(NamedTuple):
    """A label as its source gave it. Senses are chosen from these, and again in a merge."""

    kind: UseKind
    label: str
    sense: str = ""
    ancestors: tuple[str, ...] = ()


class PairFile(NamedTuple):
    type_name: str
    name: str
    entries: int
    total: int
    has_word: NDArray[np.uint8]  # packed bits


@contextmanager
def open_table(manifest: CountsManifest, name: str) -> Iterator[pq.ParquetFile]:
    content = manifest.read(name)
    try:
        yield pq.ParquetFile(reader_of_copy(content))
    except (pa.ArrowException, OSError) as error:
        raise manifest.damaged(name, "is unreadable") from error


def read_pairs(
    manifest: CountsManifest, type_name: str, part: int = 0, parts: int = 1
) -> Iterator[Pairs]:
    """One of `parts` shares: of the files, or if they are too few, of each file's row groups."""
    names = manifest.statistics["types"][type_name]["files"]
    if len(names) >= parts:
        names, part, parts = names[part::parts], 0, 1
    for name in names:
        with open_table(manifest, name) as file:
            for batch in file.iter_batches(1 << 20, range(part, file.num_row_groups, parts)):
                yield Pairs(*(_numbers(batch[column]) for column in PAIR_SCHEMA.names))


def _numbers(column: pa.Array) -> NDArray[Any]:
    return np.from_dlpack(column)  # Arrow's own `to_numpy` imports pandas.


def pairs_as_parquet(upper: sparse.coo_matrix) -> bytes:
    return _as_parquet(
        pa.table([upper.row, upper.col, upper.data], schema=PAIR_SCHEMA),
        use_dictionary=["count"],
        column_encoding=dict.fromkeys(["row", "column"], "DELTA_BINARY_PACKED"),
    )


def write_pairs(folder: str, type_name: str, part: int, upper: sparse.coo_matrix) -> PairFile:
    name = f"{type_name}-{part:05}.parquet"
    storage.write_bytes(storage.join(folder, name), pairs_as_parquet(upper))
    diagonal = upper.data[upper.row == upper.col]
    has_word = np.zeros(upper.shape[0], bool)
    has_word[upper.row] = has_word[upper.col] = True
    total = 2 * int(upper.data.sum()) - int(diagonal.sum())
    return PairFile(type_name, name, 2 * upper.nnz - len(diagonal), total, np.packbits(has_word))


def read_words(manifest: CountsManifest) -> tuple[list[str], NDArray[np.int64]]:
    with open_table(manifest, WORDS_FILE) as file:
        table = file.read()
    roles = np.column_stack([_numbers(table[name].combine_chunks()) for name in ROLE_COLUMNS])
    return table["word"].to_pylist(), roles


def write_words(folder: str, words: list[str] | pa.Array, roles: NDArray[np.int64]) -> None:
    columns = {"word": pa.array(words, pa.string())} | dict(zip(ROLE_COLUMNS, roles.T, strict=True))
    _write(storage.join(folder, WORDS_FILE), pa.table(columns))


def read_uses(manifest: CountsManifest) -> Counter[Use] | None:
    if USES_FILE not in manifest.names():
        return None
    with open_table(manifest, USES_FILE) as file:
        rows = zip(*file.read().to_pydict().values(), strict=True)
    kinds = {kind.value: kind for kind in UseKind}
    return Counter({Use(kinds[k], label, sense, tuple(up)): n for k, label, sense, up, n in rows})


def write_uses(folder: str, uses: Mapping[Use, int]) -> None:
    columns = [[use[place] for use in uses] for place in range(len(Use._fields))]
    table = pa.table([*columns, list(uses.values())], schema=USE_SCHEMA)
    _write(
        storage.join(folder, USES_FILE),
        table.sort_by([(name, "ascending") for name in Use._fields[:3]]),
    )


def read_senses(manifest: CountsManifest) -> dict[str, str]:
    """By each name of each counted synset, the word that stands for it."""
    if SENSES_FILE not in manifest.names():
        return {}
    with open_table(manifest, SENSES_FILE) as file:
        return dict(zip(*file.read().to_pydict().values(), strict=True))


def write_senses(folder: str, word_of_sense: Mapping[str, str]) -> None:
    columns = {"sense": list(word_of_sense), "word": list(word_of_sense.values())}
    table = pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string())))
    _write(storage.join(folder, SENSES_FILE), table.sort_by("sense"))


def read_image_ids(manifest: CountsManifest, source: str) -> pa.Array:
    chunks = []
    for name in manifest.statistics["sources"][source]["files"]:
        with open_table(manifest, name) as file:
            chunks += file.read()["image"].cast(pa.large_string()).chunks
    return pa.chunked_array(chunks, pa.large_string()).combine_chunks()


def write_image_ids(folder: str, part: int, ids: pa.Array) -> str:
    """Kept so that a merge can tell whether two batches share an image."""
    name = f"images-{part:05}.parquet"
    _write(storage.join(folder, name), pa.table({"image": ids}), use_dictionary=False)
    return name


def describe_types(files: Iterable[PairFile]) -> dict[str, TypeStatistics]:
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


def describe_reasons(counts: Mapping[tuple[Any, str], int]) -> dict[str, ReasonStatistics]:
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
    storage.write_bytes(uri, _as_parquet(table, **options))


def _as_parquet(table: pa.Table, **options: Any) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", **options)
    return bytes(sink.getvalue())
