"""Finding YOLO's label files, which are plain .txt, and the list that names their classes."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import islice

import msgspec

from spark_jobs.listing.documents import Document, YoloClasses, loose_files
from spark_jobs.settings import CountSettings
from vico.errors import VicoError
from vico.io import file_tree
from vico.io.tables import open_text

YAML_SUFFIXES = (".yaml", ".yml")
# Ultralytics, Darknet, Roboflow's Darknet, and labelImg or Label Studio.
CLASS_LIST = re.compile(r".*(\.ya?ml|\.names|\.labels|/class(es|_names)\.txt)$", re.IGNORECASE)
_FIRST_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*\d[\d.e+]*([ \t]+[-+\d.,eE]+){4}")
_FILES_TRIED = 5  # in each folder
_FOLDERS_ABOVE = 3  # as from labels/train/a/
_MOST_CHARACTERS = 4 << 20
_HEAD_BYTES = 64 << 10
_COCO_KEYPOINTS = 17


def find_labels(
    by_suffix: Mapping[str, list[Document]], walked: tuple[str, ...], settings: CountSettings
) -> tuple[list[Document], set[str]]:
    """The label files, each given its classes, and the paths of the class lists that were used.

    `walked` holds the folders whose files are all in `by_suffix`, each with a final slash.
    """
    by_folder: dict[str, list[Document]] = {}
    lists: dict[str, list[Document]] = {}
    for suffix in ("yaml", "yml", "names", "labels", "txt"):
        for document in by_suffix.get(suffix, ()):
            folder, _, name = document.path.rpartition("/")
            is_list = suffix != "txt" or name.lower() in ("classes.txt", "class_names.txt")
            (lists if is_list else by_folder).setdefault(folder, []).append(document)

    labels: list[Document] = []
    known: dict[str, YoloClasses | None] = {}
    named = file_tree.files_matching(str(settings.class_names)) if settings.class_names else []
    given = loose_files([entry for entry in named if CLASS_LIST.match(entry.uri)])

    def classes_of(folder: str, is_loose: bool) -> YoloClasses:
        for document in given or _lists_above(folder, lists, is_loose, walked):
            if document.path not in known:
                known[document.path] = read_classes(document, settings.encoding)
            if classes := known[document.path]:
                return classes
        if settings.class_names:
            return YoloClasses({})
        raise VicoError(
            f"{folder} holds YOLO labels, but no data.yaml, classes.txt or .names file in or above "
            "it names their classes. Give that file with --class-names."
        )

    for folder, documents in by_folder.items():
        tried = list(islice((one for one in documents if one.size), _FILES_TRIED))
        if any(_FIRST_LINE.match(one.head(256)) for one in tried):
            classes = classes_of(folder, is_loose=not documents[0].member)
            if not classes.keypoint_values and (values := _keypoint_values(tried, folder)):
                classes = msgspec.structs.replace(classes, keypoint_values=values)
            for document in documents:
                document.classes = classes
            labels += documents
    return labels, {path for path, classes in known.items() if classes}


def text_files_under(folder: str) -> list[Document]:
    """For a data.yaml that is named: not other annotations, nor Ultralytics' own predictions."""
    found = (entry for entry in file_tree.walk(folder) if entry.uri.endswith(".txt"))
    kept = (entry for entry in found if not entry.uri.startswith(f"{folder}runs/"))
    return loose_files([entry for entry in kept if not CLASS_LIST.match(entry.uri)])


def read_classes(document: Document, encoding: str) -> YoloClasses | None:
    """None for a YAML file that is about something else."""
    is_yaml = document.path.lower().endswith(YAML_SUFFIXES)
    with open_text(document.uri, document.member, encoding) as file:
        text = file.read(_MOST_CHARACTERS)
    if not is_yaml:
        return YoloClasses({str(at): name for at, name in enumerate(text.rstrip().splitlines())})

    import yaml

    try:  # With this loader a class called "no" or "007" stays text.
        fields = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise VicoError(f"{document.path} is not valid YAML: {cause}") from None
    match fields:
        case {"names": list(listed)}:
            names = {str(at): name for at, name in enumerate(listed)}
        case {"names": dict(names)}:
            pass
        case _:
            return None
    if not all(isinstance(name, str) for name in names.values()):
        raise VicoError(f"{document.path}: each of its `names` should be one text.")
    match fields.get("kpt_shape"):
        case [str(points), str(values)] if (points + values).isdecimal() and points and values:
            return YoloClasses(names, int(points) * int(values))
    return YoloClasses(names)


def _keypoint_values(tried: list[Document], folder: str) -> int | None:
    """How many numbers follow each box, if these are poses with three for each keypoint.

    A last number is a score if it is left over, so threes must be told from a polygon's pairs.
    Unlike polygons, poses all have one length.
    """
    lines: list[list[bytes]] = []
    for document in tried:
        found = document.head(_HEAD_BYTES).splitlines()
        found = found[:-1] if document.size > _HEAD_BYTES else found
        lines += [line.split()[5:] for line in found if _FIRST_LINE.match(line)]
        if any(len(line) != len(lines[0]) or len(line) < 9 for line in lines):
            return None
    if not lines or (count := len(lines[0])) % 6 not in (3, 4):  # Else pairs read it rightly.
        return None
    keypoints, thirds = count // 3, {value for line in lines for value in line[2::3]}
    if all(re.fullmatch(rb"[012]([.,]0*)?", value) for value in thirds):  # visibilities
        return 3 * keypoints
    if keypoints == _COCO_KEYPOINTS:
        return 3 * keypoints
    raise VicoError(
        f"{folder}: each line has {count + 5} numbers, and the last may be a score. In a "
        f"data.yaml with the `names`, add `kpt_shape: [{keypoints}, 3]` if these are poses with "
        f"three numbers for each keypoint, or else `kpt_shape: [{count // 2}, 2]`."
    )


def _lists_above(
    folder: str, listed: Mapping[str, list[Document]], is_loose: bool, walked: tuple[str, ...]
) -> Iterator[Document]:
    """The nearest first. They may be outside the folder that the user named."""
    for steps in range(folder.count("/") - 2 * folder.startswith("s3://")):
        found = listed.get(folder, [])
        if is_loose and steps <= _FOLDERS_ABOVE and not f"{folder}/".startswith(walked):
            entries = file_tree.entries(folder)
            found = loose_files([entry for entry in entries if CLASS_LIST.match(entry.uri)])
        yield from sorted(found, key=lambda one: (one.stem not in ("data", "dataset"), one.path))
        folder = posixpath.dirname(folder)
