"""A vocabulary with one vector per word."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


class Vectors:
    def __init__(self, words: Sequence[str], vectors: NDArray[np.float32]) -> None:
        self.words = list(words)
        self.vectors = vectors

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self.index

    def __getitem__(self, word: str) -> NDArray[np.float32]:
        return self.vectors[self.index[word]]
