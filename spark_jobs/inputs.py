"""From the paths that a user gave to the files that they stand for. Needs no Spark."""

import os
import re
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any

from pyarrow import fs

from spark_jobs.settings import CountSettings
from vico.errors import VicoError
from vico.formats.counts_files import CountsManifest
from vico.io import file_tree, storage, workbooks
from vico.io.checksums import OF_THE_END, checksum

# Raise it when the same inputs and settings come to give other counts, so that none are reused.
METHOD_VERSION = 1
ANNOTATION_SUFFIXES = (
    ".jsonl",
    ".ndjson",
    ".json",
    ".parquet",
    ".csv",
    ".tsv",
    *workbooks.SUFFIXES,
)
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
    annotations = {file for pattern in settings.annotation_paths for file in _annotations(pattern)}
    files += _without_copies(file for file in sorted(annotations) if file.uri not in taken)
    for name, table in settings.tables.items():  # Dated now, so never taken for an earlier input.
        rows = table.rows.count() if table.is_on_spark else len(table.rows)
        files.append(InputFile(InputKind.ANNOTATIONS, name, rows * _ROW_BYTES, time.time_ns()))
    return sorted(files)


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
        "method_version": METHOD_VERSION,
    }


def recorded_inputs(files: list[InputFile]) -> list[dict[str, Any]]:
    return [asdict(file) for file in files]


def is_current(manifest: CountsManifest, settings: CountSettings, certainly: bool = False) -> bool:
    """Whether these settings made `manifest`, from files that are unchanged."""
    if certainly and any(
        file.get("checksum", "").startswith(OF_THE_END) for file in manifest.inputs
    ):
        return False
    same_settings = manifest.settings == recorded_settings(settings)
    return same_settings and manifest.inputs == recorded_inputs(find_inputs(settings))


def holds_annotations(name: str) -> bool:
    """Whether to read a file that is found in a folder or archive, rather than named."""
    plain = storage.plain_name(name)
    # Excel keeps a ~$ file beside one that is open. The last two are COCO's.
    if plain.startswith((".", "_", "~$", "captions_", "person_keypoints_")):
        return False
    return plain.endswith(ANNOTATION_SUFFIXES) or name.lower().endswith(".zip")


def _visual_genome(folder: str) -> list[InputFile]:
    if storage.file_info(folder).type != fs.FileType.Directory:
        raise VicoError(f"--visual-genome takes a folder, and {folder} is not one.")
    # In reverse order, so that objects.json wins over a slower objects.json.zip beside it.
    entries = sorted(file_tree.entries(storage.absolute(folder)), reverse=True)
    found = {storage.plain_name(e[0]).removesuffix(".json"): e for e in entries if e[1].is_file}
    names = found.keys() & {"objects", "attributes"}
    if len(names) < 2 and "scene_graphs" in found:
        names = {"scene_graphs"}
    if not names:
        raise VicoError(
            f"{folder} holds no objects.json, attributes.json or scene_graphs.json, zipped or not. "
            "`vico fetch visual-genome` downloads them."
        )
    maps = (InputKind.OBJECT_SYNSETS, InputKind.ATTRIBUTE_SYNSETS)
    files = [_input(InputKind.VISUAL_GENOME, *found[name]) for name in names]
    return files + [_input(kind, *found[kind]) for kind in maps if kind in found]


def _annotations(pattern: str) -> list[InputFile]:
    return [
        replace(file, kind=InputKind.CLASS_NAMES) if _CLASS_NAMES_FILE.search(file.uri) else file
        for file in _files(InputKind.ANNOTATIONS, pattern, holds_annotations)
    ]


def _without_copies(files: Iterable[InputFile]) -> list[InputFile]:
    first_of_name: dict[str, InputFile] = {}
    for file in files:
        name = file.uri if file.uri.startswith("s3://") else os.path.realpath(file.uri)
        name = name.rpartition(".")[0] if storage.is_compressed(name) else name
        name = re.sub(r"\.xlsx$", ".csv", name)  # a workbook and its export
        if (first := first_of_name.setdefault(name, file)) is not file:
            raise VicoError(
                f"{first.uri} and {file.uri} look like one file, which would be counted twice. "
                "Give only one, or rename one if they differ."
            )
    return list(first_of_name.values())


def _files(
    kind: InputKind, pattern: str, is_wanted: Callable[[str], bool] = bool
) -> list[InputFile]:
    """The files that a path or glob names, and the wanted ones within the folders that it names."""
    found = [
        entry
        for uri, info in file_tree.matches(pattern)
        for entry in ([(uri, info)] if info.is_file else file_tree.walk(uri))
        if info.is_file or is_wanted(entry[1].base_name)
    ]
    if not found:
        raise VicoError(f"{pattern} holds no file of a kind that ViCo reads.")
    with ThreadPoolExecutor(8) as threads:  # On S3, each checksum is a request.
        return list(threads.map(lambda entry: _input(kind, *entry), found))


def _input(kind: InputKind, uri: str, info: fs.FileInfo) -> InputFile:
    modified_ns = info.mtime_ns or 0
    if uri.startswith("s3://"):
        modified_ns -= modified_ns % 10**9  # listings are more exact than single look-ups
    return InputFile(kind, uri, info.size, modified_ns, checksum(uri, info.size))
