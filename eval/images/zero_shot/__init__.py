"""Can a classifier name classes that it never saw, from their word vectors alone?"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vico.errors import VicoError
from vico.io.storage import Uri
from vico.lexicon.wordnet import read_wordnet
from vico.vectors import Floats
from vico_eval.harness.reading import absent, find_files
from vico_eval.images.classify.calibration import calibrate
from vico_eval.images.classify.data import TITLES, as_inputs, backbone_of, other_words, read_images
from vico_eval.images.classify.examples import ClassSplit, ImageSet, LabelledImages
from vico_eval.images.classify.heads import HEADS
from vico_eval.images.classify.training import Learner, TrainingSet, train
from vico_eval.images.zero_shot import scoring
from vico_eval.images.zero_shot.hierarchy import Hops, hops_between, senses_of
from vico_eval.registry import HEAD_TITLES, ZeroShotSettings
from vico_eval.settings import FROM_SCRATCH, ClassifierSettings
from vico_eval.task import Benchmark, Embedding, Item, Score, Skipped

log = logging.getLogger("vico")


def benchmarks(settings: ZeroShotSettings, _: object) -> Iterator[Benchmark | Skipped]:
    images = read_images(settings.images, settings.data, settings.seen, settings.unseen)
    _check_sides(images)
    hops = _hops(images, settings.data)
    if isinstance(hops, Skipped):
        yield hops

    ever_seen = [label for split in images.splits for label in split.seen]
    is_used = images.is_test | np.isin(images.labels, ever_seen)
    images, inputs, unreadable = as_inputs(images, is_used, backbone_of(settings))
    yield from unreadable.skipped()
    _check_sides(images)  # again, since a class may have lost its only image
    examples = LabelledImages(inputs, images.labels)
    training, test = examples.where(~images.is_test), examples.where(images.is_test)

    classes = [Item((phrase,), label) for label, phrase in enumerate(images.classes)]
    default_heads = ["cosine"] if settings.backbone == FROM_SCRATCH else HEAD_TITLES
    # Without the other flags, so that changing those leaves cached scores valid.
    own = settings.part(ClassifierSettings)
    for head in dict.fromkeys(settings.head or default_heads):
        yield ZeroShot(
            f"{images.name} ({HEAD_TITLES[head]})",
            classes,
            head,
            own,
            images.splits,
            training,
            test,
            None if isinstance(hops, Skipped) else hops,
        )


@dataclass(frozen=True)
class ZeroShot(Benchmark):
    """One head on every split. An item is a class, and its truth the label of its images."""

    head: str
    settings: ClassifierSettings
    splits: Sequence[ClassSplit]
    training: LabelledImages = field(repr=False)
    test: LabelledImages = field(repr=False)
    hops: Hops | None = field(repr=False)

    unit = "classes"
    default_seeds = 3

    @property
    def wants_gpu(self) -> bool:
        return self.settings.device == "cuda" or (
            self.settings.device == "auto" and self.settings.backbone == FROM_SCRATCH
        )

    @property
    def needs_all_words(self) -> bool:
        return self.head != "softmax"

    def shortfall(self) -> str | None:
        smallest = min(len(side) for split in self._splits() for side in (split.seen, split.unseen))
        return None if smallest >= 2 else "2 seen and 2 unseen in each split"

    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        words = self._word_table(embedding)
        splits = self._splits()
        given = [self._training_set(split, words) for split in splits]
        learners = [Learner(self.head, one, self.settings, seed) for one in given]
        train(learners)

        test = self.test.where(np.isin(self.test.labels, [item.truth for item in self.items]))
        scores, zero_shot = [], []
        for split, learner, its in zip(splits, learners, given, strict=True):
            metrics, more = self._test(learner, split, test, words, self._offset(its, seed))
            first, *rest = (scoring.as_score(metric, split) for metric in metrics)
            scores += [replace(first, is_charted=self.head != "softmax"), *rest, *more]
            zero_shot.append(metrics[0])
        return scores + ([scoring.over_splits(zero_shot)] if len(splits) > 1 else [])

    def _offset(self, given: TrainingSet, seed: int) -> float:
        """The paper's ResNet is left as the paper has it, and is not trained twice."""
        if self.head == "softmax" or self.settings.backbone == FROM_SCRATCH:
            return 0.0
        calibration = calibrate(self.head, given, self.settings, seed)
        return calibration.offset if calibration else HEADS[self.head].usual_offset or 0.0

    def _test(
        self,
        learner: Learner,
        split: ClassSplit,
        test: LabelledImages,
        words: Floats,
        offset: float,
    ) -> tuple[list[scoring.PerClass], list[Score]]:
        features, labels = learner.encode(test.inputs), test.labels
        named = [item.truth for item in self.items]
        scores = np.zeros((len(labels), named[-1] + 1), np.float32)
        scores[:, split.seen] = learner.scores(features)
        supervised = scoring.among(scoring.SUPERVISED, scores, labels, split.seen, self.hops)
        if self.head == "softmax":
            return [*supervised], []
        unseen = words[np.searchsorted(named, split.unseen)]
        scores[:, split.unseen] = learner.scores(features, unseen)
        own = scores[np.arange(len(labels)), labels]
        ranks = (scores[:, named] >= own[:, None]).sum(axis=1) - 1
        ranks += learner.count_ahead(features, words[len(named) :], own)
        metrics = [
            *scoring.among(scoring.ZERO_SHOT, scores, labels, split.unseen, self.hops),
            *supervised,
            *scoring.open_vocabulary(ranks, labels, split, scores.shape[1], len(words)),
        ]
        scores[:, split.unseen] += offset
        return metrics, [*scoring.generalised(scores, labels, split)]

    def _word_table(self, embedding: Embedding) -> Floats:
        """The classes' vectors, then the open vocabulary's."""
        names = [item.words[0] for item in self.items]
        return embedding.rows([*names, *other_words(embedding.index, names)])

    def _training_set(self, split: ClassSplit, words: Floats) -> TrainingSet:
        rows = np.searchsorted([item.truth for item in self.items], split.seen)
        # Only SS-Voc meets other words, the unseen classes' names among them.
        vocabulary = np.delete(words, rows, axis=0) if self.head == "ss-voc" else words[:0]
        return TrainingSet(self.training.of(split.seen), words[rows], vocabulary)

    def _splits(self) -> list[ClassSplit]:
        return [split.among({item.truth for item in self.items}) for split in self.splits]


def _check_sides(images: ImageSet) -> None:
    ever_seen = {label for split in images.splits for label in split.seen}
    for side, needed, labels in (
        ("test", set(range(len(images.classes))), images.labels[images.is_test]),
        ("training", ever_seen, images.labels[~images.is_test]),
    ):
        if lacking := needed - set(labels.tolist()):
            phrase = images.classes[min(lacking)]
            raise VicoError(f"The class {phrase!r} of {images.name} has no {side} image.")


def _hops(images: ImageSet, data_dir: Uri | None) -> Hops | Skipped:
    name = "hierarchical precision"
    if not (files := find_files("wordnet", data_dir)):
        return absent(name, "wordnet")
    wordnet = read_wordnet(files[0])
    senses = senses_of(wordnet, images.classes, images.synsets)
    if None in senses:
        return Skipped(name, f"WordNet has no noun {images.classes[senses.index(None)]!r}")
    chosen = list(filter(None, senses))
    if images.name not in TITLES.values():
        log.info("Hierarchical precision takes the classes for: %s", " ".join(chosen))
    return hops_between(wordnet, chosen)
