"""A data set's files by name, whether it is a zip archive, a folder of them, or unpacked."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

from vico.data import downloads
from vico.data.datasets import DATASETS
from vico.errors import VicoError
from vico.io import storage
from vico.io.file_tree import File, files_under
from vico.io.storage import Uri
from vico_eval.harness.reading import not_here
from vico_eval.images.vision.pictures import Picture


class _Copy(NamedTuple):
    path: str
    is_packed: bool
    file: File


class Files:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.copies: dict[str, list[_Copy]] = defaultdict(list)
        is_folder = not storage.file_info(uri).is_file
        for path, file in files_under(uri).items():
            is_archive = is_folder and path.lower().endswith(".zip")
            for inner, one in (files_under(file.name) if is_archive else {path: file}).items():
                self.copies[posixpath.basename(inner)].append(_Copy(inner, is_archive, one))

    def find(self, path: str, folder: str = "") -> File:
        """Of several of one name: one in `folder`, then one at `path`, then one unpacked."""

        def fit(copy: _Copy) -> tuple[bool, ...]:
            endings = (f"/{folder}/{path}", f"/{path}")
            return *map(f"/{copy.path}".endswith, endings), not copy.is_packed

        copies = sorted(self.copies.get(posixpath.basename(path), []), key=fit, reverse=True)
        if not copies:
            raise VicoError(f"{self.uri} has no {path}.")
        if len(copies) > 1 and fit(copies[0]) == fit(copies[1]):
            raise VicoError(f"{path} could be {copies[0].file.name} or {copies[1].file.name}.")
        return copies[0].file

    def read(self, name: str) -> bytes:
        return self.find(name).read()

    def picture(self, path: str, folder: str = "") -> Picture:
        return Picture(*self.find(path, folder))

    def text(self, name: str) -> str:
        try:
            return self.read(name).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise VicoError(f"{name} in {self.uri} is not UTF-8 text. Save it as UTF-8.") from error

    @contextmanager
    def in_format(self, name: str, data_set: str) -> Iterator[None]:
        """Around the parsing of a file, whose records may be of any wrong shape."""
        try:
            yield
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
            ParseError,
        ) as error:
            cause = f"a record lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
            message = f"{name} in {self.uri} is not in {data_set}'s format: {cause}"
            raise VicoError(message) from error


def fetched_files(title: str, data_set: str, data_dir: Uri | None) -> Files:
    uri = storage.join(data_dir or downloads.cache_folder(), DATASETS[data_set].folder)
    if all(name.startswith(".") for name in storage.list_names(uri)):
        raise not_here(title, data_set)
    return Files(uri)
