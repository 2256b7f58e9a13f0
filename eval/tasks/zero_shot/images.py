"""CIFAR-100 from its official binary archive, and the paper's splits of its classes."""

import posixpath
import tarfile
import zlib
from collections.abc import Sequence, Set
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vico import storage
from vico.errors import VicoError

ARCHIVE = "cifar-100-binary*.tar*"
MEMBERS = ("fine_label_names.txt", "train.bin", "test.bin")
RECORD = np.dtype([("coarse", "u1"), ("fine", "u1"), ("pixels", "u1", (3, 32, 32))])
COARSE_CLASSES = 20
HELD_OUT_ONE_IN = 10


class Examples(NamedTuple):
    inputs: NDArray[Any]  # images as (examples, height, width, 3) bytes, or features
    labels: NDArray[np.int64]

    def of(self, classes: Sequence[int]) -> "Examples":
        """Only these classes, which must be sorted, labelled by their place among them."""
        kept = np.isin(self.labels, classes)
        return Examples(self.inputs[kept], np.searchsorted(classes, self.labels[kept]))

    def hold_out(self) -> "tuple[Examples, Examples]":
        """Nine tenths of each class, and the other tenth."""
        by_class = np.argsort(self.labels, kind="stable")
        held = np.zeros(len(by_class), bool)
        held[by_class[::HELD_OUT_ONE_IN]] = True
        rest, tenth = (Examples(self.inputs[side], self.labels[side]) for side in (~held, held))
        return rest, tenth


class Cifar(NamedTuple):
    names: list[str]
    families: list[list[int]]  # the labels in each coarse class, by name
    train: Examples
    test: Examples


class Split(NamedTuple):
    seen: list[int]
    unseen: list[int]


def make_split(cifar: Cifar, seen_classes: int, usable: Set[int]) -> Split:
    """Within each coarse class, the alphabetically first are seen."""
    first = seen_classes // COARSE_CLASSES
    seen = {label for family in cifar.families for label in family[:first]}
    unseen = {label for family in cifar.families for label in family[first:]}
    return Split(sorted(seen & usable), sorted(unseen & usable))


def read_cifar(folder: str) -> Cifar:
    archives = [name for name in storage.list_names(folder) if fnmatchcase(name, ARCHIVE)]
    if not archives:
        raise VicoError(f"{folder} needs the archive itself, cifar-100-binary.tar.gz.")
    uri = storage.join(folder, min(archives, key=len))
    try:
        files = _read_members(uri)
        names = files["fine_label_names.txt"].decode().split()
        train, test = (np.frombuffer(files[name], RECORD) for name in ("train.bin", "test.bin"))
        families = [
            sorted(set(train["fine"][train["coarse"] == coarse].tolist()), key=names.__getitem__)
            for coarse in np.unique(train["coarse"])
        ]
    except (tarfile.TarError, zlib.error, EOFError, LookupError, ValueError) as error:
        raise VicoError(f"{uri} is not a whole CIFAR-100 binary archive: {error!r}") from error
    return Cifar(names, families, _examples(train), _examples(test))


def _read_members(uri: str) -> dict[str, bytes]:
    filesystem, path = storage.locate(uri)
    with (
        filesystem.open_input_stream(path, compression=None) as stream,
        tarfile.open(fileobj=stream, mode="r|*", bufsize=1 << 20) as archive,
    ):
        return {
            name: content.read()
            for member in archive
            if (name := posixpath.basename(member.name)) in MEMBERS
            and (content := archive.extractfile(member))
        }


def _examples(records: NDArray[np.void]) -> Examples:
    pixels = np.ascontiguousarray(records["pixels"].transpose(0, 2, 3, 1))
    return Examples(pixels, records["fine"].astype(np.int64))
