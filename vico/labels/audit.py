"""Finding labels that do not fit their image, and labels that an image seems to lack."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from vico.labels.counts import Ids, LabelCounts
from vico.labels.ease import Ease
from vico.labels.images import Images, batches
from vico.labels.ranking import incidence
from vico.vectors import Floats

MIN_MISFIT = 0.3  # a little under the score of a label that nothing speaks for or against
MIN_MISSING = 0.5
UNCOUNTED = 0.5  # the score of a label that the model lacks
MAX_MISSING = 5  # for one image
_IMAGES_ADDED = 2  # to a witness's own, so that one image of one is no certainty

# The log odds that a label is wrong, fitted to wrong labels put into five public collections.
_INTERCEPT, _PER_SUPPORT, _PER_LIFT = -0.7, -3.0, -1.4


class FindingKind(IntEnum):
    MISFIT = 0
    MISSING = 1
    UNKNOWN = 2
    OK = 3


_REASONS = {
    FindingKind.MISFIT: "may not fit",
    FindingKind.MISSING: "may be missing",
    FindingKind.UNKNOWN: "no other counted image has it",
    FindingKind.OK: "no sign of a fault",
}


class Findings(NamedTuple):
    image: Ids
    label: Ids
    score: Floats
    kind: Ids


class Reasons(NamedTuple):
    """One for each misfit and omission."""

    witness: Ids  # the image's other label that says most about it
    together: Floats  # other images that have both
    out_of: Floats  # other images that have the witness


def audit(ease: Ease, images: Images) -> pa.Table:
    """A row for every object of every image, and for each likely omission; the worst first."""
    counts = ease.counts
    known, unknown = images.objects_in(counts)
    implied = _implied(counts)
    audited = (_audited(ease, implied, *batch) for batch in batches(known))
    parts, reason_parts = zip(*audited, strict=True)
    new = Findings(
        unknown.row,
        unknown.col + len(counts.labels),
        np.full(unknown.nnz, UNCOUNTED, np.float32),
        np.full(unknown.nnz, FindingKind.UNKNOWN, np.int8),
    )
    rows = Findings(*map(np.concatenate, zip(*parts, new, strict=True)))
    reasons = Reasons(*map(np.concatenate, zip(*reason_parts, strict=True)))
    del parts, reason_parts

    openings = pa.array(_REASONS.values())
    is_explained = rows.kind <= FindingKind.MISSING
    sentences = pc.binary_join_element_wise(
        openings.take(rows.kind[is_explained]),
        ": it is on ",
        pa.array(reasons.together.astype(np.int64)).cast(pa.string()),
        " of the ",
        pa.array(reasons.out_of.astype(np.int64)).cast(pa.string()),
        " other images with '",
        counts.names.take(reasons.witness),
        "'",
        "",
    )
    reason = np.where(is_explained, np.cumsum(is_explained) + len(FindingKind) - 1, rows.kind)
    order = _worst_first(rows.score)

    def column(texts: list[pa.Array], positions: Ids) -> pa.Array:
        return pa.concat_arrays(texts).cast(pa.large_string()).take(positions[order])

    return pa.table(
        {
            "image": column([images.ids], rows.image),
            "label": column([counts.names, pa.array(images.labels, pa.string())], rows.label),
            "score": rows.score[order],
            "reason": column([openings, sentences], reason),
            "kind": column([pa.array([kind.name.lower() for kind in FindingKind])], rows.kind),
        }
    )


def _worst_first(scores: Floats) -> Ids:
    """A stable sort, but faster: floats that are not negative have the order of their bits."""
    keys = -scores.view(np.int32).astype(np.int64) << 32 | np.arange(len(scores))
    return np.sort(keys) & 0xFFFFFFFF


def _implied(counts: LabelCounts) -> sparse.csr_array:
    """For each label, the partners that it could be the witness of, with their probabilities."""
    implied = counts.context.copy()
    implied.data /= np.repeat(counts.as_object + _IMAGES_ADDED - 1, np.diff(implied.indptr))
    implied.data[implied.data < MIN_MISSING] = 0
    implied.eliminate_zeros()
    return implied


def _candidates(implied: sparse.csr_array, given: Ids) -> Ids:
    """The labels that each image lacks and its own imply most. -1 fills a short row."""
    images = incidence(given, implied.shape[0])
    sums = (images @ implied).tocoo()
    lacked = np.flatnonzero((given[sums.row] != sums.col[:, None]).all(axis=1))
    best = lacked[np.lexsort((-sums.data[lacked], sums.row[lacked]))]
    rows = sums.row[best]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    candidates = np.full((len(given), min(MAX_MISSING, ranks.max(initial=-1) + 1)), -1, given.dtype)
    kept = ranks < MAX_MISSING
    candidates[rows[kept], ranks[kept]] = sums.col[best[kept]]
    return candidates


def _audited(
    ease: Ease, implied: sparse.csr_array, batch: Ids, given: Ids
) -> tuple[Findings, Reasons]:
    counts, width = ease.counts, given.shape[1]
    candidates = _candidates(implied, given)
    targets = np.hstack([given, np.maximum(candidates, 0)])
    together = counts.together(targets[:, :, None], given[:, None, :])

    is_own = _own_labels(together[:, :width] == 0)
    together[:, :width] -= is_own[:, :, None] & is_own[:, None, :]
    uses = counts.as_object[given] - is_own
    # If all of a label's images have what this one lacks, one of them has been taken out too.
    np.minimum(together[:, width:], uses[:, None, :], out=together[:, width:])
    share = (uses + 0.5) / np.float32(counts.images + ~is_own.any(axis=1, keepdims=True))
    expected = ease.left_out(given, is_own, targets, together)

    # The regression can only speak for a label, since it also puts down those that others explain.
    support = np.maximum(expected[:, :width], 0) / np.sqrt(share)
    # How much more often than by chance each pair is seen. Adding one damps rare pairs.
    lifts = np.log((together[:, :width] + 1) / (share[:, :, None] * uses[:, None, :] + 1))
    lifts[:, np.arange(width), np.arange(width)] = 0
    mean_lift = lifts.sum(axis=2) / max(width - 1, 1)
    misfit = expit(_INTERCEPT + _PER_SUPPORT * support + _PER_LIFT * mean_lift)
    is_known = uses > 0
    # With no other label that is known, there is nothing for it to be at odds with.
    misfit[is_known & (is_known.sum(axis=1, keepdims=True) == 1)] = 0

    # An omission is no likelier than its best witness says, whatever the sum of many weights.
    probabilities = together[:, width:] / (uses[:, None, :] + _IMAGES_ADDED)
    missing = np.minimum(expected[:, width:], probabilities.max(axis=2)) * (candidates >= 0)

    scores = np.hstack([misfit, missing])
    is_given = np.arange(targets.shape[1]) < width
    kinds = np.where(is_given, np.int8(FindingKind.MISFIT), np.int8(FindingKind.MISSING))
    kinds = np.where(
        scores >= np.where(is_given, MIN_MISFIT, MIN_MISSING), kinds, np.int8(FindingKind.OK)
    )
    kinds[:, :width][~is_known] = FindingKind.UNKNOWN
    is_found = kinds <= FindingKind.MISSING
    is_listed = is_found | is_given
    rows, columns = np.nonzero(is_found)
    strengths = np.concatenate([-lifts, probabilities], axis=1)[is_found]
    can_witness = is_known[rows] & (np.arange(width) != columns[:, None])
    witness = np.where(can_witness, strengths, -np.inf).argmax(axis=1)
    image = np.repeat(batch, is_listed.sum(axis=1))
    return (
        Findings(image, targets[is_listed], scores[is_listed], kinds[is_listed]),
        Reasons(given[rows, witness], together[rows, columns, witness], uses[rows, witness]),
    )


def _own_labels(is_unseen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The labels of each image that it may itself have put into the counts.

    If every pair of them was counted, all. If the image has gained a label since, all but that
    one. Otherwise none. So the image needs no id that the model knows.
    """
    unseen = is_unseen.sum(axis=2)
    is_own = unseen < np.maximum(unseen.max(axis=1, keepdims=True), 1)
    is_new = (is_unseen & is_own[:, :, None] & is_own[:, None, :]).any(axis=(1, 2))
    return np.asarray(is_own & ~is_new[:, None])
