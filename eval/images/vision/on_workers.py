"""Putting images through a backbone in Ray tasks. Import it inside a Ray session.

The driver sends the files' bytes and the weights, so workers need neither the images nor the hub.
"""

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

from vico._runtime.ray_cluster import live_nodes, next_done
from vico.data import downloads
from vico.errors import VicoError, one_line
from vico.io import storage
from vico_eval.images.vision.backbone import Backbone, FeatureKind
from vico_eval.images.vision.pictures import Picture, Unreadable

MOST_PENDING = 64
READING_THREADS = 16


def features_of(
    backbone: Backbone,
    groups: Sequence[Sequence[Picture]],
    kind: FeatureKind,
    unreadable: Unreadable,
    has_gpus: bool,
) -> Iterator[tuple[Sequence[Picture], NDArray[np.float16]]]:
    """Each group with its features, as they are done."""
    paths = [*backbone.files, *backbone.folder.glob("*.index.json")]  # of weights in several files
    files = ray.put({path.name: path.read_bytes() for path in paths})
    use_gpu = has_gpus and backbone.asked_device != "cpu"
    task = _on_gpu if use_gpu else _on_cpu
    settings = backbone.fingerprint, backbone.image_size, backbone.asked_device
    waiting, running = iter(groups), dict[Any, Sequence[Picture]]()
    while True:
        # More than can run, so that a cluster that can grow does.
        places = sum(node.gpus if use_gpu else node.cpus for node in live_nodes())
        for group in islice(waiting, max(0, min(places + 2, MOST_PENDING) - len(running))):
            with ThreadPoolExecutor(READING_THREADS) as threads:
                held = list(threads.map(_held, group))
            running[task.remote(files, *settings, held, kind, unreadable)] = group
        if not running:
            return
        done = next_done(running, use_gpu)
        try:
            features, causes = ray.get(done)
        except ray.exceptions.RayError as error:
            raise VicoError(one_line(getattr(error, "cause", error))) from error
        group = running.pop(done)
        for picture in group:
            if picture.key in causes:
                unreadable.add(picture, causes[picture.key])
        yield group, features


def _held(picture: Picture) -> Picture:
    content = picture.read()
    return picture._replace(read=lambda: content)


def _features(
    files: dict[str, bytes],
    fingerprint: str,
    image_size: int,
    device: str,
    pictures: Sequence[Picture],
    kind: FeatureKind,
    unreadable: Unreadable,
) -> tuple[NDArray[np.float16], dict[bytes, str]]:
    folder = downloads.cache_folder() / "backbones" / fingerprint
    for name, content in files.items():
        if not (folder / name).exists():
            storage.write_bytes(folder / name, content)
    features = _loaded(str(folder), image_size, device).features(pictures, kind, unreadable)
    return features, unreadable.causes


@functools.lru_cache(maxsize=1)
def _loaded(folder: str, image_size: int, device: str) -> Backbone:
    return Backbone(folder, image_size, device)


_on_cpu = ray.remote(num_cpus=1)(_features)
_on_gpu = ray.remote(num_cpus=1, num_gpus=1)(_features)
