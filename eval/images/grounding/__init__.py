"""Learn from captions alone where a phrase is, and score that against people's boxes or masks."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vico.errors import VicoError
from vico_eval.images.grounding.attention import PhraseArrays
from vico_eval.images.grounding.masks import SIDE, TrueMasks, read_masks
from vico_eval.images.grounding.phrases import NO_PARENT, Parsed, parse
from vico_eval.images.grounding.pointing import Targets
from vico_eval.images.grounding.protocols import Masking, Pointing
from vico_eval.images.multimodal.captions import (
    CaptionSplits,
    coco_edition,
    read_captions,
    read_coco,
)
from vico_eval.images.multimodal.coco import coco_files
from vico_eval.images.multimodal.corpus import sentences_of
from vico_eval.images.multimodal.entities import TITLE as ENTITIES
from vico_eval.images.multimodal.entities import read_entities
from vico_eval.images.multimodal.files import Files
from vico_eval.images.multimodal.grids import cache_grids
from vico_eval.images.multimodal.sentences import Sentence, as_tokens, vocabulary_of, words_of
from vico_eval.images.vision.pictures import read_pixels
from vico_eval.registry import GROUNDING_TITLES, RegionSettings
from vico_eval.settings import NetworkSettings
from vico_eval.task import Benchmark, Item, Skipped

SHOWN = 6  # images in the report


def benchmarks(settings: RegionSettings, _: object) -> Iterator[Benchmark | Skipped]:
    if settings.entities:
        yield from _on_entities(Files(settings.entities), settings)
    if settings.coco or not settings.entities:
        yield from _on_coco(coco_files(settings), settings)


def _on_entities(files: Files, settings: RegionSettings) -> Iterator[Benchmark | Skipped]:
    _, splits = read_captions(settings.captions, settings.data)
    boxed = [read_entities(files, getattr(splits, name), name) for name in ("test", "validation")]
    pictures = {image.id: image.picture for image in chain(*splits)}
    grids, row_of, skipped = cache_grids(pictures, settings)
    yield from skipped
    by_row = [{row_of[id]: its[id] for id in its if id in row_of} for its in boxed]
    queries = [phrase.words for its in by_row for phrases in its.values() for phrase in phrases]
    vocabulary, arrays = _captions(splits, row_of, queries, settings.parses)
    test, validation = (Targets.of(its, vocabulary) for its in by_row)
    # One phrase from each image: its last, since the first is nearly always a person.
    shown = np.flatnonzero(np.diff(test.image_of, append=-1))[:SHOWN].tolist()
    ids = list(row_of)
    pixels = read_pixels([pictures[ids[test.image_of[at]]] for at in shown], SIDE, whole=True)
    for losses in dict.fromkeys(settings.grounding_loss or ["neither"]):
        yield Pointing(
            f"{ENTITIES} ({GROUNDING_TITLES[losses]})",
            [Item((), None)] * len(test.tokens),
            vocabulary,
            arrays,
            settings.part(NetworkSettings),
            losses,
            grids,
            dict(zip(shown, pixels, strict=True)),
            test,
            validation,
        )


def _on_coco(files: Files, settings: RegionSettings) -> Iterator[Benchmark | Skipped]:
    if not (edition := coco_edition(files)):
        raise VicoError(f"{files.uri} has none of COCO's captions_val*.json.")
    splits = read_coco(files, edition)
    ids, name = [image.id for image in splits.test], f"instances_val{edition}"
    truth, pictures = read_masks(files, name, ids), {one.id: one.picture for one in chain(*splits)}
    for id, size in zip(ids, truth.sizes, strict=True):
        pictures[id] = pictures[id].annotated_at(*size)
    grids, row_of, skipped = cache_grids(pictures, settings)
    yield from skipped
    if len(ids := [id for id in ids if id in row_of]) < len(splits.test):
        truth = read_masks(files, name, ids)
    queries = [words_of(f"a {category}") for category in truth.categories]
    vocabulary, arrays = _captions(splits, row_of, queries, settings.parses)
    shown = _largest_things(truth)
    pixels = read_pixels([pictures[ids[truth.image_of[at]]] for at in shown], SIDE, whole=True)
    for losses in dict.fromkeys(settings.grounding_loss or ["both"]):
        yield Masking(
            f"{'masks' if settings.coco else 'COCO'} ({GROUNDING_TITLES[losses]})",
            [Item((), id) for id in ids],
            vocabulary,
            arrays,
            settings.part(NetworkSettings),
            losses,
            grids,
            dict(zip(shown, pixels, strict=True)),
            as_tokens(queries, vocabulary),
            truth,
        )


def _captions(
    splits: CaptionSplits, row_of: Mapping[Any, int], queries: list[Sentence], parses: str | None
) -> tuple[list[str], list[PhraseArrays]]:
    """The vocabulary, and all that the network learns from: training and validation captions."""
    rows = [
        (row_of[image.id], side, sentence)
        for side, images in enumerate(splits[:2])
        for image in images
        if image.id in row_of
        for sentence in sentences_of(image.captions)
    ]
    image_of, sides, sentences = zip(*rows, strict=True)
    parsed = parse(sentences, parses)
    vocabulary = vocabulary_of([*queries, *(caption.words for caption in parsed)])
    arrays = _as_arrays(parsed, np.array(image_of), vocabulary)
    return vocabulary, [
        PhraseArrays._make(array[np.equal(sides, side)] for array in arrays) for side in (0, 1)
    ]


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
