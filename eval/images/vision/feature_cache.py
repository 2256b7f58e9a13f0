"""Each image goes through a backbone once. Work is saved as it proceeds, so a run can resume."""

import hashlib
import logging
import posixpath
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from vico._runtime.progress import progress
from vico.data import downloads
from vico.errors import VicoError
from vico.io import storage
from vico.io.file_tree import KEY_BYTES
from vico_eval.images.vision import sharing
from vico_eval.images.vision.backbone import Backbone, FeatureKind
from vico_eval.images.vision.pictures import Picture, Unreadable

log = logging.getLogger("vico")

IMAGES_PER_FILE = 256
IMAGES_PER_GPU_TASK = 2048  # Ray starts a process for each, which loads the network anew.
KEYS = ".keys"  # after a table's name, in a bucket


class CachedFeatures(NamedTuple):
    """Where some images' features are. It is small, and the same in every run."""

    folder: str
    keys: list[bytes]


class Features:
    """Read from the cache's files as they are asked for: COCO's grids take 11 GB."""

    def __init__(self, cached: CachedFeatures) -> None:
        places = _places(_on_this_machine(cached))
        if not places.keys() >= set(cached.keys):
            raise VicoError(
                f"the image features in {cached.folder} are gone. "
                f"On a cluster, give an s3:// address as --out or as {sharing.FOLDER_VARIABLE}."
            )
        self._places = [places[key] for key in cached.keys]

    def __getitem__(self, images: Iterable[int]) -> NDArray[np.float16]:
        return np.stack([table[row] for table, row in map(self._places.__getitem__, images)])


def cache_features(
    backbone: Backbone,
    pictures: Sequence[Picture],
    kind: FeatureKind,
    unreadable: Unreadable | None = None,
) -> CachedFeatures:
    """Of those that do not join `unreadable`."""
    unreadable = unreadable or Unreadable()
    name = f"{backbone.fingerprint}-{backbone.size_for(kind)}-{kind}"
    folder = storage.join(sharing.features_folder(), name)
    if storage.is_s3(folder):
        present = set(chain(*_keys_in_bucket(folder).values()))
    else:
        present = set(_places(Path(folder)))
    if missing := list({one.key: one for one in pictures if one.key not in present}.values()):
        log.info("Putting %s images through %s, once.", f"{len(missing):,}", backbone.name)
        with progress("Computing image features", len(missing)) as show:
            done = 0
            for some, features in _computed(backbone, missing, kind, unreadable):
                if len(features):
                    _write(folder, [picture.key for picture in unreadable.others(some)], features)
                show(done := done + len(some))
    return CachedFeatures(folder, [picture.key for picture in unreadable.others(pictures)])


def _computed(
    backbone: Backbone, pictures: Sequence[Picture], kind: FeatureKind, unreadable: Unreadable
) -> Iterable[tuple[Sequence[Picture], NDArray[np.float16]]]:
    cluster = sharing.cluster.get()
    size = IMAGES_PER_GPU_TASK if cluster and cluster.has_gpus else IMAGES_PER_FILE
    groups = [pictures[start : start + size] for start in range(0, len(pictures), size)]
    if not cluster:
        return ((some, backbone.features(some, kind, unreadable)) for some in groups)
    from vico_eval.images.vision.on_workers import features_of

    return features_of(backbone, groups, kind, unreadable, cluster.has_gpus)


def pooled_features(
    backbone: Backbone, pictures: Sequence[Picture], unreadable: Unreadable | None = None
) -> NDArray[np.float16]:
    cached = cache_features(backbone, pictures, "pooled", unreadable)
    return Features(cached)[range(len(cached.keys))]


def _places(folder: Path) -> dict[bytes, tuple[Any, int]]:
    """Each image's memory-mapped table, and its row."""
    places: dict[bytes, tuple[Any, int]] = {}
    for path in sorted(folder.glob("*.safetensors")):
        try:
            file = safe_open(path, "np")
            table, keys = file.get_slice("features"), file.get_tensor("keys")
        except SafetensorError:  # Its images are computed again.
            continue
        places.update((key.tobytes(), (table, row)) for row, key in enumerate(keys))
    return places


def _keys_in_bucket(folder: str) -> dict[str, list[bytes]]:
    """Of each table, without fetching it."""
    names = [name for name in storage.list_names(folder) if name.endswith(KEYS)]
    lists = {name: storage.read_bytes(storage.join(folder, name)) for name in names}
    return {
        name.removesuffix(KEYS): [
            keys[at : at + KEY_BYTES] for at in range(0, len(keys), KEY_BYTES)
        ]
        for name, keys in lists.items()
    }


def _on_this_machine(cached: CachedFeatures) -> Path:
    """Tables in a bucket are copied into this machine's cache, where they can be mapped."""
    if not storage.is_s3(cached.folder):
        return Path(cached.folder)
    local = downloads.cache_folder() / "features" / posixpath.basename(cached.folder)
    if lacking := set(cached.keys) - _places(local).keys():
        for name, keys in _keys_in_bucket(cached.folder).items():
            if not lacking.isdisjoint(keys):
                storage.write_bytes(local / name, storage.read_bytes(f"{cached.folder}/{name}"))
    return local


def _write(folder: str, keys: Sequence[bytes], features: NDArray[np.float16]) -> None:
    joined = b"".join(keys)
    table = np.frombuffer(joined, np.uint8).reshape(-1, KEY_BYTES)
    uri = storage.join(folder, f"{hashlib.sha256(joined).hexdigest()[:16]}.safetensors")
    storage.write_bytes(uri, save({"keys": table, "features": np.ascontiguousarray(features)}))
    if storage.is_s3(uri):
        storage.write_bytes(uri + KEYS, joined)
