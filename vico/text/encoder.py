"""A pretrained text encoder. For texts in its cache, neither torch nor transformers is imported."""

import logging
import os
import re
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vico._runtime.host import left_as_found
from vico._runtime.progress import progress
from vico.data import downloads, hub
from vico.text.cache import EncodingCache
from vico.text.layout import read_layout
from vico.vectors import Floats

if TYPE_CHECKING:
    from vico.text.network import TextNetwork

log = logging.getLogger("vico")

SETTINGS_FILES = ("*.json", "*.txt", "*.model")  # the last two are tokenizers' vocabularies
CACHE_VERSION = 1  # Raise it when the same files come to give other encodings.
TEXTS_WORTH_A_MESSAGE = 100

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_VECTOR_FILE = re.compile(r"\.(txt|vec|bin|gz|bz2|zst|zip|npz|npy|parquet|h5py)$", re.IGNORECASE)


def names_encoder(source: str | os.PathLike[str]) -> bool:
    """Whether `source` is an encoder's folder or a hub name, rather than stored vectors."""
    path = Path(source).expanduser()
    if path.exists():
        return (path / "config.json").exists()
    return bool(_HUB_NAME.fullmatch(os.fspath(source))) and not _VECTOR_FILE.search(path.name)


class Encoder:
    """A sentence-transformers model, or the text tower of CLIP or SigLIP, by name or folder."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        name = os.fspath(name)
        self.folder = hub.model_folder(name, SETTINGS_FILES, partial(read_layout, name))
        self.name = hub.lasting_name(name)
        self.layout = read_layout(name, self.folder)

    def __repr__(self) -> str:
        return f"<Encoder: {self.name}>"

    @cached_property
    def fingerprint(self) -> str:
        """Of the weights and settings."""
        patterns = *SETTINGS_FILES, hub.WEIGHTS
        folders = [self.folder, *sorted(self.folder.glob("[0-9]*_*"))]  # such as 1_Pooling
        return hub.digest_of(
            path for folder in folders for one in patterns for path in sorted(folder.glob(one))
        )

    def encode(self, texts: Iterable[str]) -> Floats:
        """A row for each text, by the model's own pooling. A tower reads `a photo of TEXT`."""
        texts = [text.encode(errors="replace").decode() for text in texts]  # no lone surrogates
        distinct = list(dict.fromkeys(texts)) or [""]  # Even no rows have a width.
        found = self._cache.read(distinct)
        if missing := [text for text in distinct if text not in found]:
            if len(missing) >= TEXTS_WORTH_A_MESSAGE:
                log.info(f"Putting {len(missing):,} texts through {self.name}, once.")
            with progress("Encoding text", len(distinct)) as show:
                for batch, vectors in self._network.encode(missing):
                    self._cache.write(batch, vectors)  # An interrupted run resumes from here.
                    found.update(zip(batch, vectors, strict=True))
                    show(len(found))
        width = len(found[distinct[0]])
        return np.array([found[text] for text in texts], np.float32).reshape(-1, width)

    @cached_property
    def _cache(self) -> EncodingCache:
        name = f"{self.fingerprint}-{CACHE_VERSION}.sqlite"
        return EncodingCache(downloads.cache_folder() / "encodings" / name)

    @cached_property
    def _network(self) -> "TextNetwork":
        with left_as_found():
            from vico.text.network import TextNetwork

            return TextNetwork(self.name, self.folder, self.layout)
