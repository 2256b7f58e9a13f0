"""Counting one bucket of whole images: sparse products over terms, before any word is involved."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from spark_jobs.counting.pairs import ones_at, pairs_within_rows, upper_triangle
from spark_jobs.counting.repeats import one_of_each, surplus
from spark_jobs.inputs import InputKind
from spark_jobs.readers.hashing import numbered
from spark_jobs.readers.mentions import SENSE_MARK, SYNSET_MARK, Role, coded
from spark_jobs.readers.namesakes import are_repeated, refuse_namesakes
from spark_jobs.settings import CountSettings
from vico._runtime import memory
from vico.errors import VicoError
from vico.lexicon.incidence import inverse, sorted_codes

MAX_LABELS_PER_IMAGE = 5_000
_BYTES_PER_PAIR = 12
_TERMS_KEPT_APART = 2_000_000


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


class Roles(NamedTuple):
    terms: pa.Array  # sorted
    regions: NDArray[np.int64]  # in which each is an object, and an attribute


def summed(parts: list[Roles]) -> Roles:
    if len(parts) == 1:
        return parts[0]
    codes, terms = sorted_codes(
        pa.concat_arrays([pa.array([], pa.string()), *(part.terms for part in parts)])
    )
    regions, start = np.zeros((len(terms), 2), np.int64), 0
    for part in parts:
        regions[codes[start : (start := start + len(part.terms))]] += part.regions
    return Roles(terms, regions)


@dataclass
class Totals:
    """All that the driver learns of the data. It grows with the vocabulary, not with the images."""

    images: Counter[InputKind] = field(default_factory=Counter)
    roles: list[Roles] = field(default_factory=list)  # to be summed
    images_of_label: Counter[tuple[InputKind, str]] = field(default_factory=Counter)
    regions_of_mapped_attribute: Counter[str] = field(default_factory=Counter)  # with its sense
    dropped: Counter[tuple[str, str]] = field(default_factory=Counter)
    image_files: list[tuple[InputKind, str]] = field(default_factory=list)
    columns: set[tuple[str, str]] = field(default_factory=set)  # a use and a heading
    entries: int = 0

    def add(self, other: Self) -> Self:
        self.images.update(other.images)
        self.roles += other.roles
        sizes = [len(part.terms) for part in self.roles]
        if sum(sizes) > _TERMS_KEPT_APART + 2 * max(sizes, default=0):
            self.roles = [summed(self.roles)]
        self.images_of_label.update(other.images_of_label)
        self.regions_of_mapped_attribute.update(other.regions_of_mapped_attribute)
        self.dropped.update(other.dropped)
        self.image_files += other.image_files
        self.columns |= other.columns
        self.entries += other.entries
        return self


class TermPairs(NamedTuple):
    terms: pa.Array  # sorted
    matrices: dict[str, sparse.csr_matrix]  # upper triangles, by type


def tally(
    table: pa.Table, source: InputKind, settings: CountSettings
) -> tuple[Totals, TermPairs | None, pa.Array]:
    """Also returns the ids of the images that were counted."""
    image, ids = coded(table["image"])
    label, labels, term_of_label, terms = _sorted_labels(table["label"])
    role, term = table["role"].to_numpy(), term_of_label[label]
    if source == InputKind.ANNOTATIONS and not settings.same_images:
        refuse_namesakes(table, image, ids, term)
    region = cache(lambda: _regions(image, role, table))  # slow, and plain tags do without
    needs_synsets = source == InputKind.VISUAL_GENOME and settings.counts_synsets
    totals = Totals()
    is_object, is_attribute = _usable(role, label, labels, region, needs_synsets, totals.dropped)

    scenes = ones_at(image[is_object], term[is_object], (len(ids), len(terms)))
    is_counted = _checked_images(scenes, image[is_attribute], term[is_attribute], ids)
    totals.images[source] = int(np.count_nonzero(is_counted))
    if empty := len(ids) - totals.images[source]:
        totals.dropped[Dropped.EMPTY_IMAGE, ""] = empty

    has_hypernyms = settings.taxonomy or not settings.no_wordnet
    if (has_hypernyms or source == InputKind.IMAGENET) and not needs_synsets:
        found = scenes.indices
        if len(labels) > len(terms):  # A word with several senses in an image keeps the first.
            senses = ones_at(image[is_object], label[is_object], (len(ids), len(labels))).tocoo()
            steps = np.diff(
                senses.row * np.int64(len(terms)) + term_of_label[senses.col], prepend=-1
            )
            found = senses.col[steps != 0]
        totals.images_of_label.update(
            {(source, name): n for name, n in _counter(found, labels).items()}
        )
        if source == InputKind.VISUAL_GENOME:
            totals.regions_of_mapped_attribute = _regions_of_label(
                region(), label, labels, is_attribute
            )
    if source == InputKind.IMAGENET:
        return totals, None, ids.filter(is_counted)

    _require_room_for_pairs(scenes)
    matrices = {"context": pairs_within_rows(scenes)}
    if is_attribute.any() or not _is_one_region_per_term(table, term, is_object):
        by_region = (int(region().max()) + 1, len(terms))
        objects = ones_at(region()[is_object], term[is_object], by_region)
        attributes = ones_at(region()[is_attribute], term[is_attribute], by_region)
        described, together = objects.T.tocsr() @ attributes, pairs_within_rows(attributes)
        as_object = np.bincount(objects.indices, minlength=len(terms))
        if source == InputKind.ANNOTATIONS and len(
            again := _repeated_regions(table, image, region(), is_object | is_attribute)
        ):
            place, detail = region()[again], table["detail"].to_numpy()[again]
            extra = surplus(image[again], detail, objects[place], attributes[place])
            as_object -= extra.objects
            described -= extra.object_attribute
            together -= upper_triangle(extra.attribute_attribute)
        matrices["object_attribute"] = upper_triangle(described + described.T)
        matrices["attribute_attribute"] = together
        regions = np.column_stack([as_object, together.diagonal()])
    else:
        as_object = np.bincount(scenes.indices, minlength=len(terms))
        regions = np.column_stack([as_object, np.zeros_like(as_object)])
    if (is_used := regions.any(axis=1)).any():
        totals.roles = [Roles(terms.filter(is_used), regions[is_used])]
    totals.entries = 2 * sum(matrix.nnz for matrix in matrices.values())
    return totals, TermPairs(terms, matrices), ids.filter(is_counted)


def _usable(
    role: np.ndarray,
    label: np.ndarray,
    labels: pa.Array,
    region: Callable[[], np.ndarray],
    needs_synsets: bool,
    dropped: Counter[tuple[str, str]],
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that count as objects, and as attributes. The others are added to `dropped`."""
    is_synset = np.asarray(pc.starts_with(labels, SYNSET_MARK))
    is_empty = (label == 0) & (labels[0].as_py() == "")
    is_object, is_attribute = role == Role.OBJECT.value, role == Role.ATTRIBUTE.value
    if (role == Role.SPARE_OBJECT.value).any():
        has_sense = is_synset | np.asarray(pc.match_substring(labels, SENSE_MARK))
        is_object = _best_objects(region(), role, has_sense[label], is_empty)
    is_absent, is_excluded = role == Role.ABSENT.value, role == Role.EXCLUDED.value
    if is_attribute.any() and (is_gone := is_absent | is_excluded).any():
        is_attribute &= ~np.isin(region(), region()[is_gone]) | np.isin(
            region(), region()[is_object]
        )
    is_usable = is_synset[label] if needs_synsets else ~is_empty
    for reason, rows in {
        Dropped.OBJECT_WITHOUT_SYNSET: is_object & ~is_usable & ~is_empty,
        Dropped.ATTRIBUTE_WITHOUT_SYNSET: is_attribute & ~is_usable & ~is_empty,
        Dropped.EMPTY_LABEL: (is_object | is_attribute) & is_empty,
        Dropped.ABSENT: is_absent,
        Dropped.UNNAMED: role == Role.UNNAMED.value,
        Dropped.EXCLUDED: is_excluded,
    }.items():
        if rows.any():
            counts = _regions_of_label(region(), label, labels, rows)
            dropped.update({(reason, name): count for name, count in counts.items()})
    return is_object & is_usable, is_attribute & is_usable


def _is_one_region_per_term(table: pa.Table, term: np.ndarray, is_object: np.ndarray) -> bool:
    """As in a table with no region ids, where an image's rows of one term share an id."""
    ids, term = table["region"].to_numpy()[is_object], term[is_object]
    id_of_term = np.zeros(term.max(initial=0) + 1, np.int64)
    id_of_term[term] = ids
    return bool((id_of_term[term] == ids).all())


def _repeated_regions(
    table: pa.Table, image: np.ndarray, region: np.ndarray, is_label: np.ndarray
) -> np.ndarray:
    """A row of each region of the images that are described more than once."""
    rows = np.flatnonzero(is_label)
    rows = rows[are_repeated(image[rows], table["detail"].to_numpy()[rows])]
    return rows[one_of_each(numbered(region[rows]))]


def _require_room_for_pairs(scenes: sparse.csr_matrix) -> None:
    """By a lower bound: a term meets at least the terms of the largest image that it is in."""
    sizes, met = np.diff(scenes.indptr).astype(np.int64), np.zeros(scenes.shape[1], np.int64)
    np.maximum.at(met, scenes.indices, np.repeat(sizes, sizes))
    advice = "Check that the image ids are the right column, or keep fewer labels per image."
    memory.require(_BYTES_PER_PAIR * met.sum(), "Counting these images' pairs of labels", advice)


def _regions_of_label(
    region: np.ndarray, label: np.ndarray, labels: pa.Array, rows: np.ndarray
) -> Counter[str]:
    seen = ones_at(region[rows], label[rows], (int(region.max()) + 1, len(labels)))
    return _counter(seen.indices, labels)


def _counter(codes: np.ndarray, names: pa.Array) -> Counter[str]:
    counts = np.bincount(codes)
    used = np.flatnonzero(counts)
    return Counter(dict(zip(names.take(used).to_pylist(), counts[used].tolist(), strict=True)))


def _sorted_labels(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array, np.ndarray, pa.Array]:
    """Each row's label, the labels, each label's term, and the terms.

    Labels are in the order of their terms, and one with a sense comes before one with none.
    """
    codes, labels = coded(column)
    if pc.any(pc.match_substring(labels, SENSE_MARK)).as_py():
        parts = pc.split_pattern(labels, SENSE_MARK, max_splits=1)
        term, terms = sorted_codes(pc.list_element(parts, 0))
        order = np.lexsort((sorted_codes(labels)[0], -pc.list_value_length(parts).to_numpy(), term))
        return inverse(order)[codes], labels.take(order), term[order], terms
    order = pc.array_sort_indices(labels).to_numpy()
    labels = labels.take(order)
    return inverse(order)[codes], labels, np.arange(len(labels), dtype=np.int32), labels


def _regions(image: np.ndarray, role: np.ndarray, table: pa.Table) -> NDArray[np.int32]:
    """Number each row's region. Regions that were merged share a number."""
    merged = np.flatnonzero(role == Role.MERGED)
    ids = np.concatenate([table["region"].to_numpy(), table["detail"].to_numpy()[merged]])
    images = np.concatenate([image, image[merged]]).astype(np.int64)
    are_small = ids.min() >= 0 and ids.max() < 1 << 32
    keys = images << 32 | (ids if are_small else numbered(ids))
    order = np.argsort(keys, kind="stable")  # An image's rows come in runs, so this beats hashing.
    region, keys = np.zeros(len(keys), np.int32), keys[order]
    region[order[1:]] = np.cumsum(keys[1:] != keys[:-1], dtype=np.int32)
    if len(merged):
        from scipy.sparse.csgraph import connected_components  # slow to import, seldom needed

        links = ones_at(region[merged], region[len(role) :], (int(region.max()) + 1,) * 2)
        region = connected_components(links, directed=False)[1][region]
    return region[: len(role)]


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


def _checked_images(
    scenes: sparse.csr_matrix, image: np.ndarray, attribute: np.ndarray, ids: pa.Array
) -> np.ndarray:
    """Which images have any label. Refuses one with too many distinct ones."""
    sizes = np.diff(scenes.indptr) + np.bincount(image, minlength=len(ids))
    if sizes.max() > MAX_LABELS_PER_IMAGE:
        sizes = np.diff((scenes + ones_at(image, attribute, scenes.shape)).indptr)
    if sizes.max() > MAX_LABELS_PER_IMAGE:
        raise VicoError(
            f"Image {ids[int(sizes.argmax())].as_py()!r} has {sizes.max():,} distinct labels, and "
            f"the limit is {MAX_LABELS_PER_IMAGE:,}, because pairs grow as the square. Check that "
            "the image ids are the right column."
        )
    return sizes > 0
