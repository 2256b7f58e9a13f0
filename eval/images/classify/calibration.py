"""How much to add to a new word's score, so that it can compete with the trained classes.

Left alone, a head gives nearly every image to a class that it was trained on (Chao et al. 2016).
So it is trained again with some of its classes hidden, and those stand in for new words.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vico_eval.images.classify.examples import LabelledImages, places_in_class
from vico_eval.images.classify.heads import HEADS
from vico_eval.images.classify.training import Learner, TrainingSet, train
from vico_eval.settings import ClassifierSettings

FOLDS = 5  # One class in so many is hidden at a time, and one image in so many of the others.
FEWEST_CLASSES = 3
OFFSETS_TRIED = 200


class Calibration(NamedTuple):
    offset: float
    trained_accuracy: float  # with that offset, in the trials
    new_accuracy: float


class Outcomes(NamedTuple):
    """A row for each image that a trial scored."""

    is_new: NDArray[np.bool_]  # Its class was hidden.
    is_right: NDArray[np.bool_]  # among the trained classes alone, or the hidden ones alone
    lead: NDArray[np.float32]  # of the best trained class over the best hidden one


def calibrate(
    head: str, given: TrainingSet, settings: ClassifierSettings, seed: int
) -> Calibration | None:
    """None without FEWEST_CLASSES that have two images each."""
    if settings.images_per_class:
        given = given._replace(examples=given.examples.at_most(settings.images_per_class, seed))
    sizes = np.bincount(given.examples.labels)
    if (sizes > 1).sum() < FEWEST_CLASSES:
        return None
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    folds = np.array_split(shuffled, min(FOLDS, len(sizes)))
    # A head that learns by gradients takes too long to train for every fold.
    folds = folds if HEADS[head].is_closed_form else folds[:1]
    trials = [_trial(head, given, hidden, settings, seed) for hidden in folds]
    return best_offset(Outcomes(*map(np.concatenate, zip(*trials, strict=True))))


def best_offset(outcomes: Outcomes) -> Calibration:
    """By the harmonic mean of the two accuracies. Of several as good, the middle one."""
    is_new, is_right, lead = outcomes
    offsets = np.linspace(lead.min(), lead.max(), OFFSETS_TRIED)
    hits = is_right & ((offsets[:, None] >= lead) == is_new)
    trained, new = hits[:, ~is_new].mean(axis=1), hits[:, is_new].mean(axis=1)
    harmonic = 2 * trained * new / np.maximum(trained + new, 1e-12)
    best = np.flatnonzero(harmonic == harmonic.max())
    at = best[len(best) // 2]
    return Calibration(float(offsets[at]), float(trained[at]), float(new[at]))


def _trial(
    head: str, given: TrainingSet, hidden: NDArray[np.intp], settings: ClassifierSettings, seed: int
) -> Outcomes:
    examples, words, vocabulary = given
    kept = np.setdiff1d(np.arange(len(words)), hidden)
    is_scored = np.isin(examples.labels, hidden) | (places_in_class(examples.labels) % FOLDS == 1)
    smaller = TrainingSet(
        examples.where(~is_scored).of(kept.tolist()),
        words[kept],
        np.vstack([vocabulary, words[hidden]]),
    )
    learner = Learner(head, smaller, settings, seed)
    train([learner])
    return _outcomes(learner, examples.where(is_scored), words, kept, hidden)


def _outcomes(
    learner: Learner,
    scored: LabelledImages,
    words: NDArray[np.float32],
    kept: NDArray[np.intp],
    hidden: NDArray[np.intp],
) -> Outcomes:
    features, is_new = learner.encode(scored.inputs), np.isin(scored.labels, hidden)
    trained, new = learner.scores(features), learner.scores(features, words[hidden])
    named = np.where(is_new, hidden[new.argmax(axis=1)], kept[trained.argmax(axis=1)])
    return Outcomes(is_new, named == scored.labels, trained.max(axis=1) - new.max(axis=1))
