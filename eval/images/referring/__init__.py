"""Given an expression such as "the man with a beard", pick its box among an image's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from vico.errors import VicoError
from vico_eval.images.multimodal.benchmark import SentenceBenchmark
from vico_eval.images.multimodal.coco import image_files
from vico_eval.images.multimodal.files import Files
from vico_eval.images.multimodal.grids import Grids, cache_grids
from vico_eval.images.multimodal.sentences import as_tokens, vocabulary_of
from vico_eval.images.multimodal.training import fit
from vico_eval.images.referring.boxes import NO_BOX, Boxes
from vico_eval.images.referring.expressions import EXPRESSIONS, Scene, read_expressions
from vico_eval.images.referring.modules import ExpressionArrays, ModularAttention
from vico_eval.images.vision.feature_cache import CachedFeatures
from vico_eval.registry import RegionSettings
from vico_eval.settings import NetworkSettings
from vico_eval.task import Benchmark, Item, Score, Skipped


def benchmarks(settings: RegionSettings, _: object) -> Iterator[Benchmark | Skipped]:
    if not settings.refcoco:
        raise VicoError("RefCOCO+ cannot be fetched. Give your copy: --refcoco refcoco+.zip")
    files = Files(settings.refcoco)
    image_source = image_files(files, settings)
    scenes, training, validation, tests = read_expressions(files)
    splits = [training, validation, *tests.values()]
    used = {id: scenes[id] for id in sorted({expression.image for expression in chain(*splits)})}
    grids, row_of, skipped = cache_grids(
        {
            id: image_source.picture(name).annotated_at(*size)
            for id, (name, size, _) in used.items()
        },
        settings,
    )
    yield from skipped
    splits = [[one for one in split if one.image in row_of] for split in splits]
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
        "RefCOCO+" if "refcoco+" in files.find(EXPRESSIONS).name.lower() else "expressions",
        [Item((), None)] * sum(map(len, splits[2:])),
        vocabulary,
        arrays,
        settings.part(NetworkSettings),
        grids,
        as_boxes([used[id] for id in row_of]),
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
        parts = table, Grids(self.grids, training.image_of), self.on_device(self.boxes)
        network = fit(
            lambda: ModularAttention(*parts), training, validation, self.settings.epochs, seed
        )
        for name, arrays, test in zip(self.test_names, self.splits[2:], tests, strict=True):
            yield split_accuracy(name, arrays, self.boxes, network.choose(test).cpu().numpy())


def split_accuracy(
    name: str, test: ExpressionArrays, boxes: Boxes, chosen: NDArray[np.int64]
) -> Score:
    largest = (boxes.corners[..., 2:] - boxes.corners[..., :2]).prod(axis=2).argmax(axis=1)
    hits = chosen == test.box_of
    baseline = "largest box", float((largest[test.image_of] == test.box_of).mean())
    return Score.mean(
        "accuracy", hits, test.image_of, subset=name, subset_size=len(hits), reference=baseline
    )


def as_boxes(scenes: Sequence[Scene]) -> Boxes:
    shape = len(scenes), max(len(scene.boxes) for scene in scenes)
    corners, categories = np.zeros((*shape, 4), np.float32), np.full(shape, NO_BOX)
    for row, (_, _, boxes) in enumerate(scenes):
        corners[row, : len(boxes)], categories[row, : len(boxes)] = zip(*boxes, strict=True)
    return Boxes(corners, categories)
