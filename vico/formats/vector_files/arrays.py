"""Formats that keep words exactly as they are: NumPy, Parquet and the ViCo authors' layout."""

import json
import math
import zipfile
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from vico._runtime import memory
from vico.errors import VicoError
from vico.formats.vector_files import (
    AUTHORS_INDEX,
    AUTHORS_MATRIX,
    AUTHORS_VISUAL_WORDS,
    ROWS_PER_BLOCK,
    Blocks,
    check_size,
)
from vico.io import storage
from vico.vectors import Vectors

AUTHORS_TEXT_WIDTH = 300


def read_numpy(file: BinaryIO, name: str, keeps_all: bool) -> Blocks:
    """Member by member, because `np.load` would hold the whole matrix."""
    with zipfile.ZipFile(file) as archive:
        if not {"words.npy", "vectors.npy"} <= set(archive.namelist()):
            found = ", ".join(member.removesuffix(".npy") for member in archive.namelist()[:8])
            raise VicoError(f"{name} needs the arrays words and vectors; it has {found}.")
        with archive.open("words.npy") as words, archive.open("vectors.npy") as vectors:
            word_array, matrix = _StoredArray(words, name), _StoredArray(vectors, name)
            if len(matrix.shape) != 2 or word_array.shape != matrix.shape[:1]:
                raise ValueError(f"words of shape {word_array.shape} go with {matrix.shape}")
            count, dim = matrix.shape
            check_size(name, count * keeps_all, dim)
            step = max(1, count) if matrix.by_columns else ROWS_PER_BLOCK
            for start in range(0, count, step):
                rows = min(step, count - start)
                yield word_array.next(rows).astype(str).tolist(), matrix.next(rows)


class _StoredArray:
    def __init__(self, stream: IO[bytes], name: str) -> None:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        self.shape, self.by_columns, self._dtype = read_header(stream)
        if self._dtype.hasobject:
            raise VicoError(f"{name} holds a pickle. Save its words as np.array(words, dtype=str).")
        self._stream, self._name = stream, name

    def next(self, rows: int) -> np.ndarray:
        shape = (rows, *self.shape[1:])
        size = math.prod(shape) * self._dtype.itemsize
        memory.require(3 * size, f"Reading {self._name}", "Save its vectors in C order.")
        values = np.frombuffer(self._stream.read(size), self._dtype)
        return values.reshape(shape, order="F" if self.by_columns else "C")


def write_numpy(stream: BinaryIO, vectors: Vectors) -> None:
    longest = max(map(len, vectors.words), default=0)
    memory.require(
        4 * longest * len(vectors),
        f"Padding every word to {longest:,} characters, as .npz does,",
        "Export as .parquet.",
    )
    np.savez(stream, words=np.array(vectors.words), vectors=vectors.vectors)


def read_parquet(file: BinaryIO, name: str, keeps_all: bool) -> Blocks:
    import pyarrow.parquet as pq

    table = pq.ParquetFile(
        file, pre_buffer=False, buffer_size=1 << 20, page_checksum_verification=True
    )
    if not {"word", "vector"} <= set(columns := table.schema_arrow.names):
        raise VicoError(f"{name} needs the columns word and vector; it has {', '.join(columns)}.")
    for batch in table.iter_batches(ROWS_PER_BLOCK, columns=["word", "vector"], use_threads=False):
        if batch["word"].null_count or batch["vector"].null_count:
            raise VicoError(f"{name} has a row with no word or no vector.")
        check_size(name, table.metadata.num_rows * keeps_all, dim := len(batch["vector"][0]))
        rows = batch["vector"].cast(pa.list_(pa.float32(), dim))
        values = rows.flatten().to_numpy(zero_copy_only=False)
        yield batch["word"].cast(pa.string()).to_pylist(), values.reshape(len(batch), -1)


def write_parquet(stream: BinaryIO, vectors: Vectors) -> None:
    import pyarrow.parquet as pq

    rows = pa.FixedSizeListArray.from_arrays(pa.array(vectors.vectors.ravel()), vectors.dim)
    table = pa.table({"word": vectors.words, "vector": rows})
    pq.write_table(
        table,
        stream,
        row_group_size=16 * ROWS_PER_BLOCK,
        use_dictionary=False,
        write_page_checksum=True,
    )


def read_authors(file: BinaryIO, folder: str, record: dict[str, Any], keeps_all: bool) -> Blocks:
    """Also fills `record` with the widths of the parts and the visual words."""
    import h5py

    row_of = dict(_read_json(folder, AUTHORS_INDEX))
    words = sorted(row_of, key=row_of.__getitem__)
    try:
        content = h5py.File(file, "r")
    except OSError as error:
        raise VicoError(f"{folder}/{AUTHORS_MATRIX} is cut off or damaged: {error}") from error
    with content:
        matrix = content["embeddings"]
        count, dim = matrix.shape
        check_size(folder, count * keeps_all, dim)
        if sorted(row_of.values()) != list(range(count)):
            raise VicoError(
                f"{folder}: the {len(words):,} words of {AUTHORS_INDEX} do not number "
                f"the {count:,} rows of {AUTHORS_MATRIX}."
            )
        # The authors' own files do not record their parts, and all begin with GloVe 300d.
        published = {"text": AUTHORS_TEXT_WIDTH, "visual": dim - AUTHORS_TEXT_WIDTH}
        assumed = published if dim > AUTHORS_TEXT_WIDTH else {}
        if parts := json.loads(matrix.attrs.get("parts", json.dumps(assumed))):
            record.update(parts=parts, visual_words=_read_json(folder, AUTHORS_VISUAL_WORDS))
        for start in range(0, count, ROWS_PER_BLOCK):
            yield words[start : start + ROWS_PER_BLOCK], matrix[start : start + ROWS_PER_BLOCK]


def write_authors(folder: Path, vectors: Vectors) -> None:
    import h5py

    # Through Python's file, whose errors say what is wrong; HDF5's own can end the process.
    with (folder / AUTHORS_MATRIX).open("w+b") as file, h5py.File(file, "w") as content:
        matrix = content.create_dataset("embeddings", data=vectors.vectors)
        matrix.attrs["parts"] = json.dumps(vectors.parts)
    visual_words = sorted(vectors.visual_words) if vectors.parts else vectors.words
    (folder / AUTHORS_INDEX).write_text(json.dumps(vectors.index))
    (folder / AUTHORS_VISUAL_WORDS).write_text(json.dumps(visual_words))


def _read_json(folder: str, name: str) -> Any:
    if not storage.exists(uri := storage.join(folder, name)):
        raise VicoError(f"{AUTHORS_MATRIX} needs {name} beside it, in {folder}.")
    return json.loads(storage.read_bytes(uri))
