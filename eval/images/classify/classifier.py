"""A trained head in one safetensors file, which ranks any words for new images."""

import json
import logging
import posixpath
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from vico.errors import VicoError
from vico.formats import loading
from vico.io import outputs, storage
from vico.io.file_tree import walk
from vico.io.storage import Uri
from vico.lexicon.words import normalize
from vico.vectors import Vectors
from vico_eval.images.classify.calibration import FEWEST_CLASSES, calibrate
from vico_eval.images.classify.data import (
    RESNET_IMAGE_SIZE,
    as_inputs,
    backbone_of,
    other_words,
    read_images,
)
from vico_eval.images.classify.encoders import CifarResNet, FrozenFeatures
from vico_eval.images.classify.examples import LabelledImages
from vico_eval.images.classify.heads import HEADS
from vico_eval.images.classify.training import TEST_BATCH, Learner, TrainingSet, train
from vico_eval.images.vision.feature_cache import pooled_features
from vico_eval.images.vision.pictures import Picture, Unreadable, read_pixels
from vico_eval.settings import FROM_SCRATCH, ClassifierSettings

log = logging.getLogger("vico")

FORMAT_VERSION = 2
DESCRIPTION = "description"  # the tensor that holds it, as the bytes of its JSON
ROUNDING = 1e-4  # by which exported vectors may differ
FEW_IMAGES = 32  # More are cached, so that ranking other words for them is quick.

Ranking = list[tuple[str, float]]


@dataclass(frozen=True)
class Description:
    head: str
    classes: list[str]
    vectors: str  # their address. The file keeps only the classes' vectors, to recognise them by.
    backbone: str
    backbone_fingerprint: str | None
    image_size: int
    offset: float | None = None  # added to a new word's score, if the head could be calibrated
    format_version: int = FORMAT_VERSION


class Classifier:
    def __init__(self, description: Description, state: dict[str, Tensor]) -> None:
        self.description = description
        is_frozen = description.backbone_fingerprint is not None
        self.encoder = FrozenFeatures(state["0.centre"]) if is_frozen else CifarResNet()
        words = state["1.words"]
        self.head = HEADS[description.head](self.encoder.width, words, words[:0])
        self.network = nn.ModuleList([self.encoder, self.head]).eval()
        own = self.network.state_dict()  # It carries the layers' versions, which loading needs.
        own.update({name: state[name] for name in own})
        self.network.load_state_dict(own)

    @classmethod
    def fit(
        cls,
        vectors_uri: str,
        head: str | None,
        settings: ClassifierSettings,
        data_dir: Uri | None = None,
        out: str | None = None,
    ) -> Self:
        """On every class that has a vector. A test folder, or CIFAR's test set, is left alone.
        Training does not start if `out`, where the head will be saved, is one of its inputs."""
        head = head or ("ss-voc" if settings.backbone == FROM_SCRATCH else "prototypes")
        settings.require_fit_for(head)
        images, backbone = read_images(settings.images, data_dir), backbone_of(settings)
        if out is not None and storage.exists(out):
            sources = [vectors_uri, *([str(backbone.folder)] if backbone else [])]
            sources += [
                its.uri
                for one in sources
                if not storage.file_info(one).is_file
                for its in walk(one)
            ]
            outputs.require_apart([out], [*sources, *(one.name for one in images.pictures)])
        is_informed = head == "ss-voc"
        vectors = loading.load(vectors_uri, None if is_informed else images.classes)
        trained = np.unique(images.labels[~images.is_test]).tolist()
        labels = [label for label in trained if vectors.has_vector(images.classes[label])]
        if unknown := [images.classes[label] for label in trained if label not in labels]:
            log.info("Left out, for lack of a vector: %s.", ", ".join(unknown))
        if len(labels) < 2:
            raise VicoError(f"A head needs 2 classes with images and vectors, not {len(labels)}.")

        is_used = ~images.is_test & np.isin(images.labels, labels)
        images, inputs, unreadable = as_inputs(images, is_used, backbone)
        _warn_of(unreadable)
        labels = np.unique(images.labels).tolist()
        classes = [images.classes[label] for label in labels]
        others = other_words(vectors.words, classes) if is_informed else []
        examples = LabelledImages(inputs, images.labels).of(labels)
        given = TrainingSet(examples, vectors[classes], vectors[others])
        learner = Learner(head, given, settings, 0)
        train([learner])
        if held_out := len(learner.validation[1]):
            right = learner.best_right
            log.info("It names %s of %s held-out images.", f"{right:,}", f"{held_out:,}")
        if calibration := calibrate(head, given, settings, 0):
            log.info(
                "With some classes hidden as new words, it named %.0f%% of their images "
                "and %.0f%% of the others'.",
                100 * calibration.new_accuracy,
                100 * calibration.trained_accuracy,
            )

        description = Description(
            head,
            classes,
            storage.absolute(vectors_uri),
            backbone.name if backbone else settings.backbone,
            backbone.fingerprint if backbone else None,
            settings.image_size,
            calibration.offset if calibration else HEADS[head].usual_offset,
        )
        return cls(description, learner.state())

    @classmethod
    def load(cls, uri: str) -> Self:
        with storage.open_stream(uri) as stream:
            content = stream.read()
        try:
            state = load(content)
            fields = json.loads(state.pop(DESCRIPTION).numpy().tobytes())
            if (version := fields["format_version"]) <= FORMAT_VERSION:
                return cls(Description(**fields), state)
        except (SafetensorError, LookupError, ValueError, TypeError, RuntimeError) as error:
            raise VicoError(f"{uri} is not a whole head, as vico train-head writes.") from error
        raise VicoError(f"{uri} has format version {version}. Upgrade ViCo.")

    def save(self, uri: str, overwrite: bool = False) -> None:
        state = {name: tensor.contiguous() for name, tensor in self.network.state_dict().items()}
        text = bytearray(json.dumps(asdict(self.description)).encode())
        state[DESCRIPTION] = torch.frombuffer(text, dtype=torch.uint8)
        check_output(uri, overwrite)
        storage.write_bytes(uri, save(state), exclusive=not overwrite)

    @torch.no_grad()
    def rank(
        self,
        pictures: Sequence[Picture],
        words: Sequence[str] = (),
        *,
        topn: int | None = None,
        vectors: str | None = None,
        backbone: str | None = None,
    ) -> list[tuple[str, Ranking]]:
        """Each image's name, with the words and their scores, best first. Default: the head's
        classes. `vectors` and `backbone` say where those are if they have moved."""
        words = list(dict.fromkeys(words or self.description.classes))
        columns, new = self._candidates(words, vectors)
        unreadable = Unreadable(len(pictures))
        inputs = torch.as_tensor(self._inputs(pictures, backbone, unreadable))
        _warn_of(unreadable)
        rankings = []
        for features in map(self.encoder, inputs.split(TEST_BATCH)):
            raised = self.head(features, new) + (self.description.offset or 0)
            scores = torch.cat([self.head.seen_scores(features), raised], dim=1)[:, columns]
            scores, order = (one[:, :topn] for one in scores.sort(descending=True, stable=True))
            rankings += [
                [(words[at], score) for at, score in zip(*row, strict=True)]
                for row in zip(order.tolist(), scores.tolist(), strict=True)
            ]
        return list(zip((one.name for one in unreadable.others(pictures)), rankings, strict=True))

    def _candidates(self, words: Sequence[str], uri: str | None) -> tuple[list[int], Tensor]:
        """Each word's place among the classes and then the new words, whose vectors come second."""
        classes, own = self.description.classes, self.head.words
        place = {
            word: classes.index(name) for word in words if (name := normalize(word)) in classes
        }
        if not (others := [word for word in words if word not in place]):
            return [place[word] for word in words], own[:0]
        table = torch.as_tensor(self._vectors(uri, others)[others])
        for number, (word, vector) in enumerate(zip(others, table, strict=True), len(classes)):
            # Another spelling of a class, such as a plural, may have the very same vector.
            same = torch.isclose(own, vector, atol=ROUNDING).all(dim=1).nonzero()
            place[word] = int(same[0]) if len(same) else number
        is_mixed = min(place.values()) < len(classes) <= max(place.values())
        if is_mixed and self.description.offset is None:
            log.warning(
                "This head is not calibrated, so its trained classes will beat the new words. "
                "Run vico train-head again, on at least %s classes of 2 images.",
                FEWEST_CLASSES,
            )
        return [place[word] for word in words], table

    def _inputs(
        self, pictures: Sequence[Picture], backbone: str | None, unreadable: Unreadable
    ) -> NDArray[Any]:
        own = self.description
        settings = ClassifierSettings(backbone=backbone or own.backbone, image_size=own.image_size)
        network = backbone_of(settings)
        if (network and network.fingerprint) != own.backbone_fingerprint:
            raise VicoError(
                f"{settings.backbone} is not the backbone that the head was trained on. "
                "Give that one with --backbone."
            )
        if network and len(pictures) > FEW_IMAGES:
            return pooled_features(network, pictures, unreadable)
        if network:
            return network.features(pictures, "pooled", unreadable)
        return read_pixels(pictures, RESNET_IMAGE_SIZE, unreadable=unreadable)

    def _vectors(self, uri: str | None, words: Sequence[str]) -> Vectors:
        uri, classes = uri or self.description.vectors, self.description.classes
        advice = "Give the vectors that the head was trained with: --vectors."
        try:
            vectors = loading.load(uri, [*classes, *words])
        except VicoError as error:
            raise VicoError(f"{error} {advice}") from error
        own = self.head.words.numpy()
        is_alike = vectors.dim == own.shape[1] and all(map(vectors.has_vector, classes))
        if not is_alike or not np.allclose(vectors[classes], own, atol=ROUNDING):
            raise VicoError(f"{uri} holds other vectors than the head knows. {advice}")
        # Suggestions for an unknown word need the whole vocabulary.
        return vectors if all(map(vectors.has_vector, words)) else loading.load(uri)


def _warn_of(unreadable: Unreadable) -> None:
    for one in unreadable.skipped():
        log.warning("Skipped %s: %s.", one.benchmark, one.reason)


def check_output(uri: str, overwrite: bool) -> None:
    if storage.exists(uri) and not storage.file_info(uri).is_file:
        raise VicoError(f"{uri} is a folder, and --out needs the name of a file.")
    if not overwrite:
        outputs.require_absent(uri)
    outputs.require_writable(posixpath.dirname(storage.absolute(uri)))
