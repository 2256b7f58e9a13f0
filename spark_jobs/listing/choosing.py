"""The files that a path stands for: those to read, and those passed over."""

import posixpath
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from spark_jobs.listing import yolo
from spark_jobs.listing.documents import Document, loose_files, members_of
from spark_jobs.settings import CountSettings
from vico.errors import VicoError
from vico.io import file_tree, storage
from vico.io.tables import workbooks

UNKNOWN_LAYOUT = "files of no known layout"
_IMAGES = "image files, which are never opened"
IMAGE_SUFFIXES = ("jpg", "jpeg", "png", "bmp", "gif", "tif", "tiff", "webp", "avif", "heic")
_EXPORT_SUFFIXES = {"json", "xml"}
_TABLE_SUFFIXES = {"jsonl", "ndjson", "parquet", "csv", "tsv", *(s[1:] for s in workbooks.SUFFIXES)}
_COMPRESSED = {suffix[1:] for suffix in storage.CODEC_OF_SUFFIX} - {"zip"}
_COCO_EXTRA = ("captions_", "person_keypoints_")
_YOLO_RUN = re.compile(r"/runs/(detect|segment|pose|obb|classify|train|val)/")
_MOST_NAMED = 10  # More files of one suffix are reported together.


@dataclass
class Listing:
    tables: list[Document] = field(default_factory=list)  # and records: each is read by itself
    exports: list[Document] = field(default_factory=list)  # JSON, XML and YOLO's text
    passed_over: Counter[tuple[str, str]] = field(default_factory=Counter)  # by reason and name


def list_annotations(pattern: str, settings: CountSettings, taken: set[str]) -> Listing:
    """`taken` holds the files that other flags name."""
    matches = file_tree.matches(pattern)
    found = loose_files(matches, is_named=True)
    walked: tuple[str, ...] = tuple(
        storage.join(entry.uri, "") for entry in matches if entry.is_folder
    )
    found += loose_files([file for folder in walked for file in file_tree.walk(folder)])

    if is_data_yaml := len(matches) == 1 and matches[0].uri.lower().endswith(yolo.YAML_SUFFIXES):
        found[0].is_named = False  # It is no table.
        walked = (storage.join(posixpath.dirname(matches[0].uri), ""),)
        found += yolo.text_files_under(walked[0])

    listing = Listing()
    by_suffix: defaultdict[str, list[Document]] = defaultdict(list)
    for file in found:
        if file.uri not in taken:
            by_suffix[_suffix(file)].append(file)
    archives = by_suffix.pop("zip", [])
    loose = {(file.uri, file.size) for file in found} if archives else set()
    for archive in archives:
        members = members_of(archive)
        if members and not archive.is_named and _is_unpacked(archive.uri, members, loose):
            listing.passed_over["zips that lie beside their own files", archive.name] += 1
            continue
        for member in members:
            by_suffix[_suffix(member)].append(member)

    listing.exports, class_lists = yolo.find_labels(by_suffix, walked, settings)
    if is_data_yaml and matches[0].uri not in class_lists | taken and not settings.class_names:
        raise VicoError(f"{pattern} needs `names`, and YOLO's label files in or below its folder.")
    for suffix, documents in by_suffix.items():
        if suffix in _EXPORT_SUFFIXES:
            listing.exports += documents
        elif suffix in IMAGE_SUFFIXES:
            listing.passed_over[_IMAGES, f"*.{suffix}"] = len(documents)
        else:
            left = [one for one in documents if not one.classes and one.path not in class_lists]
            is_read = suffix in _TABLE_SUFFIXES
            listing.tables += [one for one in left if is_read or one.is_named]
            names = [one.name for one in left if not (is_read or one.is_named)]
            names = [f"*.{suffix}"] * len(names) if len(names) > _MOST_NAMED else names
            listing.passed_over.update((UNKNOWN_LAYOUT, name) for name in names)
    _pass_over_coco_extras(listing)
    _pass_over_yolo_runs(listing)
    if not (listing.tables or listing.exports or taken.intersection(one.uri for one in matches)):
        names = [name for _, name in listing.passed_over][:_MOST_NAMED]
        only = f", only {', '.join(names)}" if names else ""
        raise VicoError(f"{pattern} holds no file of a kind that ViCo reads{only}.")
    return listing


def _suffix(document: Document) -> str:
    """Less that of its compression."""
    start, _, suffix = document.name.lower().rpartition(".")
    if start.startswith("~$"):  # Excel keeps such a file beside one that is open.
        return "tmp"
    return start.rpartition(".")[2] if suffix in _COMPRESSED and not document.member else suffix


def _is_unpacked(uri: str, members: list[Document], loose: set[tuple[str, int]]) -> bool:
    return any(
        all((f"{folder}/{one.member}", one.size) in loose for one in members)
        for folder in (posixpath.dirname(uri), uri[: -len(".zip")])
    )


def _pass_over_yolo_runs(listing: Listing) -> None:
    """Ultralytics writes its predictions and logs under runs/, often beside the labels."""

    def is_output(one: Document) -> bool:
        return not one.is_named and "/runs/" in one.path and bool(_YOLO_RUN.search(one.path))

    if any(one.classes and not is_output(one) for one in listing.exports):
        for documents in (listing.exports, listing.tables):
            if outputs := sum(map(is_output, documents)):
                listing.passed_over["YOLO's own predictions and logs", "runs/"] += outputs
                documents[:] = [one for one in documents if not is_output(one)]


def _pass_over_coco_extras(listing: Listing) -> None:
    """COCO's download describes the same images again by captions and by keypoints."""
    extras = [
        one for one in listing.exports if one.name.startswith(_COCO_EXTRA) and not one.is_named
    ]
    if extras and len(extras) < len(listing.exports) + len(listing.tables):
        listing.exports = [one for one in listing.exports if one not in extras]
        reason = "COCO's captions and keypoints, which are read if you name them"
        listing.passed_over.update((reason, one.name) for one in extras)
