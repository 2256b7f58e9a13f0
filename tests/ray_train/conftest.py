from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.s3_front import Front
from vico.formats.counts_files import PAIR_SCHEMA, WORDS_FILE, CountsManifest
from vico.formats.manifest import Attempt
from vico.io import storage

WORDS = [f"g{group}w{word:02}" for group in range(6) for word in range(20)]


def parquet_bytes(table):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return sink.getvalue().to_pybytes()


@pytest.fixture(scope="session")
def write_counts():
    """Store symmetric dense matrices as counts, with their pairs in the order given by `seed`."""

    def write(uri, matrices, words=WORDS, seed=0, overwrite=False, source="imagenet"):
        types = {}
        with Attempt(uri, CountsManifest, overwrite=overwrite) as attempt:
            storage.write_bytes(
                attempt.file(WORDS_FILE),
                parquet_bytes(
                    pa.table(
                        {
                            "word": words,
                            "as_object": [1] * len(words),
                            "as_attribute": [0] * len(words),
                        }
                    )
                ),
            )
            for name, matrix in matrices.items():
                pairs = np.random.default_rng(seed).permutation(np.argwhere(np.triu(matrix)))
                table = pa.table([*pairs.T, matrix[*pairs.T]], schema=PAIR_SCHEMA)
                storage.write_bytes(attempt.file(f"{name}.parquet"), parquet_bytes(table))
                types[name] = {
                    "files": [f"{name}.parquet"],
                    "words": int(matrix.any(0).sum()),
                    "entries": int(np.count_nonzero(matrix)),
                    "sum": int(matrix.sum()),
                }
            origin = {
                "sources": {source: {"images": 100, "files": []}},
                "lexicon": {"taxonomy": None},
            }
            attempt.commit({}, [], {"words": len(words), "types": types, **origin})
        return uri

    return write


@pytest.fixture(scope="session")
def planted():
    """Three types in which words mostly meet their own group. Each type lacks a few words."""
    random = np.random.default_rng(0)
    group = np.arange(len(WORDS)) // 20
    matrices = {}
    for t, name in enumerate(["object_attribute", "context", "object_hypernym"]):
        popularity = random.lognormal(0, 0.5, len(WORDS))
        popularity[t :: 7 + t] = 0
        rate = np.outer(popularity, popularity) * np.where(group[:, None] == group, 20, 0.15)
        upper = np.triu(random.poisson(rate))
        matrices[name] = upper + np.triu(upper, 1).T
    return matrices


@pytest.fixture(scope="session")
def counts(tmp_path_factory, write_counts, planted):
    return write_counts(tmp_path_factory.mktemp("planted") / "counts", planted)


@pytest.fixture
def front(s3_server, s3_bucket, monkeypatch):
    with closing(Front(s3_server.url, s3_bucket.removeprefix("s3://"))) as front:
        monkeypatch.setenv("AWS_ENDPOINT_URL", front.url)
        yield front


@pytest.fixture(scope="session")
def group_precision():
    """The share of words whose nearest neighbour is in their own planted group."""

    def measure(words, vectors):
        unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        nearest = (unit @ unit.T - 2 * np.eye(len(words))).argmax(1)
        return np.mean([word[:2] == words[n][:2] for word, n in zip(words, nearest, strict=True)])

    return measure
