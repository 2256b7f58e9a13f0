"""What was read and counted to make the models in a report."""

import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from vico.formats.counts_files import CountsManifest, CountsStatistics
from vico.model import Model

SOURCE_TITLES = {"visual_genome": "Visual Genome", "imagenet": "ImageNet"}
MOST_FILES_NAMED = 3


class Counted(NamedTuple):
    models: list[str]  # those that were trained on these counts
    words: int
    kept: int  # words in the first model
    types: dict[str, dict[str, int]]
    # The rest is known only while the counts are still there.
    read: CountsStatistics | None
    labels: int
    images: dict[str, int]  # by the name of their source


def describe_counts(models: Mapping[str, Model]) -> list[Counted]:
    """Each set of counts once."""
    found: dict[str, Counted] = {}
    for name, model in models.items():
        record, counts = model.manifest.statistics["counts"], model.counts
        if (key := repr(record["types"])) not in found:
            found[key] = Counted([], record["words"], len(model), record["types"], None, 0, {})
        if counts is not None and found[key].read is None:
            found[key] = found[key]._replace(
                read=counts.manifest.statistics,
                labels=int(counts.roles.any(axis=1).sum()),
                images=_images_by_source(counts.manifest),
            )
        found[key].models.append(name)
    return list(found.values())


def _images_by_source(manifest: CountsManifest) -> dict[str, int]:
    return {
        SOURCE_TITLES.get(kind) or _file_names(manifest, kind): source["images"]
        for kind, source in manifest.statistics["sources"].items()
    }


def _file_names(manifest: CountsManifest, kind: str) -> str:
    uris = list(dict.fromkeys(file["uri"] for file in manifest.inputs if file["kind"] == kind))
    if len(uris) <= MOST_FILES_NAMED:
        return ", ".join(map(posixpath.basename, uris)) or "your annotations"
    folder = posixpath.dirname(posixpath.commonprefix(uris))
    return f"{len(uris):,} files" + (f" in {name}" if (name := posixpath.basename(folder)) else "")
