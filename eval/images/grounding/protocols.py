"""One network, and two ways to test it: by pointing into boxes, and against COCO's masks."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vico_eval.images.grounding.attention import PhraseArrays, PhraseAttention
from vico_eval.images.grounding.masks import (
    Mask,
    TrueMasks,
    drawn,
    iou,
    mean_average_precision,
    sharpened,
)
from vico_eval.images.grounding.pointing import Targets, strongest_points
from vico_eval.images.multimodal.benchmark import SentenceBenchmark
from vico_eval.images.multimodal.grids import Grids
from vico_eval.images.multimodal.sentences import PADDING, Tokens
from vico_eval.images.multimodal.training import fit
from vico_eval.images.vision.feature_cache import CachedFeatures
from vico_eval.images.vision.pictures import Pixels
from vico_eval.task import Overlay, Score

LEAST_OVERLAPS = (0.3, 0.4, 0.5)
BASELINE = "mean mask"

ToTensor = Callable[[NDArray[np.generic]], Tensor]  # on the network's device


@dataclass(frozen=True)
class Grounding(SentenceBenchmark[PhraseArrays]):
    losses: str
    grids: CachedFeatures = field(repr=False)  # The test images' come last.
    shown: dict[int, Pixels] = field(repr=False)  # by the number of a true box or mask

    def train_and_test(
        self, table: Tensor, splits: list[PhraseArrays], seed: int
    ) -> Iterable[Score]:
        training, validation = splits
        build = partial(PhraseAttention, table, Grids(self.grids, training.image_of), self.losses)
        network = fit(build, training, validation, self.settings.epochs, seed)
        (first, *rest), overlays = self.test(
            network, partial(torch.tensor, device=training.tokens.device)
        )
        return [replace(first, overlays=overlays), *rest]

    @abstractmethod
    def test(
        self, network: PhraseAttention, tensor: ToTensor
    ) -> tuple[Iterable[Score], list[Overlay]]: ...


@dataclass(frozen=True)
class Pointing(Grounding):
    targets: Targets = field(repr=False)
    validation_targets: Targets = field(repr=False)  # by which to compare settings

    unit = "phrases"

    def test(
        self, network: PhraseAttention, tensor: ToTensor
    ) -> tuple[Iterable[Score], list[Overlay]]:
        targets, validation = self.targets, self.validation_targets
        cosines, on_validation = (
            network.locate(tensor(its.tokens), tensor(its.image_of))
            for its in (targets, validation)
        )
        points = strongest_points(cosines)
        hits = targets.are_hit(points)
        overlays = [
            Overlay(
                phrase=" ".join(self.vocabulary[n - 1] for n in targets.tokens[at] if n != PADDING),
                verdict="hit" if hits[at] else "miss",
                jpeg=drawn(pixels, sharpened(cosines[at].cpu()), targets.mask(at), points[at]),
            )
            for at, pixels in self.shown.items()
        ]
        return [
            *targets.scores(points, "overall", by_kind=True),
            *validation.scores(strongest_points(on_validation), "validation", by_kind=False),
        ], overlays


@dataclass(frozen=True)
class Masking(Grounding):
    queries: Tokens = field(repr=False)  # for each category
    truth: TrueMasks = field(repr=False)

    unit = "images"

    def test(
        self, network: PhraseAttention, tensor: ToTensor
    ) -> tuple[Iterable[Score], list[Overlay]]:
        truth, images = self.truth, np.arange(len(self.grids.keys))[-len(self.items) :]
        soft, matches = network.ground(tensor(self.queries), tensor(images))
        found = list(map(sharpened, soft.cpu()[truth.image_of, truth.category_of]))
        overlays = [
            Overlay(
                phrase=truth.categories[truth.category_of[at]],
                verdict=f"IoU {iou(found[at], truth.mask(at)):.2f}",
                jpeg=drawn(pixels, found[at], truth.mask(at)),
            )
            for at, pixels in self.shown.items()
        ]
        return mask_scores(truth, found, matches.cpu().numpy()), overlays


def mask_scores(
    truth: TrueMasks, found: Sequence[Mask], matches: NDArray[np.float32]
) -> Iterator[Score]:
    """`found` has a mask for each true one, and `matches` a number for each image and category."""
    places = truth.image_of, truth.category_of
    ours, blind = np.full((2, *matches.shape), np.nan)
    true = list(map(truth.mask, range(len(found))))
    # The baseline sees no image, but knows where the test's things tend to be.
    constant = sharpened(torch.as_tensor(np.mean(true, axis=0)))
    ours[places], blind[places] = list(map(iou, found, true)), [iou(constant, one) for one in true]
    for least in LEAST_OVERLAPS:
        metric = partial(mean_average_precision, least)
        baseline = BASELINE, metric(np.zeros_like(matches), blind)
        yield Score.of(
            "mask mAP", metric, matches, ours, subset=f"at IoU {least}", reference=baseline
        )
    baseline = BASELINE, float(blind[places].mean())
    yield Score.mean("mean IoU", ours[places], truth.image_of, reference=baseline)
