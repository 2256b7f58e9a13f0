"""How a trained model lies in its folder: safetensors beside a JSON vocabulary."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from vico.formats.label_files import LabelRecord
from vico.formats.manifest import Attempt, Manifest
from vico.io import storage

WORDS_FILE = "words.json"
SENSES_FILE = "senses.json"
TENSORS_FILE = "model.safetensors"


class CountsRecord(TypedDict):
    """The counts that a model was trained on."""

    uri: str
    words: int
    types: dict[str, dict[str, int]]  # each one's words, entries and sum


class LossCurves(TypedDict):
    steps: list[int]
    types: dict[str, dict[str, list[float]]]  # each one's error and hinge


class ModelStatistics(TypedDict):
    words: int
    types: list[str]
    pairs_per_worker: list[int]
    counts: CountsRecord
    losses: LossCurves
    labels: NotRequired[LabelRecord]  # the counts of whole labels that it carries
    copy_of: NotRequired[str]  # the `data` of the model that was saved here


class ModelManifest(Manifest):
    kind, format_version = "model", 1
    statistics: ModelStatistics


class TypeArrays(NamedTuple):
    """What a model holds for one co-occurrence type."""

    head: NDArray[np.float32]  # (width, dim): the type's space is vectors @ head.T
    bias: NDArray[np.float32]  # (words,)
    frequency: NDArray[np.int64]  # (words,) row sums of the training counts; 0 means absent
    held_out: NDArray[np.int64]  # (pairs, 3) row, column, count; never trained on; some count 0


class ModelArrays(NamedTuple):
    words: Sequence[str]
    vectors: NDArray[np.float32]
    types: Mapping[str, TypeArrays]
    uses: NDArray[np.int64] | None = None  # (words,) as a label; early models lack it
    senses: Mapping[str, str] | None = None  # the word for each name of a synset


def write_arrays(attempt: Attempt[ModelManifest], arrays: ModelArrays) -> None:
    tensors = {"vectors": np.ascontiguousarray(arrays.vectors)} | {
        f"{name}/{field}": np.ascontiguousarray(array)
        for name, type_arrays in arrays.types.items()
        for field, array in type_arrays._asdict().items()
    }
    if arrays.uses is not None:
        tensors["uses"] = arrays.uses
    if arrays.senses:
        storage.write_bytes(attempt.file(SENSES_FILE), json.dumps(arrays.senses).encode())
    storage.write_bytes(attempt.file(TENSORS_FILE), safetensors.save(tensors))
    storage.write_bytes(attempt.file(WORDS_FILE), json.dumps(list(arrays.words)).encode())


def read_arrays(manifest: ModelManifest) -> ModelArrays:
    words = _read_json(manifest, WORDS_FILE)
    senses = _read_json(manifest, SENSES_FILE) if SENSES_FILE in manifest.checksums else None
    try:
        tensors = safetensors.load(manifest.read(TENSORS_FILE))
        types = {
            name: TypeArrays(*(tensors[f"{name}/{field}"] for field in TypeArrays._fields))
            for name in manifest.statistics["types"]
        }
        return ModelArrays(words, tensors["vectors"], types, tensors.get("uses"), senses)
    except (ValueError, KeyError, SafetensorError) as error:
        raise manifest.damaged(TENSORS_FILE, "is unreadable") from error


def _read_json(manifest: ModelManifest, name: str) -> Any:
    try:
        return json.loads(manifest.read(name))
    except ValueError as error:
        raise manifest.damaged(name, "is unreadable") from error
