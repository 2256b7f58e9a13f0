"""Each image goes through a backbone once. Work is saved as it proceeds, so a run can resume."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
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
from vico_eval.images.vision.backbone import Backbone, FeatureKind
from vico_eval.images.vision.pictures import Picture, Unreadable

log = logging.getLogger("vico")

IMAGES_PER_FILE = 256


class CachedFeatures(NamedTuple):
    """Where some images' features are. It is small, and the same in every run."""

    folder: str
    keys: list[bytes]


class Features:
    """Read from the cache's files as they are asked for: COCO's grids take 11 GB."""

    def __init__(self, cached: CachedFeatures) -> None:
        places = _places(Path(cached.folder))
        if not places.keys() >= set(cached.keys):
            raise VicoError(
                f"the image features in {cached.folder} are gone. "
                "On a cluster, VICO_CACHE must be a folder that all machines share."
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
    folder = downloads.cache_folder() / "features" / name
    present = _places(folder).keys()
    if missing := list({one.key: one for one in pictures if one.key not in present}.values()):
        log.info("Putting %s images through %s, once.", f"{len(missing):,}", backbone.name)
        with progress("Computing image features", len(missing)) as show:
            for start in range(0, len(missing), IMAGES_PER_FILE):
                some = missing[start : start + IMAGES_PER_FILE]
                if len(features := backbone.features(some, kind, unreadable)):
                    _write(folder, [picture.key for picture in unreadable.others(some)], features)
                show(start + len(some))
    return CachedFeatures(str(folder), [picture.key for picture in unreadable.others(pictures)])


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


def _write(folder: Path, keys: Sequence[bytes], features: NDArray[np.float16]) -> None:
    joined = b"".join(keys)
    table = np.frombuffer(joined, np.uint8).reshape(-1, KEY_BYTES)
    content = save({"keys": table, "features": np.ascontiguousarray(features)})
    storage.write_bytes(folder / f"{hashlib.sha256(joined).hexdigest()[:16]}.safetensors", content)
