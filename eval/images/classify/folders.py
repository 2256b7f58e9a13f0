"""A folder of images per class, loose or zipped: users' own, and Animals with Attributes 2."""

import logging
import os
import posixpath
import re
from collections.abc import Mapping, Sequence

import numpy as np

from vico.errors import VicoError
from vico.io import storage
from vico.io.file_tree import File, files_under
from vico.io.tables import open_text
from vico.lexicon.wordnet import lemma_of
from vico.lexicon.words import normalize
from vico_eval.images.classify.examples import ClassSplit, ImageSet, places_in_class
from vico_eval.images.vision.pictures import Picture, is_image

log = logging.getLogger("vico")

UNSEEN_LIST = "testclasses.txt"
TEST_FOLDERS = ("test", "val", "valid", "validation")  # The first that is present serves.
TEST_ONE_IN = UNSEEN_ONE_IN = 5


def read_folders(uri: str, unseen: Sequence[str] | None, name: str = "") -> ImageSet:
    files = files_under(uri)
    images = {path: Picture(*file) for path, file in files.items() if is_image(path)}
    if not images:
        raise VicoError(f"{uri} holds no images. It needs a folder of images for each class.")
    root = os.path.commonpath([posixpath.dirname(path) for path in images])
    parts = {path: posixpath.relpath(path, root or ".").split("/") for path in images}
    sides = _take_sides(parts)
    if loose := next((path for path in parts if len(parts[path]) < 2), None):
        raise VicoError(
            f"{uri} needs a folder of images for each of several classes, "
            f"and {loose} is not in one of those."
        )
    folders = {posixpath.dirname(path) for path in parts}
    if others := [p for p in files if p not in images and posixpath.dirname(p) in folders]:
        log.info("Files left out as not images: %d, such as %s.", len(others), others[0])

    phrases, labels = np.unique([_phrase(own[0]) for own in parts.values()], return_inverse=True)
    classes = phrases.tolist()
    splits = [] if unseen is None else [_split(uri, classes, unseen or _listed_unseen(uri, files))]
    is_test = np.array(sides or [False] * len(labels))
    if splits and not sides:
        is_test = (places_in_class(labels) % TEST_ONE_IN == 1) | np.isin(labels, splits[0].unseen)
    name = name or posixpath.basename(storage.absolute(uri))
    pictures = [images[path] for path in parts]
    synsets = sorted({own[0].lower() for own in parts.values() if ".n." in own[0]})
    return ImageSet(name, classes, pictures, labels, is_test, splits, synsets)


def _take_sides(parts: dict[str, list[str]]) -> list[bool] | None:
    """If the paths begin with train and test folders, remove those, and say which are test."""
    tops = {own[0].lower() for own in parts.values()}
    # "train" may be a class, too.
    if "train" not in tops or not tops <= {"train", *TEST_FOLDERS}:
        return None
    test = next(folder for folder in TEST_FOLDERS if folder in tops)
    return [own.pop(0).lower() == test for own in parts.values()]


def _listed_unseen(uri: str, files: Mapping[str, File]) -> list[str]:
    lists = [path for path in files if posixpath.basename(path) == UNSEEN_LIST]
    if not lists:
        return []
    is_zip = storage.file_info(uri).is_file
    with open_text(uri, lists[0]) if is_zip else open_text(storage.join(uri, lists[0])) as text:
        if names := [line for line in text if line.strip()]:
            return names
    raise VicoError(f"{uri}/{lists[0]} is empty. It should name an unseen class on each line.")


def _split(uri: str, classes: Sequence[str], unseen: Sequence[str]) -> ClassSplit:
    named = {_phrase(part) for names in unseen for part in _names_in(names, classes)} - {""}
    if unknown := sorted(named - set(classes)):
        raise VicoError(f"The unseen class {unknown[0]!r} has no folder of images in {uri}.")
    if not named:
        count = max(2, len(classes) // UNSEEN_ONE_IN)
        named = {classes[(2 * at + 1) * len(classes) // (2 * count)] for at in range(count)}
    return ClassSplit.of(
        {at for at, phrase in enumerate(classes) if phrase not in named}, len(classes)
    )


def _names_in(text: str, classes: Sequence[str]) -> list[str]:
    return [text] if _phrase(text) in classes else text.split(",")


def _phrase(folder: str) -> str:
    """`001.Killer+Whale` is a killer whale, and `seal.n.09` a seal."""
    return normalize(lemma_of(re.sub(r"^\d+\.(?=\D)", "", folder)).replace("+", " "))
