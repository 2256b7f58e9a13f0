"""A trained model: shared vectors, and a head and biases for each co-occurrence type."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vico.manifest import Manifest
from vico.model_format import read_arrays
from vico.vectors import Vectors


class Model(Vectors):
    def __init__(self, manifest: Manifest) -> None:
        words, vectors, self.type_arrays = read_arrays(manifest)
        super().__init__(words, vectors)
        self.manifest = manifest
        self.types = list(self.type_arrays)

    def predict(
        self, type_name: str, first: Sequence[str], second: Sequence[str]
    ) -> NDArray[np.float32]:
        """The predicted log count of each pair (first[i], second[i])."""
        arrays = self.type_arrays[type_name]
        rows, columns = ([self.index[word] for word in words] for words in (first, second))
        left, right = self.vectors[rows] @ arrays.head.T, self.vectors[columns] @ arrays.head.T
        return (left * right).sum(axis=1) + arrays.bias[rows] + arrays.bias[columns]
