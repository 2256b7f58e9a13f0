"""Given an expression such as "the man with a beard", pick its box among an image's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from vico.errors import VicoError
from vico_eval.images.multimodal import entities
from vico_eval.images.multimodal.benchmark import SentenceBenchmark
from vico_eval.images.multimodal.captions import read_captions
from vico_eval.images.multimodal.coco import image_files
from vico_eval.images.multimodal.files import Files
from vico_eval.images.multimodal.grids import Grids, cache_grids
from vico_eval.images.multimodal.sentences import as_tokens, vocabulary_of
from vico_eval.images.multimodal.training import fit
from vico_eval.images.referring.boxes import NO_BOX, Boxes
from vico_eval.images.referring.expressions import (
    EXPRESSIONS,
    Box,
    Expression,
    among_boxes,
    read_expressions,
)
from vico_eval.images.referring.modules import ExpressionArrays, ModularAttention
from vico_eval.images.vision.feature_cache import CachedFeatures
from vico_eval.images.vision.pictures import Picture
from vico_eval.registry import RegionSettings
from vico_eval.settings import NetworkSettings
from vico_eval.task import Benchmark, Item, Score, Skipped

BLIND_ACCURACY = "accuracy without the image"  # of the same network, trained without it too


def benchmarks(settings: RegionSettings, _: object) -> Iterator[Benchmark | Skipped]:
    if not settings.refcoco and not settings.entities:
        raise VicoError(
            "Referring needs data that cannot be fetched. Give your copy: --refcoco refcoco+.zip, "
            "or --entities with Flickr30k Entities."
        )
    if settings.refcoco:
        yield from _on_refcoco(Files(settings.refcoco), settings)
    if settings.entities:
        yield from _on_entities(Files(settings.entities), settings)


def _on_refcoco(files: Files, settings: RegionSettings) -> Iterator[Benchmark | Skipped]:
    image_source = image_files(files, settings)
    scenes, training, validation, tests = read_expressions(files)
    used = {one.image: scenes[one.image] for one in chain(training, validation, *tests.values())}
    pictures = {
        id: image_source.picture(name).annotated_at(*size) for id, (name, size, _) in used.items()
    }
    boxes = {id: scene.boxes for id, scene in used.items()}
    title = "RefCOCO+" if "refcoco+" in files.find(EXPRESSIONS).name.lower() else "expressions"
    return _benchmark(title, pictures, boxes, [training, validation], tests, settings)


def _on_entities(files: Files, settings: RegionSettings) -> Iterator[Benchmark | Skipped]:
    pictures: dict[Any, Picture] = {}
    boxes: dict[Any, list[Box]] = {}
    splits = []
    for name, images in read_captions(settings.captions, settings.data)[1]._asdict().items():
        its_boxes, expressions = among_boxes(entities.read_entities(files, images, name))
        if not expressions:
            raise VicoError(f"No {name} image has two boxes in {files.uri} to choose from.")
        pictures |= {image.id: image.picture for image in images if image.id in its_boxes}
        boxes |= its_boxes
        splits.append(expressions)
    return _benchmark(entities.TITLE, pictures, boxes, splits[:2], {"test": splits[2]}, settings)


def _benchmark(
    title: str,
    pictures: Mapping[Any, Picture],
    boxes: Mapping[Any, list[Box]],
    learning: Sequence[list[Expression]],  # for training, and for validation
    tests: Mapping[str, list[Expression]],
    settings: RegionSettings,
) -> Iterator[Benchmark | Skipped]:
    grids, row_of, skipped = cache_grids(pictures, settings)
    yield from skipped
    splits = [[one for one in its if one.image in row_of] for its in (*learning, *tests.values())]
    vocabulary = vocabulary_of(expression.words for expression in chain(*splits))
    arrays = [
        ExpressionArrays(
            as_tokens([expression.words for expression in split], vocabulary),
            np.array([row_of[expression.image] for expression in split]),
            np.array([expression.box for expression in split]),
        )
        for split in splits
    ]
    yield Referring(
        title,
        [Item((), None)] * sum(map(len, splits[2:])),
        vocabulary,
        arrays,
        settings.part(NetworkSettings),
        grids,
        as_boxes([boxes[id] for id in row_of]),
        list(tests),
    )


@dataclass(frozen=True)
class Referring(SentenceBenchmark[ExpressionArrays]):
    grids: CachedFeatures = field(repr=False)
    boxes: Boxes = field(repr=False)
    test_names: list[str]

    unit = "expressions"

    def train_and_test(
        self, table: Tensor, splits: list[ExpressionArrays], seed: int
    ) -> Iterable[Score]:
        training, validation, *tests = splits
        for cached in self.grids, None:
            grids = Grids(cached, training.image_of)
            build = partial(ModularAttention, table, grids, self.on_device(self.boxes))
            network = fit(build, training, validation, self.settings.epochs, seed)
            for name, arrays, test in zip(self.test_names, self.splits[2:], tests, strict=True):
                score = split_accuracy(name, arrays, self.boxes, network.choose(test).cpu().numpy())
                yield score if cached else replace(score, metric=BLIND_ACCURACY, reference=None)


def split_accuracy(
    name: str, test: ExpressionArrays, boxes: Boxes, chosen: NDArray[np.int64]
) -> Score:
    largest = (boxes.corners[..., 2:] - boxes.corners[..., :2]).prod(axis=2).argmax(axis=1)
    hits = chosen == test.box_of
    baseline = "largest box", float((largest[test.image_of] == test.box_of).mean())
    return Score.mean(
        "accuracy", hits, test.image_of, subset=name, subset_size=len(hits), reference=baseline
    )


def as_boxes(by_image: Sequence[list[Box]]) -> Boxes:
    shape = len(by_image), max(map(len, by_image))
    corners, categories = np.zeros((*shape, 4), np.float32), np.full(shape, NO_BOX)
    for row, boxes in enumerate(by_image):
        corners[row, : len(boxes)], categories[row, : len(boxes)] = zip(*boxes, strict=True)
    return Boxes(corners, categories)
