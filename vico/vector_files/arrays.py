"""Formats that keep words exactly as they are: NumPy, Parquet and the ViCo authors' layout."""

import json
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from vico import storage
from vico.errors import VicoError
from vico.vector_files import (
    AUTHORS_INDEX,
    AUTHORS_MATRIX,
    AUTHORS_VISUAL_WORDS,
    ROWS_PER_BLOCK,
    Blocks,
)
from vico.vectors import Vectors

AUTHORS_TEXT_WIDTH = 300


def read_numpy(file: BinaryIO) -> Blocks:
    with np.load(file, allow_pickle=False) as archive:
        yield archive["words"].astype(str).tolist(), archive["vectors"]


def write_numpy(stream: BinaryIO, vectors: Vectors) -> None:
    np.savez(stream, words=np.array(vectors.words), vectors=vectors.vectors)


def read_parquet(file: BinaryIO, name: str) -> Blocks:
    import pyarrow.parquet as pq

    table = pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
    if not {"word", "vector"} <= set(columns := table.schema_arrow.names):
        raise VicoError(f"{name} needs the columns word and vector; it has {', '.join(columns)}.")
    for batch in table.iter_batches(ROWS_PER_BLOCK, columns=["word", "vector"]):
        if batch["word"].null_count or batch["vector"].null_count:
            raise VicoError(f"{name} has a row with no word or no vector.")
        rows = batch["vector"].cast(pa.list_(pa.float32(), len(batch["vector"][0])))
        values = rows.flatten().to_numpy(zero_copy_only=False)
        yield batch["word"].cast(pa.string()).to_pylist(), values.reshape(len(batch), -1)


def write_parquet(stream: BinaryIO, vectors: Vectors) -> None:
    import pyarrow.parquet as pq

    rows = pa.FixedSizeListArray.from_arrays(pa.array(vectors.vectors.ravel()), vectors.dim)
    table = pa.table({"word": vectors.words, "vector": rows})
    pq.write_table(table, stream, row_group_size=16 * ROWS_PER_BLOCK, use_dictionary=False)


def read_authors(file: BinaryIO, folder: str, record: dict[str, Any]) -> Blocks:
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

    with h5py.File(folder / AUTHORS_MATRIX, "w") as content:
        matrix = content.create_dataset("embeddings", data=vectors.vectors)
        matrix.attrs["parts"] = json.dumps(vectors.parts)
    visual_words = sorted(vectors.visual_words) if vectors.parts else vectors.words
    (folder / AUTHORS_INDEX).write_text(json.dumps(vectors.index))
    (folder / AUTHORS_VISUAL_WORDS).write_text(json.dumps(visual_words))


def _read_json(folder: str, name: str) -> Any:
    if not storage.exists(uri := storage.join(folder, name)):
        raise VicoError(f"{AUTHORS_MATRIX} needs {name} beside it, in {folder}.")
    return json.loads(storage.read_bytes(uri))
