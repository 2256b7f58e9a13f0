"""The formats in which word vectors travel. Each module reads and writes one family of them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from vico.vectors import Floats

Format = Literal["word2vec", "word2vec-binary", "glove", "numpy", "parquet", "authors"]

# Readers yield a file piece by piece, so that a caller can keep a few words of a huge one.
Blocks = Iterator[tuple[list[str], "Floats"]]
ROWS_PER_BLOCK = 2048

# Beside a file of joined vectors: the widths of its parts, and which words are visual.
PARTS_SUFFIX = ".parts.json"

AUTHORS_MATRIX = "visual_word_vecs.h5py"
AUTHORS_INDEX = "visual_word_vecs_idx.json"
AUTHORS_VISUAL_WORDS = "visual_words.json"
