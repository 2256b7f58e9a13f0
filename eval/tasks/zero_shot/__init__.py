"""Can a classifier name CIFAR-100 classes that it never saw, from their word vectors alone?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from eval.intervals import on_halves
from eval.reading import absent
from eval.settings import SEEN_CLASSES
from eval.task import Benchmark, Embedding, Item, Request, Score, Skipped
from eval.tasks.zero_shot.images import Cifar, Split, make_split, read_cifar
from vico import downloads

NAME = "CIFAR-100"


def benchmarks(request: Request) -> Iterator[Benchmark | Skipped]:
    folder = downloads.find("cifar100", request.benchmarks.data)
    if folder is None:
        yield absent(NAME, "cifar100")
        return
    import torch  # noqa: F401  If it is missing, say so before the other tasks have run.

    cifar = read_cifar(folder)
    # As in the authors' code, a maple tree is a maple.
    phrases = [name.removesuffix("_tree").replace("_", " ") for name in cifar.names]
    classes = [Item((phrase,), label) for label, phrase in enumerate(phrases)]
    seen = sorted(set(request.zero_shot.seen or SEEN_CLASSES))
    yield ZeroShot(NAME, classes, cifar, seen, request.zero_shot.epochs)


@dataclass(frozen=True)
class ZeroShot(Benchmark):
    """An item is a class, and its truth the label that its images carry."""

    cifar: Cifar = field(repr=False)
    seen_counts: Sequence[int]
    epochs: int

    unit = "classes"
    default_seeds = 3

    def shortfall(self) -> str | None:
        smallest = min(len(side) for split in self._splits() for side in (split.seen, split.unseen))
        return None if smallest >= 2 else "2 seen and 2 unseen in each split"

    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        from eval.tasks.zero_shot.networks import CifarResNet, CosineSoftmax
        from eval.tasks.zero_shot.training import Learner, Lesson, seeded, train

        word_of = {item.truth: item.words[0] for item in self.items}
        splits, learners = self._splits(), []
        for split in splits:
            words = embedding.rows(word_of[label] for label in split.seen)
            training, validation = self.cifar.train.of(split.seen).hold_out()
            with seeded(seed):
                encoder, head = CifarResNet(), CosineSoftmax(CifarResNet.width, words.shape[1])
            learners.append(Learner(encoder, head, Lesson(training, validation, words), seed))
        train(learners, self.epochs)

        scores = []
        for side in ("unseen", "seen"):
            for count, split, learner in zip(self.seen_counts, splits, learners, strict=True):
                classes = getattr(split, side)
                words = embedding.rows(word_of[label] for label in classes)
                right = learner.test(self.cifar.test.of(classes), words)
                scores.append(
                    Score(
                        f"{side}-class accuracy",
                        float(right.mean()),
                        on_halves(np.mean, right),
                        len(right),
                        f"{count} seen",
                        headline=side == "unseen",
                        reference=("chance", 1 / len(classes)),
                    )
                )
        return scores

    def _splits(self) -> list[Split]:
        named = {item.truth for item in self.items}
        return [make_split(self.cifar, count, named) for count in self.seen_counts]
