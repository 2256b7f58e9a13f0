"""Each image goes through a backbone once. Work is saved as it proceeds, so a run can resume."""

import hashlib
import logging
from collections.abc import Sequence, Set
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from eval.vision.backbone import Backbone, Kind
from eval.vision.pictures import KEY_BYTES, Picture
from vico import downloads, storage
from vico.progress import progress

log = logging.getLogger("vico")

IMAGES_PER_FILE = 256


def cached_features(
    backbone: Backbone, pictures: Sequence[Picture], kind: Kind = "pooled"
) -> NDArray[np.float16]:
    name = f"{backbone.fingerprint}-{backbone.image_size}-{kind}"
    folder = downloads.cache_folder() / "features" / name
    wanted = {picture.key: picture for picture in pictures}
    found: dict[bytes, NDArray[np.float16]] = {}
    for path in sorted(folder.glob("*.safetensors")):
        found |= _read(path, wanted.keys())

    if missing := [picture for key, picture in wanted.items() if key not in found]:
        log.info("Putting %s images through %s, once.", f"{len(missing):,}", backbone.name)
        with progress("Computing image features", len(missing)) as show:
            for start in range(0, len(missing), IMAGES_PER_FILE):
                some = missing[start : start + IMAGES_PER_FILE]
                keys, features = [picture.key for picture in some], backbone.features(some, kind)
                _write(folder, keys, features)
                found.update(zip(keys, features, strict=True))
                show(start + len(some))
    return np.stack([found[picture.key] for picture in pictures])


def _read(path: Path, wanted: Set[bytes]) -> dict[bytes, NDArray[np.float16]]:
    try:
        with safe_open(path, "np") as file:
            keys = [key.tobytes() for key in file.get_tensor("keys")]
            if wanted.isdisjoint(keys):
                return {}
            return dict(zip(keys, file.get_tensor("features"), strict=True))
    except SafetensorError:  # Its images are computed again.
        return {}


def _write(folder: Path, keys: Sequence[bytes], features: NDArray[np.float16]) -> None:
    joined = b"".join(keys)
    table = np.frombuffer(joined, np.uint8).reshape(-1, KEY_BYTES)
    content = save({"keys": table, "features": np.ascontiguousarray(features)})
    storage.write_bytes(folder / f"{hashlib.sha256(joined).hexdigest()[:16]}.safetensors", content)
