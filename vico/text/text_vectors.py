"""The text part of a join, which is also the baseline that a join is compared with."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from vico.errors import VicoError
from vico.formats.loading import load
from vico.io import storage
from vico.io.storage import Uri
from vico.lexicon.words import lemma_of, normalize
from vico.queries.nearest import unit_length
from vico.text.computed import ComputedVectors
from vico.text.encoder import Encoder, names_encoder
from vico.vectors import Floats, Vectors

PROBE = "a red car"
SAME_ENCODER_COSINE = 0.995  # Processors and precisions differ by far less.
PRIOR_LABELS = 2  # The centre shrinks as if so many more were zero, or one label would vanish.


class EncodedVectors(ComputedVectors):
    """An encoder as vectors, with `words` as its candidates for neighbours.

    `probe` is its encoding of PROBE. It tells whether a name still means the same encoder.
    """

    def __init__(
        self, name: str, probe: Floats, words: Sequence[str] = (), centre: Floats | None = None
    ) -> None:
        super().__init__(words, len(probe))
        self.name, self.probe, self.centre = name, probe, centre

    @cached_property
    def encoder(self) -> Encoder:
        encoder = Encoder(self.name)
        found = unit_length(encoder.encode([PROBE])[0])
        if len(found) != self.dim or found @ unit_length(self.probe) < SAME_ENCODER_COSINE:
            raise VicoError(f"{self.name} is no longer the encoder that was joined. Join again.")
        return encoder

    def compute(self, texts: Sequence[str]) -> Floats:
        encodings = self.encoder.encode(map(readable, texts))
        return encodings if self.centre is None else _around(self.centre, encodings)

    def variant(self, words: Sequence[str], centre: Floats | None) -> "EncodedVectors":
        other = EncodedVectors(self.name, self.probe, words, centre)
        other.encoder = self.encoder
        return other


class TowerTable(Vectors):
    """Encodings from an image-text tower, which a join weighs differently."""


def is_from_tower(text: Vectors) -> bool:
    if isinstance(text, EncodedVectors):
        return text.encoder.layout.is_tower
    return isinstance(text, TowerTable)


def open_text(source: Uri | Vectors, words: Iterable[str] | None = None) -> Vectors:
    """An encoder's name or folder, or whatever `vico.load` opens."""
    if isinstance(source, Vectors):
        return source
    if re.fullmatch(r"[\w-]+", str(source)) and not storage.exists(source):
        raise VicoError(
            f"{source} does not exist. An encoder's name starts with its owner, as in "
            "sentence-transformers/all-MiniLM-L6-v2."
        )
    if not names_encoder(source):
        return load(source, words)
    encoder = Encoder(source)
    vectors = EncodedVectors(encoder.name, encoder.encode([PROBE])[0])
    vectors.encoder = encoder
    return vectors


def tabulated(text: Vectors, words: Sequence[str]) -> Vectors:
    """A plain table: of `words` for what is computed, else of all that `text` holds."""
    if not isinstance(text, ComputedVectors):
        return Vectors(text.words, text.vectors)
    words = list(filter(text.has_vector, words))
    return (TowerTable if is_from_tower(text) else Vectors)(words, text[words])


def centred(text: Vectors, labels: Sequence[str]) -> Vectors:
    """Of length 1 around the labels' mean.

    What all labels share, such as being nouns, would otherwise be most of every cosine.
    """
    if isinstance(text, EncodedVectors):
        text = text.variant(labels, centre=None)  # It may have been centred on others.
    known = unit_length(text[[label for label in labels if text.has_vector(label)]])
    centre = known.sum(axis=0) / np.float32(len(known) + PRIOR_LABELS)
    if isinstance(text, EncodedVectors):
        return text.variant(labels, centre)
    return Vectors(text.words, _around(centre, text.vectors))


def readable(label: str) -> str:
    """`Traffic_Light` and `mouse.n.04` as people write them."""
    return normalize(lemma_of(label) if "." in label else label)


def words_in(label: str) -> list[str]:
    return re.findall(r"[^\s(),/+-]+", readable(label))


def _around(centre: Floats, vectors: Floats) -> Floats:
    directions = unit_length(vectors)
    np.subtract(directions, centre, out=directions, where=vectors.any(axis=1, keepdims=True))
    return unit_length(directions)
