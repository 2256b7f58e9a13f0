"""From the paths that a user gave to the files that they stand for. Needs no Spark."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from pyarrow import fs

from spark_jobs.settings import CountSettings
from vico import storage
from vico.errors import VicoError
from vico.manifest import Manifest

ANNOTATION_SUFFIXES = (".jsonl", ".ndjson", ".json", ".parquet", ".csv", ".tsv")
_PATH_SETTINGS = ("visual_genome", "imagenet", "wordnet", "taxonomy", "class_names")


class Kind(StrEnum):
    """What a file is for."""

    VISUAL_GENOME = "visual_genome"
    ANNOTATIONS = "annotations"
    IMAGENET = "imagenet"
    OBJECT_SYNSETS = "object_synsets"
    ATTRIBUTE_SYNSETS = "attribute_synsets"
    CLASS_NAMES = "class_names"
    TAXONOMY = "taxonomy"
    WORDNET = "wordnet"


SOURCES = (Kind.VISUAL_GENOME, Kind.ANNOTATIONS, Kind.IMAGENET)  # each has its own image ids


@dataclass(frozen=True, order=True)
class InputFile:
    kind: Kind
    uri: str
    size: int
    modified_ns: int


def find_inputs(settings: CountSettings) -> list[InputFile]:
    if not settings.has_sources:
        raise VicoError("Nothing to count: give --annotations, --visual-genome or --imagenet.")
    files = list(_visual_genome(settings.visual_genome)) if settings.visual_genome else []
    for kind in (Kind.IMAGENET, Kind.TAXONOMY, Kind.CLASS_NAMES, Kind.WORDNET):
        if pattern := getattr(settings, kind):
            files += [_input(kind, pattern, info) for info in _matches(pattern)]
    taken = {file.uri for file in files if file.kind in (Kind.TAXONOMY, Kind.CLASS_NAMES)}
    annotations = {file for pattern in settings.annotations for file in _annotations(pattern)}
    files += _without_copies(file for file in sorted(annotations) if file.uri not in taken)
    return sorted(files)


def recorded_settings(settings: CountSettings) -> dict[str, Any]:
    """As a manifest holds them."""
    fields = asdict(settings)
    fields |= {name: storage.absolute(fields[name]) for name in _PATH_SETTINGS if fields[name]}
    return fields | {"annotations": sorted({*map(storage.absolute, settings.annotations)})}


def recorded_inputs(files: list[InputFile]) -> list[dict[str, Any]]:
    return list(json.loads(json.dumps([asdict(file) for file in files])))


def is_current(manifest: Manifest, settings: CountSettings) -> bool:
    """Whether these settings made `manifest`, from files whose sizes and times are unchanged."""
    same_settings = manifest.settings == recorded_settings(settings)
    return same_settings and manifest.inputs == recorded_inputs(find_inputs(settings))


def holds_annotations(name: str) -> bool:
    """Whether to read a file that is found in a folder or archive, rather than named."""
    plain = storage.plain_name(name)
    if plain.startswith((".", "_", "captions_", "person_keypoints_")):  # the last two are COCO's
        return False
    return plain.endswith(ANNOTATION_SUFFIXES) or name.lower().endswith(".zip")


def _visual_genome(folder: str) -> Iterator[InputFile]:
    # In reverse order, so that objects.json wins over a slower objects.json.zip beside it.
    entries = sorted(_matches(folder, recursive=False), key=lambda info: info.path, reverse=True)
    found = {storage.plain_name(info.path).removesuffix(".json"): info for info in entries}
    names = [name for name in ("objects", "attributes") if name in found]
    if "objects" not in found and "scene_graphs" in found:
        names.append("scene_graphs")
    if not names:
        raise VicoError(
            f"{folder} holds no objects.json, attributes.json or scene_graphs.json, zipped or not. "
            "`vico fetch visual-genome` downloads them."
        )
    yield from (_input(Kind.VISUAL_GENOME, folder, found[name]) for name in names)
    for kind in (Kind.OBJECT_SYNSETS, Kind.ATTRIBUTE_SYNSETS):
        if kind in found:
            yield _input(kind, folder, found[kind])


def _annotations(pattern: str) -> list[InputFile]:
    files = []
    for info in _matches(pattern):
        is_names = re.search(r"class(es)?[-_]description", info.base_name.lower())
        file = _input(Kind.CLASS_NAMES if is_names else Kind.ANNOTATIONS, pattern, info)
        is_named = file.uri == storage.absolute(pattern) or _is_match(file.uri, pattern, True)
        if is_named or holds_annotations(info.base_name):
            files.append(file)
    if not files:
        raise VicoError(f"{pattern} holds no {', '.join(ANNOTATION_SUFFIXES)} file.")
    return files


def _without_copies(files: Iterable[InputFile]) -> list[InputFile]:
    first_of_name: dict[str, InputFile] = {}
    for file in files:
        name = file.uri if file.uri.startswith("s3://") else os.path.realpath(file.uri)
        name = name.rpartition(".")[0] if storage.is_compressed(name) else name
        if (first := first_of_name.setdefault(name, file)) is not file:
            raise VicoError(
                f"{first.uri} and {file.uri} look like one file, which would be counted twice. "
                "Give only one, or rename one if they differ."
            )
    return list(first_of_name.values())


def _input(kind: Kind, pattern: str, info: fs.FileInfo) -> InputFile:
    uri, modified_ns = _uri(pattern, info), info.mtime_ns or 0
    if uri.startswith("s3://"):
        modified_ns -= modified_ns % 10**9  # listings are more exact than single look-ups
    return InputFile(kind, uri, info.size, modified_ns)


def _uri(pattern: str, info: fs.FileInfo) -> str:
    return f"s3://{info.path}" if storage.absolute(pattern).startswith("s3://") else info.path


def _matches(pattern: str, *, recursive: bool = True) -> list[fs.FileInfo]:
    """The file itself, the files in a folder, or those that a glob matches. None is hidden."""
    whole = storage.absolute(pattern)
    info = storage.file_info(whole)
    if info.type == fs.FileType.File:
        return [info]
    is_glob = info.type == fs.FileType.NotFound
    if is_glob and not re.search(r"[*?[]", whole):
        raise VicoError(f"{pattern} does not exist.")
    root = re.split(r"[*?[]", whole)[0].rpartition("/")[0] or "/" if is_glob else whole
    with storage.located(root) as (filesystem, path):
        entries = filesystem.get_file_info(
            fs.FileSelector(path, allow_not_found=True, recursive=recursive)
        )
    files = [
        entry
        for entry in entries
        if entry.type == fs.FileType.File
        and not re.search(r"/(\.|_temporary/|_SUCCESS$|__MACOSX/)", entry.path.removeprefix(path))
        and (not is_glob or _is_match(_uri(whole, entry), whole, False))
    ]
    if not files:
        raise VicoError(f"No file matches {pattern}." if is_glob else f"{pattern} is empty.")
    return files


def _is_match(uri: str, pattern: str, whole_path: bool) -> bool:
    """Whether a glob matches the file or, unless `whole_path`, a folder above it."""

    def match(parts: tuple[str, ...], globs: tuple[str, ...]) -> bool:
        if not globs:
            return not (parts and whole_path)
        if globs[0] == "**":
            return any(match(parts[skip:], globs[1:]) for skip in range(len(parts)))
        return bool(parts) and fnmatchcase(parts[0], globs[0]) and match(parts[1:], globs[1:])

    return match(PurePosixPath(uri).parts, PurePosixPath(storage.absolute(pattern)).parts)
