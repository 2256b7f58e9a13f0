"""Adding up finished counts. Their size follows the vocabulary, so this needs no Spark."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from spark_jobs.counting import output
from spark_jobs.inputs import SOURCES, InputKind
from vico._runtime.progress import progress
from vico._runtime.settings import flag_of
from vico.counts import Counts, load_counts
from vico.errors import VicoError
from vico.formats.manifest import Attempt, Manifest
from vico.io.storage import Uri


def merge_counts(
    uris: Sequence[Uri], out: Uri, *, separate_images: bool = False, overwrite: bool = False
) -> Manifest:
    if len(uris) < 2:
        raise VicoError("Merging takes at least two counts folders.")
    batches = [load_counts(uri) for uri in uris]
    for batch in batches:
        if "lexicon" not in batch.manifest.statistics:
            raise VicoError(f"{batch.manifest.uri} does not say how it was counted.")
    for first, second in combinations(batches, 2):
        _check_compatible(first.manifest, second.manifest)
    with Attempt(out, "counts", overwrite=overwrite) as attempt, progress("Merging"):
        folder = attempt.file()
        sources = _merge_sources(batches, folder, separate_images)
        words = sorted(set().union(*(batch.words for batch in batches)))
        index = {word: position for position, word in enumerate(words)}
        new_ids = [np.array([index[word] for word in batch.words], np.int32) for batch in batches]
        roles = np.zeros((len(words), 2), np.int64)
        for batch, ids in zip(batches, new_ids, strict=True):
            roles[ids] += batch.roles
        output.write_words(folder, words, roles)
        files = [
            output.write_pairs(folder, name, 0, _sum(batches, new_ids, name, len(words)))
            for name in dict.fromkeys(name for batch in batches for name in batch.types)
        ]
        manifests = [batch.manifest for batch in batches]
        return attempt.commit(
            {
                "merged": [manifest.uri for manifest in manifests],
                "separate_images": separate_images,
            },
            [file for manifest in manifests for file in manifest.inputs],
            {
                "words": len(words),
                "types": output.describe_types(files),
                "lexicon": manifests[0].statistics["lexicon"],
                "sources": sources,
                "columns": sorted(
                    {
                        (use, heading)
                        for manifest in manifests
                        for use, heading in manifest.statistics.get("columns", ())
                    }
                ),
                "dropped": _merge_reasons(manifests, "dropped"),
                "notes": _merge_reasons(manifests, "notes"),
            },
        )


def _check_compatible(first: Manifest, second: Manifest) -> None:
    both = f"{first.uri} and {second.uri}"
    for name, value in first.statistics["lexicon"].items():
        if value != second.statistics["lexicon"].get(name):
            raise VicoError(
                f"{both} were counted with different {flag_of(name)} settings, so their counts "
                "mean different things. Recount one with the other's."
            )
    if all(InputKind.IMAGENET in manifest.statistics["sources"] for manifest in (first, second)):
        raise VicoError(f"{both} both hold ImageNet, which would be counted twice.")
    theirs = {tuple(file.values()) for file in second.inputs if file["kind"] in SOURCES}
    for file in first.inputs:
        if tuple(file.values()) in theirs:
            raise VicoError(f"{both} both hold {file['uri']}, which would be counted twice.")


def _merge_sources(batches: list[Counts], folder: str, separate_images: bool) -> dict[str, Any]:
    """Carry over each source's image ids. An image in two batches would lose pairs between them."""
    merged: dict[str, Any] = {}
    for part, source in enumerate(SOURCES):
        holders = [batch for batch in batches if source in batch.manifest.statistics["sources"]]
        if not holders:
            continue
        ids = [_image_ids(batch, source) for batch in holders]
        distinct = pc.unique(pa.concat_arrays(ids))
        if len(distinct) < sum(map(len, ids)):
            for first, second in combinations(zip(holders, ids, strict=True), 2):
                _check_distinct(*first, *second, separate_images)
        merged[source] = {
            "images": sum(b.manifest.statistics["sources"][source]["images"] for b in holders),
            "files": [output.write_image_ids(folder, part, distinct)] if len(distinct) else [],
        }
    return merged


def _image_ids(batch: Counts, source: InputKind) -> pa.Array:
    chunks = []
    for name in batch.manifest.statistics["sources"][source]["files"]:
        with batch.open(name) as file:
            chunks += file.read()["image"].cast(pa.large_string()).chunks
    return pa.chunked_array(chunks, pa.large_string()).combine_chunks()


def _check_distinct(
    first: Counts, first_ids: pa.Array, second: Counts, second_ids: pa.Array, separate_images: bool
) -> None:
    both = f"{first.manifest.uri} and {second.manifest.uri}"
    shared = first_ids.filter(pc.is_in(first_ids, second_ids))
    same_images = len(shared) == len(first_ids) == len(second_ids)
    if same_images and first.words == second.words and (first.roles == second.roles).all():
        raise VicoError(f"{both} hold the same annotations, which would be counted twice.")
    if len(shared) and not separate_images:
        raise VicoError(
            f"{both} share {len(shared):,} image ids, such as {shared[0].as_py()!r}, which would "
            "be counted twice. Count their sources in one job, by repeating --annotations. If the "
            "ids name different images in each, add --separate-images."
        )


def _sum(
    batches: list[Counts], new_ids: list[np.ndarray], type_name: str, words: int
) -> sparse.coo_matrix:
    total = sparse.csr_matrix((words, words), dtype=np.int64)
    for batch, ids in zip(batches, new_ids, strict=True):
        if type_name in batch.types:
            # Both vocabularies are sorted, so the upper triangle stays the upper triangle.
            rows, columns, counts = map(np.concatenate, zip(*batch.pairs(type_name), strict=True))
            total += sparse.csr_matrix((counts, (ids[rows], ids[columns])), total.shape)
            if type_name == "synonym":  # it counts WordNet, which is the same in every batch
                break
    return total.tocoo()


def _merge_reasons(manifests: list[Manifest], key: str) -> dict[str, Any]:
    counts: Counter[tuple[str, str]] = Counter()
    for manifest in manifests:
        for reason, entry in manifest.statistics[key].items():
            counts.update({(reason, label): n for label, n in entry["examples"].items()})
            counts[reason, ""] += entry["count"] - sum(entry["examples"].values())
    return output.describe_reasons(counts)
