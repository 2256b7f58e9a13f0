"""Adding up finished counts. Their size follows the vocabulary, so this needs no Spark."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, combinations
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from spark_jobs.counting import groups
from spark_jobs.counting.lexicon import load_wordnet
from spark_jobs.counting.pairs import pairs_among, upper_triangle
from spark_jobs.engines.engine import local_cores
from spark_jobs.inputs import SOURCES, InputKind
from vico._runtime import memory
from vico._runtime.garbage import collector_paused
from vico._runtime.progress import progress
from vico._runtime.settings import flag_of
from vico.counts import Counts, load_counts
from vico.errors import VicoError
from vico.formats import counts_files
from vico.formats.counts_files import CountsManifest, Use
from vico.formats.manifest import Attempt
from vico.io import outputs, storage
from vico.io.storage import Uri
from vico.lexicon.incidence import sorted_codes

_TYPES_AT_ONCE = 2
_BYTES_PER_ENTRY = 16  # at the least, while its type is read


@collector_paused()
def merge_counts(
    uris: Sequence[Uri],
    out: Uri,
    *,
    separate_images: bool = False,
    wordnet: str | None = None,
    overwrite: bool = False,
) -> CountsManifest:
    if len(uris) < 2:
        raise VicoError("Merging takes at least two counts folders.")
    outputs.require_apart([out], [*uris, wordnet])
    batches = [load_counts(uri) for uri in uris]
    manifests = [batch.manifest for batch in batches]
    _require_room(manifests)
    digests = [batch.manifest.statistics.get("batches") or [_digest(batch)] for batch in batches]
    for (first, ours), (second, theirs) in combinations(zip(batches, digests, strict=True), 2):
        _check_compatible(first.manifest, second.manifest, shares_batch=bool({*ours} & {*theirs}))
    uses, wordnet = _merge_uses(manifests), wordnet or _recorded_wordnet(manifests)
    database = load_wordnet(wordnet) if any(map(_has_senses, manifests)) else None
    with Attempt(out, CountsManifest, overwrite=overwrite) as attempt, progress("Merging"):
        folder = attempt.file()
        sources = _merge_sources(batches, folder, separate_images)
        grouping, notes = None, _merge_reasons(manifests, "notes")
        if uses is not None:
            counts_files.write_uses(folder, uses)
            if database:  # A label's sense depends on all its company, so it is chosen anew.
                synonyms = manifests[0].statistics["lexicon"]["synonyms"]
                context_among = partial(_context_among, batches)
                grouping = groups.by_senses(database, uses, synonyms, context_among)
                counts_files.write_senses(folder, grouping.word_of_sense)
                notes = counts_files.describe_reasons(grouping.notes)
        words, files = _write_types(folder, batches, grouping)
        return attempt.commit(
            {
                "merged": [manifest.uri for manifest in manifests],
                "separate_images": separate_images,
                "wordnet": wordnet and storage.absolute(wordnet),
            },
            [file for manifest in manifests for file in manifest.inputs],
            {
                "words": len(words),
                "types": counts_files.describe_types(files),
                "lexicon": manifests[0].statistics["lexicon"],
                "sources": sources,
                "batches": list(chain(*digests)),
                "columns": sorted(
                    {
                        (use, heading)
                        for manifest in manifests
                        for use, heading in manifest.statistics.get("columns", ())
                    }
                ),
                "dropped": _merge_reasons(manifests, "dropped"),
                "notes": notes,
            },
        )


def _require_room(manifests: list[CountsManifest]) -> None:
    types = (sizes for manifest in manifests for sizes in manifest.statistics["types"].values())
    memory.require(
        _BYTES_PER_ENTRY * max((sizes["entries"] for sizes in types), default=0),
        "Merging these counts",
        "Count all their sources in one job instead, which holds only a part at a time.",
    )


def _write_types(
    folder: str, batches: list[Counts], grouping: groups.Grouping | None
) -> tuple[pa.Array, list[counts_files.PairFile]]:
    """The sums of the batches' types, but for those that `grouping` replaces."""
    vocabularies = [pa.array(batch.words, pa.string()) for batch in batches]
    kept = vocabularies
    if grouping:
        labels = (one.filter(b.roles.any(1)) for one, b in zip(vocabularies, batches, strict=True))
        kept = [grouping.words, *labels]
    _, words = sorted_codes(pa.concat_arrays(kept))
    # A word that is gone was only in the replaced types, so nothing is added under its id.
    new_ids = [pc.index_in(one, words).fill_null(0).to_numpy() for one in vocabularies]
    roles = np.zeros((len(words), 2), np.int64)
    for batch, ids in zip(batches, new_ids, strict=True):
        np.add.at(roles, ids, batch.roles)
    counts_files.write_words(folder, words, roles)
    replaced = grouping.among(words) if grouping else {}

    def written(name: str) -> counts_files.PairFile:
        if name in replaced:
            upper = upper_triangle(replaced[name].pairs())
        else:
            upper = _sum(batches, new_ids, name, len(words))
        return counts_files.write_pairs(folder, name, 0, upper.tocoo(copy=False))

    names = dict.fromkeys(name for batch in batches for name in batch.types)
    with ThreadPoolExecutor(min(_TYPES_AT_ONCE, local_cores())) as threads:
        return words, list(threads.map(written, names))


def _context_among(batches: list[Counts], labels: list[str]) -> sparse.csr_matrix:
    return sum(
        pairs_among(labels, pa.array(batch.words), batch.upper_triangle("context"))
        for batch in batches
        if "context" in batch.types
    )


def _has_senses(manifest: CountsManifest) -> bool:
    return counts_files.SENSES_FILE in manifest.names()


def _merge_uses(manifests: list[CountsManifest]) -> Counter[Use] | None:
    """None if a batch has no such table. Then none may have senses, which are chosen from it."""
    total: Counter[Use] = Counter()
    for manifest in manifests:
        if (uses := counts_files.read_uses(manifest)) is None:
            if other := next(filter(_has_senses, manifests), None):
                raise VicoError(
                    f"{manifest.uri} and {other.uri} were counted with different --words "
                    "settings, so their counts mean different things. Recount the first with "
                    "--words labels, or the second with --words paper, as ViCo 0.2 counted."
                )
            return None
        total.update(uses)
    return total


def _recorded_wordnet(manifests: list[CountsManifest]) -> str | None:
    """The copy that a batch was counted with, if it is still there."""
    uris = (manifest.settings.get("wordnet") for manifest in manifests)
    return next((uri for uri in uris if uri and storage.exists(uri)), None)


def _digest(batch: Counts) -> str:
    """Of the images and the counts, however the files were named, ordered or divided."""
    manifest = batch.manifest
    digest = hashlib.sha256(json.dumps(batch.words).encode())
    for source in manifest.statistics["sources"]:
        digest.update(
            json.dumps(counts_files.read_image_ids(manifest, source).sort().to_pylist()).encode()
        )
    # Unlike other random numbers, these are the same in every version of NumPy.
    of_row, of_column = np.random.PCG64(0).random_raw((2, len(batch.words)))
    for name in batch.types:
        sums = (  # So the order of the pairs does not matter, and they need no sorting.
            (of_row[rows] * of_column[columns]) @ counts.view(np.uint64)
            for rows, columns, counts in batch.pairs(name)
        )
        digest.update(f"{name} {sum(map(int, sums)) % 2**64}".encode())
    return digest.hexdigest()[:32]


def _check_compatible(first: CountsManifest, second: CountsManifest, shares_batch: bool) -> None:
    both = f"{first.uri} and {second.uri}"
    for name in first.statistics["lexicon"] | second.statistics["lexicon"]:
        if first.statistics["lexicon"].get(name) != second.statistics["lexicon"].get(name):
            raise VicoError(
                f"{both} were counted with different {flag_of(name)} settings, so their counts "
                "mean different things. Recount one with the other's."
            )
    if all(InputKind.IMAGENET in manifest.statistics["sources"] for manifest in (first, second)):
        raise VicoError(f"{both} both hold ImageNet, which would be counted twice.")

    def identity(file: dict[str, Any]) -> object:  # Earlier manifests have no checksums.
        return file.get("checksum") or tuple(file.values())

    theirs = {identity(file) for file in second.inputs if file["kind"] in SOURCES}
    for file in first.inputs:
        if identity(file) in theirs:
            raise VicoError(f"{both} both hold {file['uri']}, which would be counted twice.")
    if shares_batch:
        raise VicoError(f"{both} hold the same annotations, which would be counted twice.")


def _merge_sources(batches: list[Counts], folder: str, separate_images: bool) -> dict[str, Any]:
    """Carry over each source's image ids. An image in two batches would lose pairs between them."""
    merged: dict[str, Any] = {}
    for part, source in enumerate(SOURCES):
        holders = [batch for batch in batches if source in batch.manifest.statistics["sources"]]
        if not holders:
            continue
        ids = [counts_files.read_image_ids(batch.manifest, source) for batch in holders]
        distinct = pc.unique(pa.concat_arrays(ids))
        if len(distinct) < sum(map(len, ids)) and not separate_images:
            for first, second in combinations(zip(holders, ids, strict=True), 2):
                _check_distinct(*first, *second)
        merged[source] = {
            "images": sum(b.manifest.statistics["sources"][source]["images"] for b in holders),
            "files": [counts_files.write_image_ids(folder, part, distinct)]
            if len(distinct)
            else [],
        }
    return merged


def _check_distinct(first: Counts, ids: pa.Array, second: Counts, other_ids: pa.Array) -> None:
    both = f"{first.manifest.uri} and {second.manifest.uri}"
    shared = ids.filter(pc.is_in(ids, other_ids))
    if len(shared):
        raise VicoError(
            f"{both} share {len(shared):,} image ids, such as {shared[0].as_py()!r}, which would "
            "be counted twice. Count their sources in one job, by repeating --annotations. If the "
            "ids name different images in each, add --separate-images."
        )


def _sum(
    batches: list[Counts], new_ids: list[np.ndarray], type_name: str, words: int
) -> sparse.csr_matrix:
    total = sparse.csr_matrix((words, words), dtype=np.int64)
    for batch, ids in zip(batches, new_ids, strict=True):
        if type_name in batch.types:
            # Both vocabularies are sorted, so the upper triangle stays the upper triangle.
            upper, sizes = batch.upper_triangle(type_name), np.zeros(words + 1, np.int64)
            np.add.at(sizes, ids + 1, np.diff(upper.indptr))
            total += sparse.csr_matrix(
                (upper.data, ids[upper.indices], np.cumsum(sizes)), total.shape
            )
            if type_name == "synonym":  # it counts WordNet, which is the same in every batch
                break
    return total


def _merge_reasons(
    manifests: list[CountsManifest], key: Literal["dropped", "notes"]
) -> dict[str, Any]:
    counts: Counter[tuple[str, str]] = Counter()
    for manifest in manifests:
        for reason, entry in manifest.statistics[key].items():
            counts.update({(reason, label): n for label, n in entry["examples"].items()})
            counts[reason, ""] += entry["count"] - sum(entry["examples"].values())
    return counts_files.describe_reasons(counts)
