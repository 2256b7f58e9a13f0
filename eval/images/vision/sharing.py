"""Whether image features are computed by a cluster's workers, and where those find them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from vico.data import downloads
from vico.io import storage

FOLDER_VARIABLE = "VICO_FEATURES"


class Cluster(NamedTuple):
    has_gpus: bool
    out: storage.Uri | None


cluster = ContextVar[Cluster | None]("cluster", default=None)


@contextmanager
def on_cluster(has_gpus: bool, out: storage.Uri | None) -> Iterator[None]:
    token = cluster.set(Cluster(has_gpus, out))
    try:
        yield
    finally:
        cluster.reset(token)


def features_folder() -> str:
    if named := os.environ.get(FOLDER_VARIABLE):
        return storage.absolute(named)
    if (joined := cluster.get()) and joined.out and storage.is_s3(joined.out):
        return storage.join(storage.absolute(joined.out), "features")
    return str(downloads.cache_folder() / "features")
