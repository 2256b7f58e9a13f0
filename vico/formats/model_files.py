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
MOVED_COSINE = 0.9
IMAGES_ARE_ALIKE = (
    "The data cannot tell its labels apart: all images are alike, so no label has neighbours. "
    "Add images whose labels differ."
)


class CountsRecord(TypedDict):
    """The counts that a model was trained on."""

    uri: str
    words: int
    types: dict[str, dict[str, int]]  # each one's words, entries and sum


class LossCurves(TypedDict):
    steps: list[int]
    types: dict[str, dict[str, list[float]]]  # each one's error and hinge


class WarmStartRecord(TypedDict):
    """How the vectors compare with those of the model that they started from."""

    new_words: int
    known_words: int
    median_cosine: float
    moved_words: int  # known words whose cosine with their earlier vector is below MOVED_COSINE


class ModelStatistics(TypedDict):
    words: int
    types: list[str]
    pairs_per_worker: list[int]
    counts: CountsRecord
    losses: LossCurves
    labels: NotRequired[LabelRecord]  # the counts of whole labels that it carries
    images_are_alike: NotRequired[bool]
    warm_start: NotRequired[WarmStartRecord]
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
    # Models from 0.2.0 and before lack these.
    log_largest: NDArray[np.float32] | None = None  # (words,) of each word's training counts
    calibration: NDArray[np.float32] | None = None  # (3,) see vico.queries.predicting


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
        if array is not None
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
            name: TypeArrays(**_under(f"{name}/", tensors)) for name in manifest.statistics["types"]
        }
        return ModelArrays(words, tensors["vectors"], types, tensors.get("uses"), senses)
    except (ValueError, KeyError, TypeError, SafetensorError) as error:
        raise manifest.damaged(TENSORS_FILE, "is unreadable") from error


def _read_json(manifest: ModelManifest, name: str) -> Any:
    try:
        return json.loads(manifest.read(name))
    except ValueError as error:
        raise manifest.damaged(name, "is unreadable") from error


def _under(prefix: str, tensors: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tensors[prefix + key] for key in TypeArrays._fields if prefix + key in tensors}
