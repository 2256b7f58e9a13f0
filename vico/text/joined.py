"""Joined vectors: they answer for any string, and say how."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from vico.formats.joined_files import (
    EncoderArrays,
    JoinedArrays,
    JoinedManifest,
    Maps,
    read_joined,
    write_joined,
)
from vico.formats.label_files import LabelFiles
from vico.formats.manifest import Attempt
from vico.io.storage import Uri
from vico.labels.jobs import LabelJobs
from vico.queries.nearest import unit_length
from vico.text import routes
from vico.text.computed import ComputedVectors
from vico.text.routes import Route
from vico.text.text_vectors import PRIOR_LABELS, EncodedVectors, words_in
from vico.vectors import Floats, Vectors, listed, pieces


class Joined(ComputedVectors, LabelJobs):
    """What `vico.join` returns. Without `maps`, it is the paper's plain concatenation."""

    def __init__(
        self, words: Sequence[str], text: Vectors, visual: Vectors, maps: Maps | None
    ) -> None:
        parts = {"text": text.dim, "visual": visual.dim}
        uses = visual.uses if words == visual.words else None  # A text file's words all count.
        super().__init__(words, text.dim + visual.dim, parts=parts, uses=uses, senses=visual.senses)
        del self.visual_words  # which uncovers the property
        self.text, self.visual, self.maps = text, visual, maps
        self._own_routes: dict[str, Route | None] = {}

    @cached_property
    def visual_words(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset(word for word in self if self._own_route(word))

    def has_vector(self, phrase: str) -> bool:
        """Always, with an encoder. A text file or the model has to know some word of it."""
        if self.text.has_vector(phrase) or self.maps is None:
            return self.text.has_vector(phrase)
        return any(map(self.text.has_vector, words_in(phrase))) or bool(
            routes.own_route(self.visual, phrase) or routes.head_of(self.visual, phrase)
        )

    def coverage(self, labels: Iterable[str]) -> list[Route]:
        """For each label, where its visual part comes from."""
        labels = listed(labels)
        found = {label: self._own_route(label) for label in labels}
        others = [label for label, route in found.items() if not route and self.has_vector(label)]
        estimated, _ = self._visual_parts(others, self._text_parts(others))
        found.update(zip(others, estimated, strict=True))
        return [found[label] or Route(label, "none") for label in labels]

    def compute(self, texts: Sequence[str]) -> Floats:
        text = self._text_parts(texts)
        taken, visual = self._visual_parts(texts, text)
        if self.maps is None:
            return np.hstack([text, visual])
        pulled = text + visual @ self.maps.to_text
        rows = {at: self.visual.index[one.word] for at, one in enumerate(taken) if one.word}
        pulled[list(rows)] += self.maps.partners[list(rows.values())] @ self.maps.examples
        return np.hstack([unit_length(pulled), self.maps.visual_length * visual])

    def save(self, uri: Uri, *, overwrite: bool = False, until: ExitStack | None = None) -> None:
        """Write a folder for `vico.load`, in which `words` need no encoder."""
        text: Vectors | EncoderArrays = self.text
        if isinstance(self.text, EncodedVectors):
            text = EncoderArrays(self.text.name, self.text.probe, self.text.centre)
        with Attempt(uri, JoinedManifest, overwrite=overwrite, until=until) as attempt:
            arrays = JoinedArrays(self.words, self.vectors, text, self.visual, self.maps)
            write_joined(attempt, arrays, self._found_label_files)

    @classmethod
    def stored(cls, manifest: JoinedManifest) -> Self:
        words, vectors, text, visual, maps = read_joined(manifest)
        if isinstance(text, EncoderArrays):
            text = EncodedVectors(text.name, text.probe, centre=text.centre)
        joined = cls(words, text, visual, maps)
        joined.vectors = vectors
        if record := manifest.statistics.get("labels"):
            joined._found_label_files = LabelFiles.read(manifest, visual.words, record)
        return joined

    @property
    def _visual(self) -> Vectors:
        return self.visual

    @cached_property
    def _found_label_files(self) -> LabelFiles | None:
        return self.visual._found_label_files if isinstance(self.visual, LabelJobs) else None

    def _meanings(self, labels: list[str]) -> Floats:
        is_known = np.array(list(map(self.text.has_vector, labels)))
        known = self[compress(labels, is_known)][:, : self.text.dim]
        meanings = np.zeros((len(labels), self.text.dim), np.float32)
        meanings[is_known] = known - known.sum(axis=0) / (len(known) + PRIOR_LABELS)
        return meanings

    def _own_route(self, label: str) -> Route | None:
        if label in self._own_routes:
            return self._own_routes[label]
        route = (routes.own_route if self.maps else routes.papers_route)(self.visual, label)
        if label in self.index:  # An export asks twice, and lemmas are slow to find.
            self._own_routes[label] = route
        return route

    def _text_parts(self, labels: Sequence[str]) -> Floats:
        if not labels:  # Spares a stored model its encoder.
            return np.empty((0, self.text.dim), np.float32)
        labels = [routes.stand_in(self.visual, label) or label for label in labels]
        if isinstance(self.text, EncodedVectors):
            return self.text.compute(labels)
        parts = np.zeros((len(labels), self.text.dim), np.float32)
        for at, label in enumerate(labels):
            if (vector := self.text.get(label)) is not None:
                parts[at] = vector
            elif known := list(filter(self.text.has_vector, words_in(label))):
                parts[at] = self.text[known].mean(axis=0)
        return parts if self.maps is None else unit_length(parts)

    def _visual_parts(self, labels: Sequence[str], text: Floats) -> tuple[list[Route], Floats]:
        visual, taken = self.visual, []
        if self.maps is None:
            table, parts = visual.vectors, np.tile(self._mean_visual, (len(labels), 1))
        else:
            # A guess stays short, so that it counts for less than what was seen.
            table, parts = visual.unit_vectors, text @ self.maps.to_visual
        for at, label in enumerate(labels):
            if route := self._own_route(label):
                own = table[visual.index[str(route.word)]]
                is_blended = self.maps is not None and routes.may_mean_otherwise(route)
                parts[at] = unit_length(own + parts[at]) if is_blended else own
            elif self.maps is not None:
                route, parts[at] = routes.estimate(visual, label, parts[at])
            elif len(words := pieces(label)) > 1:
                route = Route(label, "mean")
                parts[at] = self._visual_parts(words, text)[1].mean(axis=0)
            taken.append(route or Route(label, "mean"))
        return taken, parts

    @cached_property
    def _mean_visual(self) -> Floats:
        return self.visual.vectors.mean(axis=0)
