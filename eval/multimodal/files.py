"""A data set's files by name, whether it is a zip archive, a folder of them, or unpacked."""

import posixpath
from collections import defaultdict
from typing import NamedTuple

from eval.vision.pictures import Picture, files_under
from vico import storage
from vico.errors import VicoError


class _Copy(NamedTuple):
    path: str
    is_packed: bool
    file: Picture


class Files:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.copies: dict[str, list[_Copy]] = defaultdict(list)
        is_folder = not storage.file_info(uri).is_file
        for path, file in files_under(uri).items():
            is_archive = is_folder and path.lower().endswith(".zip")
            for inner, one in (files_under(file.name) if is_archive else {path: file}).items():
                self.copies[posixpath.basename(inner)].append(_Copy(inner, is_archive, one))

    def find(self, path: str, folder: str = "") -> Picture:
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

    def text(self, name: str) -> str:
        file = self.find(name)
        content = file.read()
        assert isinstance(content, bytes)
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise VicoError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from error
