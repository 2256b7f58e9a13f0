"""The sets of vectors in a comparison: those given, those joined with text, and the controls."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Literal

import numpy as np

from vico.errors import VicoError
from vico.formats.loading import load
from vico.formats.manifest import is_finished, read_manifest
from vico.formats.model_files import ModelManifest
from vico.io import storage
from vico.model import Model
from vico.queries.joining import join
from vico.vectors import Vectors
from vico_eval.task import Embedding

Kind = Literal["text", "given", "joined", "control"]

_FILE_ENDINGS = re.compile(r"(?<=.)(\.(txt|vec|bin|gz|zip|npz|npy|parquet|h5py))+$")


@dataclass(frozen=True)
class Source:
    name: str
    uri: str

    def require_present(self, what: str) -> None:
        file, member = storage.file_and_member(self.uri)
        if not storage.exists(file):
            raise VicoError(f"The {what} at {self.uri} do not exist.")
        if member:
            with storage.open_stream(file, member):  # It names a missing member.
                pass


@dataclass(frozen=True)
class Contender:
    """`vectors`, followed by `random_dim` columns that are drawn anew for each seed."""

    name: str
    kind: Kind
    vectors: Vectors | None
    uri: str | None = None
    random_dim: int = 0

    @property
    def dim(self) -> int:
        return (0 if self.vectors is None else self.vectors.dim) + self.random_dim

    @property
    def model(self) -> Model | None:
        return self.vectors if isinstance(self.vectors, Model) else None

    def known(self, words: Iterable[str]) -> set[str]:
        return {word for word in words if self.vectors is None or self.vectors.rows_of(word)}

    def embed(self, words: Sequence[str], seed: int) -> Embedding:
        vectors = self.vectors
        if self.random_dim:
            shape = len(words), self.random_dim
            random = Vectors(words, np.random.default_rng(seed).standard_normal(shape, np.float32))
            vectors = random if vectors is None else join(Vectors(words, vectors[words]), random)
        assert vectors is not None
        ends = np.cumsum(list(vectors.parts.values()), dtype=int)[:-1]
        index = {word: row for row, word in enumerate(words)}
        return Embedding(index, np.hsplit(vectors[words], ends))


def name_sources(arguments: Sequence[str], text: str | None) -> tuple[list[Source], Source | None]:
    """Each is called what `NAME=PATH` says, else by as much of its path as tells it apart."""
    given = list(map(_split_name, arguments))
    if repeated := _repeated(storage.absolute(uri) for _, uri in given):
        raise VicoError(f"{repeated} is given twice.")
    choices = [_possible_names(uri) for _, uri in given]
    claims = Counter(name for names in choices for name in names)
    sources = [
        Source(name or next((free for free in names if claims[free] == 1), uri), uri)
        for (name, uri), names in zip(given, choices, strict=True)
    ]
    if text is None:
        return sources, None
    name, uri = _split_name(text)
    return sources, Source(name or "text", uri)


def load_models(sources: Sequence[Source]) -> dict[str, Model]:
    """Model folders by URI. Files wait until the tasks have said which words they need."""
    uris = [source.uri for source in sources if is_finished(source.uri)]
    return {uri: Model(read_manifest(uri, ModelManifest)) for uri in uris}


def gather(
    sources: Sequence[Source],
    text: Source | None,
    models: dict[str, Model],
    words: Set[str] | None,
    controls: bool,
) -> list[Contender]:
    """The baseline comes first. Of files, only what `words` need is read."""
    # Joining needs all of the visual vectors, for their lemmas and their mean.
    wanted = None if text else words
    loaded = [
        models[source.uri] if source.uri in models else load(source.uri, words=wanted)
        for source in sources
    ]
    contenders = [
        Contender(source.name, "given", vectors, source.uri)
        for source, vectors in zip(sources, loaded, strict=True)
    ]
    random_dim = loaded[0].parts.get("visual", loaded[0].dim)
    randoms = [Contender(f"random({random_dim})", "control", None, random_dim=random_dim)]
    if text:
        whole = load(text.uri, words=words)
        # Text vectors that are a model folder take no part in held-out pairs.
        base = Vectors(whole.words, whole.vectors)
        joined = [
            Contender(f"{text.name}+{source.name}", "joined", join(base, vectors))
            for source, vectors in zip(sources, loaded, strict=True)
        ]
        contenders = [Contender(text.name, "text", base, text.uri), *contenders, *joined]
        name = f"{text.name}+{randoms[0].name}"
        randoms.append(Contender(name, "control", base, random_dim=random_dim))
    contenders += randoms if controls else []
    if repeated := _repeated(contender.name for contender in contenders):
        raise VicoError(f"Two sets of vectors are called {repeated!r}. Rename one: NAME=PATH.")
    return contenders


def _split_name(argument: str) -> tuple[str | None, str]:
    named = re.fullmatch(r"([^=/]+)=(.+)", argument)
    return (named[1], named[2]) if named and not os.path.exists(argument) else (None, argument)


def _possible_names(uri: str) -> list[str]:
    """The path's last one, two, ... parts, each without and then with its file ending."""
    parts = storage.absolute(uri).split("/")
    endings = ("/".join(parts[-depth:]) for depth in range(1, len(parts)))
    names = (name for ending in endings for name in (_FILE_ENDINGS.sub("", ending), ending))
    return list(dict.fromkeys(names))


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
