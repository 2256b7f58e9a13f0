"""Learn from captions alone where a phrase is, and score its mask against COCO's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vico.errors import VicoError
from vico_eval.images.grounding.attention import PhraseArrays, PhraseAttention
from vico_eval.images.grounding.masks import (
    SIDE,
    Mask,
    TrueMasks,
    drawn,
    iou,
    mean_average_precision,
    read_masks,
    sharpened,
)
from vico_eval.images.grounding.phrases import NO_PARENT, Parsed, parse
from vico_eval.images.multimodal.benchmark import SentenceBenchmark
from vico_eval.images.multimodal.captions import coco_edition, read_coco
from vico_eval.images.multimodal.coco import coco_files
from vico_eval.images.multimodal.corpus import sentences_of
from vico_eval.images.multimodal.grids import Grids, cache_grids
from vico_eval.images.multimodal.sentences import Tokens, as_tokens, vocabulary_of, words_of
from vico_eval.images.multimodal.training import fit
from vico_eval.images.vision.feature_cache import CachedFeatures
from vico_eval.images.vision.pictures import Pixels, read_pixels
from vico_eval.registry import GROUNDING_TITLES, RegionSettings
from vico_eval.settings import NetworkSettings
from vico_eval.task import Benchmark, Item, Overlay, Score, Skipped

LEAST_OVERLAPS = (0.3, 0.4, 0.5)
SHOWN = 6
BASELINE = "mean mask"


def benchmarks(settings: RegionSettings, _: object) -> Iterator[Benchmark | Skipped]:
    files = coco_files(settings)
    if not (edition := coco_edition(files)):
        raise VicoError(f"{files.uri} has none of COCO's captions_val*.json.")
    training, validation, test = read_coco(files, edition)
    truth = read_masks(files, f"instances_val{edition}", [image.id for image in test])
    pictures = {image.id: image.picture for image in (*training, *validation)} | {
        one.id: one.picture.annotated_at(*size) for one, size in zip(test, truth.sizes, strict=True)
    }
    grids, row_of, skipped = cache_grids(pictures, settings)
    if skipped:
        yield from skipped
        training, validation, test = (
            [one for one in split if one.id in row_of] for split in (training, validation, test)
        )
        truth = read_masks(files, f"instances_val{edition}", [image.id for image in test])
    captions = [sentences_of(image.captions) for image in (*training, *validation)]
    parsed = parse(list(chain.from_iterable(captions)), settings.parses)
    queries = [words_of(f"a {category}") for category in truth.categories]
    vocabulary = vocabulary_of([*queries, *(caption.words for caption in parsed)])

    image_of = np.repeat(np.arange(len(captions)), list(map(len, captions)))
    arrays = _as_arrays(parsed, image_of, vocabulary)
    splits = [
        PhraseArrays._make(array[kept] for array in arrays)
        for kept in (image_of < len(training), image_of >= len(training))
    ]
    shown = _largest_things(truth)
    pixels = read_pixels([pictures[test[truth.image_of[at]].id] for at in shown], SIDE, whole=True)
    for losses in dict.fromkeys(settings.grounding_loss or ["both"]):
        yield Grounding(
            f"{'masks' if settings.coco else 'COCO'} ({GROUNDING_TITLES[losses]})",
            [Item((), image.id) for image in test],
            vocabulary,
            splits,
            settings.part(NetworkSettings),
            losses,
            grids,
            as_tokens(queries, vocabulary),
            truth,
            dict(zip(shown, pixels, strict=True)),
        )


@dataclass(frozen=True)
class Grounding(SentenceBenchmark[PhraseArrays]):
    """An item is a test image."""

    losses: str
    grids: CachedFeatures = field(repr=False)  # The test images' come last.
    queries: Tokens = field(repr=False)  # for each category
    truth: TrueMasks = field(repr=False)
    shown: dict[int, Pixels] = field(repr=False)  # by the number of a true mask

    unit = "images"

    def train_and_test(
        self, table: Tensor, splits: list[PhraseArrays], seed: int
    ) -> Iterable[Score]:
        training, validation = splits
        build = partial(PhraseAttention, table, Grids(self.grids, training.image_of), self.losses)
        network = fit(build, training, validation, self.settings.epochs, seed)

        device, truth = training.tokens.device, self.truth
        images = torch.arange(len(self.grids.keys), device=device)[-len(self.items) :]
        soft, matches = network.ground(torch.tensor(self.queries, device=device), images)
        found = list(map(sharpened, soft.cpu()[truth.image_of, truth.category_of]))
        first, *rest = scores(truth, found, matches.cpu().numpy())
        overlays = [
            Overlay(
                phrase=truth.categories[truth.category_of[at]],
                iou=iou(found[at], truth.mask(at)),
                jpeg=drawn(pixels, found[at], truth.mask(at)),
            )
            for at, pixels in self.shown.items()
        ]
        return [replace(first, overlays=overlays), *rest]


def scores(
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


def _as_arrays(
    parsed: Sequence[Parsed], image_of: NDArray[np.int64], vocabulary: Sequence[str]
) -> PhraseArrays:
    most = max(len(caption.phrases) for caption in parsed)
    phrases = np.full((len(parsed), most, 3), (0, 0, NO_PARENT))
    for row, caption in zip(phrases, parsed, strict=True):
        row[: len(caption.phrases)] = caption.phrases
    tokens = as_tokens([caption.words for caption in parsed], vocabulary)
    return PhraseArrays(tokens, image_of, phrases)


def _largest_things(truth: TrueMasks) -> list[int]:
    areas = np.bitwise_count(truth.bits).sum(axis=1)
    by_image = (np.flatnonzero(truth.image_of == image) for image in np.unique(truth.image_of))
    return [int(own[areas[own].argmax()]) for own in islice(by_image, SHOWN)]
