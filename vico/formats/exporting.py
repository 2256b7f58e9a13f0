"""Writing vectors for other programs. A file appears under its name only once it is whole."""

import gzip
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, cast, get_args

from pyarrow import fs

from vico.errors import VicoError
from vico.formats.vector_files import (
    AUTHORS_INDEX,
    AUTHORS_MATRIX,
    AUTHORS_VISUAL_WORDS,
    PARTS_SUFFIX,
    Format,
    arrays,
    binary,
    text,
)
from vico.io import outputs, storage
from vico.io.storage import Uri
from vico.text.class_lists import read_class_list, restricted
from vico.text.routes import Route
from vico.vectors import Vectors

FORMAT_OF_SUFFIX: dict[str, Format] = {
    ".bin": "word2vec-binary",
    ".npz": "numpy",
    ".parquet": "parquet",
}
MISLEADING_SUFFIXES = (
    ".npy",
    ".h5",
    ".h5py",
    ".hdf5",
    ".zip",
    ".bz2",
    ".xz",
    ".zst",
    ".csv",
    ".json",
)


def export(
    vectors: Vectors,
    out: Uri,
    format: Format | None = None,
    *,
    labels: Uri | Iterable[str] | None = None,
    overwrite: bool = False,
) -> None:
    """Without `format`, the name decides: .bin, .npz, .parquet, or else word2vec text.

    With `labels`, a list or its file, exactly those are written, in their order.
    """
    inputs = [labels] if isinstance(labels, str | os.PathLike) else []
    format = checked_format(out, format, overwrite=overwrite, inputs=inputs)
    routes: list[Route] = []
    if labels is not None:
        if isinstance(labels, str | os.PathLike):
            labels = read_class_list(labels)
        vectors, routes = restricted(vectors, list(labels))
    target = storage.absolute(out)
    if format == "authors":
        with outputs.written_together(target, overwrite=overwrite) as drafts:
            arrays.write_authors(drafts, vectors)
        return
    folder, name = os.path.split(target)
    if storage.exists(record_uri := target + PARTS_SUFFIX) and not storage.exists(target):
        storage.remove_file(record_uri)  # Its vectors were deleted.
    with outputs.written_together(folder, overwrite=overwrite) as drafts:
        # Level 1: digits hardly shrink further, and the default takes many times as long.
        with (
            gzip.open(drafts / name, "wb", 1)
            if name.endswith(".gz")
            else open(drafts / name, "wb") as stream
        ):
            _write(cast(BinaryIO, stream), vectors, format)
        if vectors.parts:
            visual_words = sorted(vectors.visual_words)
            if format not in ("numpy", "parquet"):
                visual_words = _tokens(visual_words)
            record: dict[str, object] = {"parts": vectors.parts, "visual_words": visual_words}
            record |= {"routes": [route._asdict() for route in routes]} if routes else {}
            (drafts / (name + PARTS_SUFFIX)).write_text(json.dumps(record))
    if not vectors.parts and storage.exists(record_uri):
        storage.remove_file(record_uri)


def checked_format(
    out: Uri, format: Format | None, *, overwrite: bool, inputs: Iterable[Uri | None] = ()
) -> Format:
    """The format for `out`, if it may be written. Ask before long work, to fail early."""
    target = storage.absolute(out)
    suffix = Path(target.removesuffix(".gz")).suffix.lower()
    format = format or FORMAT_OF_SUFFIX.get(suffix, "word2vec")
    if format not in get_args(Format):
        raise VicoError(f"The format is one of {', '.join(get_args(Format))}, not {format!r}.")
    if suffix in MISLEADING_SUFFIXES or (
        target.endswith(".gz") and format in ("numpy", "parquet", "authors")
    ):
        raise VicoError(
            f"{out}: that ending would mislead other programs. Use .txt or .bin (also with .gz), "
            ".npz, .parquet, or a folder with --format authors."
        )
    if format == "authors":
        names = AUTHORS_MATRIX, AUTHORS_INDEX, AUTHORS_VISUAL_WORDS
        files = [storage.join(target, name) for name in names]
    elif storage.file_info(target).type == fs.FileType.Directory:
        raise VicoError(f"{out} is a folder. Give --out the name of a file.")
    else:
        files = [target]
    outputs.require_apart([target, *files], inputs)
    for file in () if overwrite else files:
        outputs.require_absent(file)
    outputs.require_writable(os.path.dirname(files[0]))
    return format


def _write(stream: BinaryIO, vectors: Vectors, format: Format) -> None:
    match format:
        case "word2vec" | "glove":
            text.write(stream, _tokens(vectors.words), vectors.vectors, header=format == "word2vec")
        case "word2vec-binary":
            binary.write(stream, _tokens(vectors.words), vectors.vectors)
        case "numpy":
            arrays.write_numpy(stream, vectors)
        case "parquet":
            arrays.write_parquet(stream, vectors)


def _tokens(words: list[str]) -> list[str]:
    """Other programs end a token at its first space, so spaces become underscores."""
    blank = re.compile(r"\s", re.ASCII)
    word_of: dict[str, str] = {}
    for word in words:
        if (token := blank.sub("_", word)) in word_of:
            raise VicoError(
                f"{word_of[token]!r} and {word!r} would both be written as {token!r}. "
                "The formats parquet, numpy and authors keep them apart."
            )
        word_of[token] = word
    return list(word_of)
