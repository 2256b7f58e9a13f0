"""What a user would run in ViCo's place, on a CSV file with a row for each image and label.

python -m benchmarks.peers NAME TABLE

Each uses all cores and makes 100 numbers a label. None normalises labels or writes a file.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from pyarrow import csv
from scipy import sparse

DIM = 100
Peer = Callable[[sparse.csr_matrix], Any]


def read(table: str) -> tuple[list[str], sparse.csr_matrix]:
    """The labels, and which images have them."""
    images, labels = (c.combine_chunks().dictionary_encode() for c in csv.read_csv(table).columns)
    cells = images.indices.to_numpy(), labels.indices.to_numpy()
    matrix = sparse.csr_matrix((np.ones(len(images), np.float32), cells))
    matrix.data[:] = 1
    return labels.dictionary.to_pylist(), matrix


def script_count(images: sparse.csr_matrix) -> sparse.csr_matrix:
    return images.T @ images


def script(images: sparse.csr_matrix) -> Any:
    """Counts, positive PMI and a randomised SVD."""
    from sklearn.utils.extmath import randomized_svd

    counts = script_count(images).tocoo()
    totals = np.ravel(counts.sum(axis=1))
    counts.data = np.log(counts.data * totals.sum() / totals[counts.row] / totals[counts.col])
    ppmi = counts.tocsr().maximum(0)
    left, values, _ = randomized_svd(ppmi, DIM, random_state=0)
    return left * values


def skip_gram(images: sparse.csr_matrix) -> Any:
    """gensim's, for its default five epochs, with a window that spans an image."""
    from gensim.models import Word2Vec

    bags = [row.tolist() for row in np.split(images.indices, images.indptr[1:-1])]
    options = {"sg": 1, "min_count": 1, "window": 100, "shrink_windows": False}
    model = Word2Vec(bags, vector_size=DIM, workers=os.cpu_count(), **options)
    return model.wv.vectors[np.argsort(model.wv.index_to_key)]


def als(images: sparse.csr_matrix) -> Any:
    """implicit's alternating least squares, with its defaults."""
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):  # as its manual asks; it has threads of its own
        model = AlternatingLeastSquares(DIM, random_state=0)
        model.fit(images, show_progress=False)
    return model.item_factors


PEERS: dict[str, Peer] = {"script": script, "gensim": skip_gram, "implicit": als}

if __name__ == "__main__":
    (PEERS | {"script-count": script_count})[sys.argv[1]](read(sys.argv[2])[1])
