"""The formats in which word vectors travel. Each module reads and writes one family of them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from vico._runtime import memory
from vico.errors import VicoError

if TYPE_CHECKING:
    from vico.vectors import Floats

Format = Literal["word2vec", "word2vec-binary", "glove", "numpy", "parquet", "authors"]

# Readers yield a file piece by piece, so that a caller can keep a few words of a huge one.
Blocks = Iterator[tuple[list[str], "Floats"]]
ROWS_PER_BLOCK = 2048
MAX_DIM = 65_536
MAX_LINE_BYTES = 2 << 20

# Beside a file of joined vectors: the widths of its parts, and which words are visual.
PARTS_SUFFIX = ".parts.json"

AUTHORS_MATRIX = "visual_word_vecs.h5py"
AUTHORS_INDEX = "visual_word_vecs_idx.json"
AUTHORS_VISUAL_WORDS = "visual_words.json"

_BYTES_PER_WORD = 150  # its text, and its places in a list and an index


def check_size(name: str, words: int, dim: int) -> None:
    """Refuse to keep so many vectors, as soon as a header or the reading so far tells."""
    if dim > MAX_DIM:
        raise VicoError(f"{name} has {dim:,} dimensions, and the limit is {MAX_DIM:,}.")
    memory.require(
        words * (4 * dim + _BYTES_PER_WORD),
        f"Holding {words:,} vectors of {name}",
        "Read some of them with vico.load(file, words=[...]).",
    )
