"""How a joined model lies in its folder: its vectors, and what gives new strings theirs."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, NotRequired, TypedDict

import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from vico.formats.label_files import LabelFiles, LabelRecord
from vico.formats.manifest import FILE_NAME, Attempt, Manifest
from vico.io import storage
from vico.io.storage import Uri
from vico.vectors import Floats, Vectors

if TYPE_CHECKING:  # Opening a plain model should not wait for SciPy.
    from scipy import sparse

WORDS_FILE = "words.json"
TENSORS_FILE = "joined.safetensors"
_DENSE_MAPS = ("to_text", "to_visual", "examples")
_SPARSE_PARTS = ("data", "indices", "indptr")


class JoinedStatistics(TypedDict):
    words: int
    parts: dict[str, int]
    labels: NotRequired[LabelRecord]


class JoinedManifest(Manifest):
    kind, format_version = "joined", 1
    statistics: JoinedStatistics


class Maps(NamedTuple):
    """What a join learned from its example words, all of whose parts had length 1."""

    to_text: Floats  # (visual, text): what a visual part adds to its text part
    to_visual: Floats  # (text, visual): a guess at the visual part
    examples: Floats  # (examples, text)
    partners: "sparse.csr_array"  # (visual words, examples): how much of each a word adds
    visual_length: float


class EncoderArrays(NamedTuple):
    name: str
    probe: Floats
    centre: Floats | None


class JoinedArrays(NamedTuple):
    words: Sequence[str]
    vectors: Floats
    text: Vectors | EncoderArrays
    visual: Vectors
    maps: Maps | None


def is_joined(uri: Uri) -> bool:
    """Of a finished folder. Damage is left for the model's reader to name."""
    with suppress(ValueError, LookupError, TypeError):
        return json.loads(storage.read_bytes(storage.join(uri, FILE_NAME)))["kind"] == "joined"
    return False


def write_joined(
    attempt: Attempt[JoinedManifest], arrays: JoinedArrays, labels: LabelFiles | None
) -> None:
    words, vectors, text, visual, maps = arrays
    vocabularies = {"joined": list(words), "visual": visual.words, "senses": visual.senses}
    tensors = {"joined": vectors, "visual": visual.vectors}
    if isinstance(text, Vectors):
        vocabularies["text"], tensors["text"] = text.words, text.vectors
    else:
        tensors |= {"probe": text.probe} | ({} if text.centre is None else {"centre": text.centre})
    if visual.uses is not None:
        tensors["uses"] = visual.uses
    if maps:
        tensors |= {name: getattr(maps, name) for name in _DENSE_MAPS}
        tensors |= {f"partners/{name}": getattr(maps.partners, name) for name in _SPARSE_PARTS}
    content = safetensors.save({name: np.ascontiguousarray(one) for name, one in tensors.items()})
    storage.write_bytes(attempt.file(TENSORS_FILE), content)
    storage.write_bytes(attempt.file(WORDS_FILE), json.dumps(vocabularies).encode())
    settings = {
        "encoder": None if isinstance(text, Vectors) else text.name,
        "visual_length": maps.visual_length if maps else None,
    }
    parts = {"text": vectors.shape[1] - visual.dim, "visual": visual.dim}
    statistics = JoinedStatistics(words=len(words), parts=parts)
    if labels:
        statistics["labels"] = labels.write(attempt)
    attempt.commit(settings, [], statistics)


def read_joined(manifest: JoinedManifest) -> JoinedArrays:
    encoder, length = manifest.settings["encoder"], manifest.settings["visual_length"]
    try:
        words = json.loads(manifest.read(WORDS_FILE))
        tensors = safetensors.load(manifest.read(TENSORS_FILE))
        return JoinedArrays(
            words["joined"],
            tensors["joined"],
            EncoderArrays(encoder, tensors["probe"], tensors.get("centre"))
            if encoder
            else Vectors(words["text"], tensors["text"]),
            Vectors(
                words["visual"], tensors["visual"], uses=tensors.get("uses"), senses=words["senses"]
            ),
            _maps(tensors, length) if length else None,
        )
    except (ValueError, KeyError, SafetensorError) as error:
        raise manifest.damaged(TENSORS_FILE, f"or {WORDS_FILE} is unreadable") from error


def _maps(tensors: dict[str, np.ndarray], visual_length: float) -> Maps:
    from scipy import sparse

    to_text, to_visual, examples = map(tensors.__getitem__, _DENSE_MAPS)
    parts = tuple(tensors[f"partners/{name}"] for name in _SPARSE_PARTS)
    partners = sparse.csr_array(parts, (len(tensors["visual"]), len(examples)))
    return Maps(to_text, to_visual, examples, partners, visual_length)
