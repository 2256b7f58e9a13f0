"""Counting one bucket of whole images: sparse products over terms, before any word is involved."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from spark_jobs.inputs import InputKind
from spark_jobs.readers.mentions import SENSE_MARK, SYNSET_MARK, Role, coded
from vico._runtime import memory
from vico.errors import VicoError

MAX_LABELS_PER_IMAGE = 5_000
_BYTES_PER_PAIR = 12


class Dropped(StrEnum):
    OBJECT_WITHOUT_SYNSET = "objects with no synset"
    ATTRIBUTE_WITHOUT_SYNSET = "attributes with no synset"
    EMPTY_LABEL = "empty labels"
    ABSENT = "labels marked absent"
    UNNAMED = "class ids with no name"
    EXCLUDED = "labels that --exclude names"
    EMPTY_IMAGE = "images with no usable label"
    UNKNOWN_CLASS = "ImageNet images whose synset is unknown"
    NO_HYPERNYM_SOURCE = "ImageNet images, which need WordNet or class names and a taxonomy"


@dataclass
class Totals:
    """All that the driver learns of the data. It grows with the vocabulary, not with the images."""

    images: Counter[InputKind] = field(default_factory=Counter)
    as_object: Counter[str] = field(default_factory=Counter)  # regions, by term
    as_attribute: Counter[str] = field(default_factory=Counter)
    images_of_label: Counter[tuple[InputKind, str]] = field(default_factory=Counter)
    regions_of_mapped_attribute: Counter[str] = field(default_factory=Counter)  # with its sense
    dropped: Counter[tuple[str, str]] = field(default_factory=Counter)
    image_files: list[tuple[InputKind, str]] = field(default_factory=list)
    columns: set[tuple[str, str]] = field(default_factory=set)  # a use and a heading
    entries: int = 0

    def add(self, other: Self) -> Self:
        self.images.update(other.images)
        self.as_object.update(other.as_object)
        self.as_attribute.update(other.as_attribute)
        self.images_of_label.update(other.images_of_label)
        self.regions_of_mapped_attribute.update(other.regions_of_mapped_attribute)
        self.dropped.update(other.dropped)
        self.image_files += other.image_files
        self.columns |= other.columns
        self.entries += other.entries
        return self


class TermPairs(NamedTuple):
    terms: list[str]
    matrices: dict[str, sparse.csr_matrix]  # symmetric, by type


def tally(
    table: pa.Table, source: InputKind, needs_synsets: bool
) -> tuple[Totals, TermPairs, pa.Array]:
    """Also returns the ids of the images that were counted."""
    image, ids = coded(table["image"])
    label, labels = _sorted_labels(table["label"])
    role = table["role"].to_numpy()
    region = _regions(image, role, table)
    is_synset = np.array([name.startswith(SYNSET_MARK) for name in labels])[label]
    is_empty = (label == 0) & (labels[0] == "")
    has_sense = is_synset | np.array([SENSE_MARK in name for name in labels])[label]
    is_object = _best_objects(region, role, has_sense, is_empty)
    is_attribute = role == Role.ATTRIBUTE
    if (is_gone := (role == Role.ABSENT) | (role == Role.EXCLUDED)).any():
        is_attribute &= ~np.isin(region, region[is_gone]) | np.isin(region, region[is_object])
    is_usable = is_synset if needs_synsets else ~is_empty

    totals = Totals()
    for reason, rows in {
        Dropped.OBJECT_WITHOUT_SYNSET: is_object & ~is_usable & ~is_empty,
        Dropped.ATTRIBUTE_WITHOUT_SYNSET: is_attribute & ~is_usable & ~is_empty,
        Dropped.EMPTY_LABEL: (is_object | is_attribute) & is_empty,
        Dropped.ABSENT: role == Role.ABSENT,
        Dropped.UNNAMED: role == Role.UNNAMED,
        Dropped.EXCLUDED: role == Role.EXCLUDED,
    }.items():
        if rows.any():
            seen = _incidence(region[rows], label[rows], (len(role), len(labels))).indices
            totals.dropped.update({(reason, name): n for name, n in _counter(seen, labels).items()})
    is_object &= is_usable
    is_attribute &= is_usable

    term_of_label, terms = _terms(labels)
    term = term_of_label[label]
    counted = is_object | is_attribute
    labels_in_image = _labels_per_image(image[counted], term[counted], ids, len(terms))
    totals.images[source] = int(np.count_nonzero(labels_in_image))
    if empty := len(ids) - totals.images[source]:
        totals.dropped[Dropped.EMPTY_IMAGE, ""] = empty
    counted_ids = ids.filter(labels_in_image > 0)

    if not needs_synsets:
        # A word with several senses in an image keeps the first, which sorts before none.
        found = _incidence(image[is_object], label[is_object], (len(ids), len(labels))).tocoo()
        is_first = np.diff(found.row * np.int64(len(terms)) + term_of_label[found.col], prepend=-1)
        per_label = _counter(found.col[is_first != 0], labels)
        totals.images_of_label.update({(source, name): n for name, n in per_label.items()})
    if source == InputKind.VISUAL_GENOME and not needs_synsets:
        seen = _incidence(region[is_attribute], label[is_attribute], (len(role), len(labels)))
        totals.regions_of_mapped_attribute = _counter(seen.indices, labels)
    if source == InputKind.IMAGENET:
        return totals, TermPairs([], {}), counted_ids

    by_region = (int(region.max()) + 1, len(terms))
    objects = _incidence(region[is_object], term[is_object], by_region)
    attributes = _incidence(region[is_attribute], term[is_attribute], by_region)
    scenes = _incidence(image[is_object], term[is_object], (len(ids), len(terms)))
    _require_room_for_pairs(scenes)
    described = objects.T.tocsr() @ attributes
    matrices = {
        "object_attribute": described + described.T,
        "attribute_attribute": attributes.T.tocsr() @ attributes,
        "context": scenes.T.tocsr() @ scenes,
    }
    totals.as_object = _counter(objects.indices, terms)
    totals.as_attribute = _counter(attributes.indices, terms)
    totals.entries = sum(matrix.nnz for matrix in matrices.values())
    return totals, TermPairs(terms, matrices), counted_ids


def _require_room_for_pairs(scenes: sparse.csr_matrix) -> None:
    """By a lower bound: a term meets at least the terms of the largest image that it is in."""
    sizes, met = np.diff(scenes.indptr).astype(np.int64), np.zeros(scenes.shape[1], np.int64)
    np.maximum.at(met, scenes.indices, np.repeat(sizes, sizes))
    advice = "Check that the image ids are the right column, or keep fewer labels per image."
    memory.require(_BYTES_PER_PAIR * met.sum(), "Counting these images' pairs of labels", advice)


def _incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(rows), bool), (rows, columns)), shape).astype(np.int64)


def _counter(codes: np.ndarray, names: list[str]) -> Counter[str]:
    counts = np.bincount(codes).tolist()
    return Counter({name: count for name, count in zip(names, counts, strict=False) if count})


def _sorted_labels(column: pa.ChunkedArray) -> tuple[NDArray[np.int32], list[str]]:
    codes, distinct = coded(column)
    names = distinct.to_pylist()

    def word_then_sense(code: int) -> tuple[str, bool, str]:
        word, _, sense = names[code].partition(SENSE_MARK)
        return word, not sense, sense

    order = sorted(range(len(names)), key=word_then_sense)
    return np.argsort(order).astype(np.int32)[codes], [names[code] for code in order]


def _terms(labels: list[str]) -> tuple[NDArray[np.int32], list[str]]:
    number: defaultdict[str, int] = defaultdict(lambda: len(number))
    codes = [number[name.partition(SENSE_MARK)[0]] for name in labels]
    return np.array(codes, np.int32), list(number)


def _regions(image: np.ndarray, role: np.ndarray, table: pa.Table) -> NDArray[np.int32]:
    """Number each row's region. Regions that were merged share a number."""
    merged = np.flatnonzero(role == Role.MERGED)
    ids = np.concatenate([table["region"].to_numpy(), table["merged_into"].to_numpy()[merged]])
    images = np.concatenate([image, image[merged]]).astype(np.int64)
    region = _numbered(images << 32 | _numbered(ids))
    if len(merged):
        from scipy.sparse.csgraph import connected_components  # slow to import, seldom needed

        links = _incidence(region[merged], region[len(role) :], (int(region.max()) + 1,) * 2)
        region = connected_components(links, directed=False)[1][region]
    return region[: len(role)]


def _numbered(keys: np.ndarray) -> NDArray[np.int32]:
    return np.asarray(pa.array(keys).dictionary_encode().indices)


def _best_objects(
    region: np.ndarray, role: np.ndarray, has_sense: np.ndarray, is_empty: np.ndarray
) -> NDArray[np.bool_]:
    """The object rows that count. Spare ones stand in where the others give no synset or name."""
    is_object, is_spare = role == Role.OBJECT, role == Role.SPARE_OBJECT
    if not is_spare.any():
        return np.asarray(is_object)
    quality = np.where(has_sense, 2, ~is_empty).astype(np.int8) + 1
    best = np.zeros((2, region.max() + 1), np.int8)
    for side, rows in enumerate((is_object, is_spare)):
        np.maximum.at(best[side], region[rows], quality[rows])
    return np.where((best[1] > best[0])[region], is_spare, is_object)


def _labels_per_image(image: np.ndarray, term: np.ndarray, ids: pa.Array, terms: int) -> np.ndarray:
    """At least one where an image has any. Refuses an image with too many distinct ones."""
    sizes = np.bincount(image, minlength=len(ids))
    if sizes.max() > MAX_LABELS_PER_IMAGE:
        sizes = np.diff(_incidence(image, term, (len(ids), terms)).indptr)
    if sizes.max() > MAX_LABELS_PER_IMAGE:
        raise VicoError(
            f"Image {ids[int(sizes.argmax())].as_py()!r} has {sizes.max():,} distinct labels, and "
            f"the limit is {MAX_LABELS_PER_IMAGE:,}, because pairs grow as the square. Check that "
            "the image ids are the right column."
        )
    return sizes
