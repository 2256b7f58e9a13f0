"""A trained model: shared vectors, and a head and biases for each co-occurrence type."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from vico.errors import VicoError
from vico.formats.label_files import LabelFiles
from vico.formats.manifest import Attempt
from vico.formats.model_files import (
    IMAGES_ARE_ALIKE,
    ModelManifest,
    TypeArrays,
    read_arrays,
    write_arrays,
)
from vico.io import storage
from vico.io.storage import Uri
from vico.labels.jobs import LabelJobs
from vico.queries.predicting import predicted_log_counts
from vico.vectors import Floats, Vectors, listed

if TYPE_CHECKING:
    from vico.counts import Counts


class Model(Vectors, LabelJobs):
    def __init__(self, manifest: ModelManifest) -> None:
        self._arrays = read_arrays(manifest)
        arrays = self._arrays
        super().__init__(arrays.words, arrays.vectors, uses=arrays.uses, senses=arrays.senses)
        self.type_arrays = self._arrays.types
        self.manifest = manifest
        if manifest.statistics.get("images_are_alike"):
            self.why_no_neighbors = IMAGES_ARE_ALIKE
        self.types = list(self.type_arrays)
        self._spaces: dict[str, TypeSpace] = {}
        record = manifest.statistics.get("labels")
        self._own_label_files = LabelFiles.read(manifest, self.words, record) if record else None

    @cached_property
    def counts(self) -> "Counts | None":
        """Those that it was trained on, if they lie beside it or where training read them."""
        from vico.counts import load_counts

        own = self.manifest
        beside = storage.join(storage.parent(own.uri), "counts")
        for uri in (beside, own.statistics["counts"]["uri"]):
            # A model on disk answers without the network, wherever it was trained.
            if storage.is_s3(own.uri) or not storage.is_s3(uri):
                with suppress(VicoError, OSError):
                    if self.was_trained_on(counts := load_counts(uri)):
                        return counts
        return None

    def __getstate__(self) -> dict[str, object]:
        state = dict(vars(self))
        if counts := state.get("counts"):
            try:
                state["counts"] = copy(counts)  # which reads its files
            except VicoError:  # They have been overwritten, and the model is whole without them.
                del state["counts"]
        return state

    @property
    def _visual(self) -> Vectors:
        return self

    @cached_property
    def _found_label_files(self) -> LabelFiles | None:
        if self._own_label_files is None and self.counts is not None:
            return LabelFiles.of(self.counts.manifest).pruned_to(self.words)
        return self._own_label_files

    def was_trained_on(self, counts: "Counts") -> bool:
        found = counts.manifest.statistics["types"]
        types = self.manifest.statistics["counts"]["types"]
        return all(name in found and found[name]["sum"] == types[name]["sum"] for name in types)

    def save(self, uri: Uri, *, overwrite: bool = False) -> None:
        own = self.manifest
        with Attempt(uri, ModelManifest, overwrite=overwrite) as attempt:
            write_arrays(attempt, self._arrays)
            if self._own_label_files:
                self._own_label_files.write(attempt)
            attempt.commit(own.settings, own.inputs, {**own.statistics, "copy_of": own.data})

    def space(self, name: str | None) -> Vectors:
        if name is None:
            return self
        if name not in self._spaces:
            self._spaces[name] = TypeSpace(self, name, self._arrays_of(name))
        return self._spaces[name]

    def predict(self, type_name: str, first: Sequence[str], second: Sequence[str]) -> Floats:
        """The predicted log count of each pair (first[i], second[i])."""
        arrays = self._arrays_of(type_name)
        rows, columns = self._own_rows(first), self._own_rows(second)
        if len(rows) != len(columns):
            raise VicoError(
                f"predict pairs words one to one, but got {len(rows):,} and {len(columns):,}."
            )
        return predicted_log_counts(self.vectors, arrays, rows, columns)

    def _arrays_of(self, type_name: str) -> TypeArrays:
        if type_name not in self.type_arrays:
            raise VicoError(
                f"This model has no type {type_name!r}; it has {', '.join(self.types)}."
            )
        return self.type_arrays[type_name]

    def _own_rows(self, words: Sequence[str]) -> list[int]:
        rows = []
        for word in listed(words):
            row, *others = self.known_rows_of(word)
            if others:
                raise VicoError(f"{word!r} was never counted whole, so it has no predicted count.")
            rows.append(row)
        return rows


class TypeSpace(Vectors):
    """The words that occur in one type, through its head. The head never saw the others."""

    def __init__(self, model: Model, name: str, arrays: TypeArrays) -> None:
        present = np.flatnonzero(arrays.frequency)
        words = [model.words[row] for row in present.tolist()]
        uses = None if model.uses is None else model.uses[present]
        vectors = model.vectors[present] @ arrays.head.T
        super().__init__(words, vectors, uses=uses, senses=model.senses)
        self._model, self._name = model, name
        self.why_no_neighbors = model.why_no_neighbors

    def rows_of(self, phrase: str) -> list[int]:
        # The model decides what a phrase means: an absent `hot dog` must not become hot and dog.
        words = [self._model.words[row] for row in self._model.rows_of(phrase)]
        return [self.index[word] for word in words] if self.index.keys() >= set(words) else []

    def _why_unknown(self, phrase: str) -> str:
        if not (rows := self._model.rows_of(phrase)):
            return self._model._why_unknown(phrase)
        types = self._model.type_arrays
        others = [name for name, arrays in types.items() if arrays.frequency[rows].all()]
        return f"{phrase!r} is absent from {self._name}: it never occurs in that type." + (
            f" It occurs in {', '.join(others)}." if others else ""
        )
