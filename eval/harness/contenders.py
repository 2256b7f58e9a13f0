"""The sets of vectors in a comparison: those given, those joined with text, and the controls."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from vico.errors import VicoError
from vico.formats.manifest import is_finished
from vico.io import storage
from vico.io.storage import Uri
from vico.model import Model
from vico.queries.nearest import unit_length
from vico.text.encoder import names_encoder
from vico.text.joined import Joined
from vico.text.joining import VISUAL_LENGTH, examples, join, main_labels, visual_share
from vico.text.text_vectors import EncodedVectors, centred, open_text
from vico.vectors import Vectors
from vico_eval.task import Embedding

ContenderKind = Literal["text", "given", "joined", "raw", "control"]

_FILE_ENDINGS = re.compile(r"(?<=.)(\.(txt|vec|bin|gz|zip|npz|npy|parquet|h5py))+$")


@dataclass(frozen=True)
class Source:
    """Vectors to score: those at `uri`, unless the object is given."""

    name: str
    uri: str | None
    vectors: Vectors | None = None

    def load(self, words: Set[str] | None) -> Vectors:
        return open_text(str(self.uri), words) if self.vectors is None else self.vectors

    def require_present(self, what: str) -> None:
        if self.uri is None or self.vectors is not None:
            return
        if names_encoder(self.uri):
            self.load(None)  # which names a model that is missing, or of another kind
            return
        file, member = storage.file_and_member(self.uri)
        if not storage.exists(file):
            raise VicoError(f"The {what} at {self.uri} do not exist.")
        if member:
            with storage.open_stream(file, member):  # It names a missing member.
                pass


OneInput = Uri | Vectors | Source
VectorsInput = OneInput | Sequence[OneInput] | Mapping[str, Uri | Vectors]


@dataclass(frozen=True)
class Contender:
    """`vectors`, followed by `random_dim` columns that are drawn anew for each seed."""

    name: str
    kind: ContenderKind
    vectors: Vectors | None
    uri: str | None = None
    random_dim: int = 0
    centres_on_items: bool = False  # where no model has labels to centre on

    @property
    def dim(self) -> int:
        return (0 if self.vectors is None else self.vectors.dim) + self.random_dim

    @property
    def model(self) -> Model | None:
        return self.vectors if isinstance(self.vectors, Model) else None

    def known(self, words: Iterable[str]) -> set[str]:
        return {word for word in words if self.vectors is None or self.vectors.has_vector(word)}

    def embed(self, words: Sequence[str], seed: int) -> Embedding:
        parts = []
        if (vectors := self.vectors) is not None:
            vectors = centred(vectors, words) if self.centres_on_items else vectors
            parts = np.hsplit(vectors[words], np.cumsum([*vectors.parts.values()], dtype=int)[:-1])
        if self.random_dim:
            shape = len(words), self.random_dim
            random = np.random.default_rng(seed).standard_normal(shape, np.float32)
            if vectors is not None:  # It weighs as much as the visual part that it stands in for.
                random = visual_share(vectors) * VISUAL_LENGTH * unit_length(random)
                parts = [unit_length(np.hstack(parts))]
            parts.append(random)
        return Embedding({word: row for row, word in enumerate(words)}, parts)


def name_sources(given: VectorsInput) -> list[Source]:
    """Each is called what the caller says, else by as much of its path as tells it apart.
    An object has no path, and is called by its kind."""
    sources = _as_sources(given)
    uris = [storage.absolute(one.uri) for one in sources if one.uri]
    if repeated := _repeated(uris):
        raise VicoError(f"{repeated} is given twice.")
    choices = list(map(_possible_names, sources))
    claims = Counter(name for names in choices for name in names)
    for at, (source, names) in enumerate(zip(sources, choices, strict=True)):
        free = next((name for name in names if claims[name] == 1), f"{names[-1]} {at + 1}")
        sources[at] = replace(source, name=source.name or free)
    return sources


def name_text(given: VectorsInput | None, others: Sequence[Source] = ()) -> Source | None:
    """It is called what the caller says, else after its file, else just text."""
    sources = [] if given is None else _as_sources(given)
    if len(sources) > 1:
        raise VicoError(f"with_text takes one set of vectors, not {len(sources)}.")
    if not sources:
        return None
    name = _possible_names(sources[0])[0] if sources[0].uri else "text"
    name = "GloVe" if name.lower().startswith("glove") else name
    is_free = all(name != other.name for other in others)
    return replace(sources[0], name=sources[0].name or (name if is_free else "text"))


def with_models(sources: Sequence[Source]) -> list[Source]:
    """Model folders are opened. Files wait until the tasks have said which words they need."""
    return [
        replace(one, vectors=one.load(None))
        if one.uri and one.vectors is None and is_finished(one.uri)
        else one
        for one in sources
    ]


def gather(
    sources: Sequence[Source], text: Source | None, words: Set[str] | None, controls: bool
) -> list[Contender]:
    """The baseline comes first. Of files, only what `words` need is read."""
    contenders = _with_text(sources, text, words) if text else _as_given(sources, words)
    first = next(one.vectors for one in contenders if one.kind == "given")
    assert first is not None
    random_dim = first.parts.get("visual", first.dim)
    randoms = [Contender(f"random({random_dim})", "control", None, random_dim=random_dim)]
    if text:
        name = f"{text.name}+{randoms[0].name}"
        randoms.append(Contender(name, "control", contenders[0].vectors, random_dim=random_dim))
    contenders += randoms if controls else []
    if repeated := _repeated(contender.name for contender in contenders):
        raise VicoError(f"Two sets of vectors are called {repeated!r}. Rename one: NAME=PATH.")
    return contenders


def _with_text(sources: Sequence[Source], text: Source, words: Set[str] | None) -> list[Contender]:
    # Joining needs all of the visual vectors, and the text vectors of their main labels.
    visuals = [source.load(None) for source in sources]
    raw = text.load(None if words is None else set(words).union(*map(examples, visuals)))
    given, joined = [], []
    for source, visual in zip(sources, visuals, strict=True):
        given.append(Contender(source.name, "given", visual, source.uri))
        joined.append(Contender(f"{text.name}+{source.name}", "joined", join(raw, visual)))
    fair, as_it_is = _centred_and_raw(text, "text", raw, main_labels(visuals[0]))
    return [fair, *given, *joined, as_it_is]


def _as_given(sources: Sequence[Source], words: Set[str] | None) -> list[Contender]:
    """Our vectors are centred, so others' are too beside a model, or beside an encoder."""
    ours = [one.vectors for one in sources if isinstance(one.vectors, Model | Joined)]
    labels = main_labels(ours[0]) if ours else []
    loaded = [source.load(None if words is None else {*words, *labels}) for source in sources]
    has_encoder = any(isinstance(vectors, EncodedVectors) for vectors in loaded)
    contenders, raws = [], []
    for source, vectors in zip(sources, loaded, strict=True):
        is_ours = vectors.parts or any(_is_export(vectors, model, labels) for model in ours)
        if is_ours or not (ours or has_encoder):
            contenders.append(Contender(source.name, "given", vectors, source.uri))
        else:
            fair, raw = _centred_and_raw(source, "given", vectors, labels)
            contenders.append(fair)
            raws.append(raw)
    return contenders + raws


def _is_export(vectors: Vectors, model: Vectors, labels: Sequence[str]) -> bool:
    if vectors is model or vectors.dim != model.dim:
        return vectors is model
    shared = [label for label in labels if label in vectors and label in model]
    return bool(shared) and np.allclose(vectors[shared], model[shared], atol=1e-4)


def _centred_and_raw(
    source: Source, kind: ContenderKind, vectors: Vectors, labels: Sequence[str]
) -> tuple[Contender, Contender]:
    if isinstance(vectors, EncodedVectors):
        vectors = vectors.variant(labels, centre=None)
    elif isinstance(vectors, Model):  # As text, it takes no part in held-out pairs.
        vectors = Vectors(vectors.words, vectors.vectors)
    fair = centred(vectors, labels) if labels else vectors
    return (
        Contender(source.name, kind, fair, source.uri, centres_on_items=not labels),
        Contender(f"{source.name} (raw)", "raw", vectors, source.uri),
    )


def _as_sources(given: VectorsInput) -> list[Source]:
    if isinstance(given, Mapping):
        return [_as_source(name, one) for name, one in given.items()]
    if isinstance(given, Sequence) and not isinstance(given, str):
        return [_as_source(None, one) for one in given]
    return [_as_source(None, given)]


def _as_source(name: str | None, given: object) -> Source:
    if isinstance(given, Source):
        return given
    if isinstance(given, Vectors):
        return Source(name or "", None, given)
    if not isinstance(given, str | os.PathLike):
        raise VicoError(
            f"A {type(given).__name__} cannot be scored. Give a path, a model, or "
            "vico.Vectors(words, array)."
        )
    named = re.fullmatch(r"([^=/]+)=(.+)", given) if isinstance(given, str) else None
    if named and not name and not os.path.exists(given):
        return Source(named[1], named[2])
    return Source(name or "", os.fspath(given))


def _possible_names(source: Source) -> list[str]:
    """The path's last one, two, ... parts, each without and then with its file ending."""
    if source.uri is None:
        return ["model" if isinstance(source.vectors, Model) else "vectors"]
    parts = storage.absolute(source.uri).split("/")
    endings = ("/".join(parts[-depth:]) for depth in range(1, len(parts)))
    names = (name for ending in endings for name in (_FILE_ENDINGS.sub("", ending), ending))
    return list(dict.fromkeys(names))


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
