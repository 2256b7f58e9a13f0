"""A head scores its own classes above any new word. A rehearsal measures by how much."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from eval.settings import FROM_SCRATCH, ImageSettings
from eval.tasks.zero_shot.training import Learner, Lesson, train
from vico.vectors import Floats

NEW_ONE_IN = 5
FEWEST_CLASSES = 10


def new_word_bonus(
    trained: Learner, head: str, lesson: Lesson, settings: ImageSettings, seed: int
) -> float | None:
    """What `trained` should add to new words' scores, going by a head that learns its lesson
    without every fifth class.

    None with too few classes or images, and for a ResNet, which would take as long again.
    """
    examples, words = lesson.examples, lesson.words
    if settings.images_per_class:
        examples = examples.at_most(settings.images_per_class, seed)
    is_new = np.arange(len(words)) % NEW_ONE_IN == NEW_ONE_IN // 2
    _, (inputs, labels) = examples.hold_out()
    has_both_sides = len(set(is_new[labels])) == 2
    if len(words) < FEWEST_CLASSES or not has_both_sides or settings.backbone == FROM_SCRATCH:
        return None
    kept = examples.of(np.flatnonzero(~is_new).tolist())
    rehearsal = Lesson(kept, words[~is_new], np.vstack([words[is_new], lesson.vocabulary]))
    learner = Learner(head, rehearsal, replace(settings, images_per_class=None), seed)
    train([learner])
    scores, real = (one.scores(one.encode(inputs), words) for one in (learner, trained))
    # Each learns a scale of its own, such as a temperature.
    return _best_bonus(scores, labels, is_new) * float(real.std() / scores.std())


def _best_bonus(scores: Floats, labels: NDArray[np.int64], is_new: NDArray[np.bool_]) -> float:
    """By the harmonic mean of the accuracies on new and on trained classes."""

    def harmonic_mean(bonus: float) -> float:
        is_right = (scores + bonus * is_new).argmax(axis=1) == labels
        new, trained = (is_right[side[labels]].mean() for side in (is_new, ~is_new))
        return float(2 * new * trained / max(new + trained, 1e-12))

    leads = scores[:, ~is_new].max(axis=1) - scores[:, is_new].max(axis=1)
    steps = np.quantile(leads, np.linspace(0, 1, 101))
    return float(max([0.0, *(steps[1:] + steps[:-1]) / 2], key=harmonic_mean))
