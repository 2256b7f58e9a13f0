"""From the paths that a user gave to the files that they stand for. Needs no Spark."""

import dataclasses
import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from typing import Any

from pyarrow import fs

from spark_jobs.listing.choosing import list_annotations
from spark_jobs.listing.documents import FEW_EXPORTS, Document
from spark_jobs.listing.fingerprints import OF_THE_END, checksum, checksum_of_many, common_glob
from spark_jobs.listing.scopes import assign_scopes, assign_subsets
from spark_jobs.settings import CountSettings, ReadingSettings
from vico.errors import VicoError
from vico.formats.counts_files import CountsManifest
from vico.io import file_tree, storage

# Raise it when the same inputs and settings come to give other counts, so that none are reused.
METHOD_VERSION = 3
PATH_SETTINGS = ("visual_genome", "imagenet", "wordnet", "taxonomy", "class_names", "aliases")
_ROW_BYTES = 50  # stands in for the size of a table in memory
_CLASS_NAMES_FILE = re.compile(r"class(es)?[-_]description[^/]*$", re.IGNORECASE)  # Open Images


class InputKind(StrEnum):
    """What a file is for."""

    VISUAL_GENOME = "visual_genome"
    ANNOTATIONS = "annotations"
    IMAGENET = "imagenet"
    OBJECT_SYNSETS = "object_synsets"
    ATTRIBUTE_SYNSETS = "attribute_synsets"
    CLASS_NAMES = "class_names"
    TAXONOMY = "taxonomy"
    ALIASES = "aliases"
    WORDNET = "wordnet"


# Each has its own image ids.
SOURCES = (InputKind.VISUAL_GENOME, InputKind.ANNOTATIONS, InputKind.IMAGENET)


@dataclass(frozen=True, order=True)
class InputFile:
    kind: InputKind
    uri: str
    size: int
    modified_ns: int
    checksum: str = ""
    # The rest is not recorded. A zip or a folder's many small files can be one input.
    exports: Sequence[Document] = field(default=(), compare=False)
    members: Sequence[str] = field(default=(), compare=False)  # the tables in a zip
    scopes: Mapping[str | None, str] = field(default_factory=dict, compare=False)  # by member
    passed_over: Counter[tuple[str, str]] = field(default_factory=Counter, compare=False)


def find_inputs(settings: CountSettings) -> list[InputFile]:
    if not settings.has_sources:
        raise VicoError("Nothing to count: give --annotations, --visual-genome or --imagenet.")
    files = _visual_genome(settings.visual_genome) if settings.visual_genome else []
    for kind in (
        InputKind.IMAGENET,
        InputKind.TAXONOMY,
        InputKind.CLASS_NAMES,
        InputKind.ALIASES,
        InputKind.WORDNET,
    ):
        if pattern := getattr(settings, kind):
            files += _files(kind, pattern)
    taken = {file.uri for file in files if file.kind not in SOURCES}
    files += _annotations(settings, taken)
    for name, table in settings.tables.items():  # Dated now, so never taken for an earlier input.
        rows = table.rows.count() if table.is_on_spark else len(table.rows)
        file = InputFile(InputKind.ANNOTATIONS, name, rows * _ROW_BYTES, time.time_ns())
        files.append(replace(file, scopes={None: "" if settings.same_images else table.scope}))
    return sorted(files)


def named_paths(settings: ReadingSettings) -> list[str]:
    """Every file or folder that the settings name, with globs expanded."""
    paths = [*settings.annotation_paths, *filter(None, map(vars(settings).get, PATH_SETTINGS))]
    return [entry.uri for path in paths for entry in file_tree.matches(path)]


def require_outside(out: storage.Uri, settings: ReadingSettings) -> None:
    """Refuse an output within a folder of annotations, which a link or a glob may name too."""

    def resolved(uri: str) -> str:
        return uri if storage.is_s3(uri) else storage.absolute(os.path.realpath(uri))

    target = resolved(storage.absolute(out))
    for path in settings.annotation_paths:
        for entry in file_tree.matches(path):
            if entry.is_folder and target.startswith(storage.join(resolved(entry.uri), "")):
                raise VicoError(
                    f"{out} is inside {path}, where the next run would read it as annotations. "
                    "Choose an --out elsewhere, or name the annotation files."
                )


def with_the_papers_data(settings: CountSettings) -> CountSettings:
    """Downloads Visual Genome and ImageNet's counts, unless the settings name a copy."""
    from vico.data.datasets import DATASETS
    from vico.data.downloads import fetch

    return replace(
        settings,
        visual_genome=settings.visual_genome or str(fetch("visual-genome")),
        imagenet=settings.imagenet or str(fetch("imagenet") / DATASETS["imagenet"].files[0].name),
    )


def recorded_settings(settings: CountSettings) -> dict[str, Any]:
    fields = dict(vars(settings))
    del fields["engine"]  # Every engine gives the same counts.
    fields |= {name: list(value) for name, value in fields.items() if isinstance(value, tuple)}
    fields |= {name: storage.absolute(fields[name]) for name in PATH_SETTINGS if fields[name]}
    paths = {*map(storage.absolute, settings.annotation_paths)}
    return fields | {
        "annotations": [*sorted(paths), *settings.tables],
        "words": settings.words or "labels",
        "method_version": METHOD_VERSION,
    }


def recorded_inputs(files: list[InputFile]) -> list[dict[str, Any]]:
    recorded = [one for one in dataclasses.fields(InputFile) if one.compare]
    return [{one.name: getattr(file, one.name) for one in recorded} for file in files]


def is_current(
    manifest: CountsManifest,
    settings: CountSettings,
    files: list[InputFile],
    certainly: bool = False,
) -> bool:
    """Whether these made `manifest`. With `certainly`, a checksum of a file's end is not enough."""
    if certainly and any(file.checksum.startswith(OF_THE_END) for file in files):
        return False
    same_settings = manifest.settings == recorded_settings(settings)
    return same_settings and manifest.inputs == recorded_inputs(files)


def _visual_genome(folder: str) -> list[InputFile]:
    if storage.file_info(folder).type != fs.FileType.Directory:
        raise VicoError(f"--visual-genome takes a folder, and {folder} is not one.")
    # In reverse order, so that objects.json wins over a slower objects.json.zip beside it.
    entries = sorted(file_tree.entries(storage.absolute(folder)), reverse=True)
    files_here = (entry.uri for entry in entries if not entry.is_folder)
    found = {storage.plain_name(uri).removesuffix(".json"): uri for uri in files_here}
    names = found.keys() & {"objects", "attributes"}
    if len(names) < 2 and "scene_graphs" in found:
        names = {"scene_graphs"}
    if not names:
        raise VicoError(
            f"{folder} holds no objects.json, attributes.json or scene_graphs.json, zipped or not. "
            "`vico fetch visual-genome` downloads them."
        )
    maps = (InputKind.OBJECT_SYNSETS, InputKind.ATTRIBUTE_SYNSETS)
    with ThreadPoolExecutor(2) as threads:  # Each checksum reads hundreds of megabytes.
        files = list(threads.map(lambda name: _input(InputKind.VISUAL_GENOME, found[name]), names))
    return files + [_input(kind, found[kind]) for kind in maps if kind in found]


def _annotations(settings: CountSettings, taken: set[str]) -> list[InputFile]:
    listings = [list_annotations(path, settings, taken) for path in settings.annotation_paths]
    tables = {one.path: one for listing in listings for one in listing.tables}
    exports = {one.path: one for listing in listings for one in listing.exports}
    if not settings.same_images:
        assign_scopes(list(exports.values()))
    if not (settings.same_images or settings.tables):
        labelled = [one for one in tables.values() if not _CLASS_NAMES_FILE.search(one.uri)]
        assign_subsets(labelled, list(exports.values()))

    bundles: defaultdict[bool, list[Document]] = defaultdict(list)  # local, and on S3
    by_uri: defaultdict[str, list[Document]] = defaultdict(list)
    for path in sorted(exports) + sorted(tables):
        one = exports.get(path) or tables[path]
        if not one.member and (one.classes or (len(exports) > FEW_EXPORTS and path in exports)):
            bundles[path.startswith("s3://")].append(one)
        else:
            by_uri[one.uri].append(one)

    def as_input(uri: str) -> InputFile:
        kind = InputKind.CLASS_NAMES if _CLASS_NAMES_FILE.search(uri) else InputKind.ANNOTATIONS
        documents = by_uri[uri]
        known = checksum_of_many(documents) if documents[0].member else None
        return replace(
            _input(kind, uri, known),
            exports=[one for one in documents if one.path in exports],
            members=[one.member for one in documents if one.member and one.path in tables],
            scopes={one.member: one.scope for one in documents if one.path in tables},
        )

    _refuse_copies(sorted(by_uri), "file")
    files = _in_threads(as_input, sorted(by_uri))
    for bundle in bundles.values():
        _refuse_copies(sorted({one.uri.rpartition("/")[0] for one in bundle}), "folder")
        size, modified_ns = sum(one.size for one in bundle), max(one.stamp for one in bundle)
        fingerprint = (common_glob(bundle), size, modified_ns, checksum_of_many(bundle))
        files.append(InputFile(InputKind.ANNOTATIONS, *fingerprint, exports=bundle))
    passed_over = sum((listing.passed_over for listing in listings), Counter())
    read = {one.name for one in (*tables.values(), *exports.values()) if one.is_named}
    for file in [file for file in files if file.kind == InputKind.ANNOTATIONS][:1]:
        file.passed_over.update({key: n for key, n in passed_over.items() if key[1] not in read})
    return files


def _refuse_copies(uris: list[str], kind: str) -> None:
    """Such as a file and a link to it, or its compressed copy."""
    first_of_name: dict[str, str] = {}
    for uri in uris:
        name = uri if uri.startswith("s3://") else os.path.realpath(uri)
        name = name.rpartition(".")[0] if storage.is_compressed(name) else name
        name = re.sub(r"\.xlsx$", ".csv", name)  # a workbook and its export
        if (first := first_of_name.setdefault(name, uri)) != uri:
            raise VicoError(
                f"{first} and {uri} look like one {kind}, which would be counted twice. "
                "Give only one, or rename one if they differ."
            )


def _files(kind: InputKind, pattern: str) -> list[InputFile]:
    found = [entry.uri for entry in file_tree.files_matching(pattern)]
    if not found:
        raise VicoError(f"{pattern} holds no files.")
    return _in_threads(partial(_input, kind), found)


def _in_threads(as_input: Callable[[str], InputFile], uris: list[str]) -> list[InputFile]:
    with ThreadPoolExecutor(8) as threads:  # On S3, each takes two requests.
        return list(threads.map(as_input, uris))


def _input(kind: InputKind, uri: str, known_checksum: str | None = None) -> InputFile:
    info = storage.file_info(uri)
    return InputFile(
        kind, uri, info.size, info.mtime_ns or 0, known_checksum or checksum(uri, info.size)
    )
