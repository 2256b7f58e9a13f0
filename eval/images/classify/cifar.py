"""CIFAR-100 from its official binary archive, and the paper's splits of its classes."""

import posixpath
import tarfile
import zlib
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from vico.errors import VicoError
from vico.io import storage
from vico.io.file_tree import require_room
from vico_eval.images.classify.examples import ClassSplit, ImageSet
from vico_eval.images.vision.pictures import from_pixels

NAME = "CIFAR-100"
ARCHIVE = "cifar-100-binary*.tar*"
MEMBERS = ("fine_label_names.txt", "train.bin", "test.bin")
RECORD = np.dtype([("coarse", "u1"), ("fine", "u1"), ("pixels", "u1", (3, 32, 32))])
COARSE_CLASSES = 20


def read_cifar(folder: str, seen_counts: Sequence[int]) -> ImageSet:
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

    records = np.concatenate([train, test])
    images = np.ascontiguousarray(records["pixels"].transpose(0, 2, 3, 1))
    return ImageSet(
        NAME,
        # As in the authors' code, a maple tree is a maple.
        [name.removesuffix("_tree").replace("_", " ") for name in names],
        [from_pixels(uri, image) for image in images],
        records["fine"].astype(np.int64),
        np.arange(len(records)) >= len(train),
        [_split(families, count) for count in seen_counts],
    )


def _split(families: Sequence[Sequence[int]], seen_count: int) -> ClassSplit:
    """Within each coarse class, the alphabetically first are seen."""
    first = seen_count // COARSE_CLASSES
    seen = {label for family in families for label in family[:first]}
    return ClassSplit.of(seen, sum(map(len, families)))


def _read_members(uri: str) -> dict[str, bytes]:
    with (
        storage.located(uri) as (filesystem, path),
        filesystem.open_input_stream(path, compression=None) as stream,
        tarfile.open(fileobj=stream, mode="r|*", bufsize=1 << 20) as archive,
    ):
        files = {}
        for member in archive:
            name = posixpath.basename(member.name)
            if name in MEMBERS and (content := archive.extractfile(member)):
                require_room(f"{uri}/{member.name}", member.size)
                files[name] = content.read()
        return files
