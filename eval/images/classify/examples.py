"""Labelled images: as a data set brings them, and as arrays for a learner."""

from collections.abc import Sequence, Set
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vico_eval.images.vision.pictures import Picture

HELD_OUT_ONE_IN = 10


class ClassSplit(NamedTuple):
    name: str
    seen: list[int]  # labels, sorted
    unseen: list[int]

    @classmethod
    def of(cls, seen: Set[int], classes: int) -> "ClassSplit":
        return cls(f"{len(seen)} seen", sorted(seen), sorted(set(range(classes)) - seen))

    def among(self, usable: Set[int]) -> "ClassSplit":
        return ClassSplit(self.name, sorted(usable & {*self.seen}), sorted(usable & {*self.unseen}))


class ImageSet(NamedTuple):
    name: str
    classes: list[str]  # the phrase of each label
    pictures: list[Picture]
    labels: NDArray[np.int64]
    is_test: NDArray[np.bool_]
    splits: list[ClassSplit]
    synsets: Sequence[str] = ()  # those that name a class's folder, such as seal.n.09

    def where(self, kept: NDArray[np.bool_]) -> "ImageSet":
        pictures = list(compress(self.pictures, kept))
        return self._replace(
            pictures=pictures, labels=self.labels[kept], is_test=self.is_test[kept]
        )


class LabelledImages(NamedTuple):
    inputs: NDArray[Any]  # images as (examples, height, width, 3) bytes, or features
    labels: NDArray[np.int64]

    def where(self, kept: NDArray[np.bool_]) -> "LabelledImages":
        return LabelledImages(self.inputs[kept], self.labels[kept])

    def of(self, classes: Sequence[int]) -> "LabelledImages":
        """Only these classes, which must be sorted, labelled by their place among them."""
        inputs, labels = self.where(np.isin(self.labels, classes))
        return LabelledImages(inputs, np.searchsorted(classes, labels))

    def at_most(self, per_class: int, seed: int) -> "LabelledImages":
        order = np.random.default_rng(seed).permutation(len(self.labels))
        return self.where(places_in_class(self.labels[order])[np.argsort(order)] < per_class)

    def hold_out(self) -> "tuple[LabelledImages, LabelledImages]":
        """The rest, and every tenth of each class."""
        held = (places_in_class(self.labels) + 1) % HELD_OUT_ONE_IN == 0
        return self.where(~held), self.where(held)


def places_in_class(labels: NDArray[np.int64]) -> NDArray[np.intp]:
    """For each example, how many of its class come before it."""
    order = np.argsort(labels, kind="stable")
    return np.argsort(order) - np.searchsorted(labels[order], labels)
