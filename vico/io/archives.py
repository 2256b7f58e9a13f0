"""Reading zip archives, and saying plainly why a compressed file cannot be read."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from vico.errors import VicoError

# What macOS and Spark leave among data.
HIDDEN = (".", "__MACOSX", "_SUCCESS", "_temporary", "_delta_log")


class Archive:
    def __init__(self, uri: str, stream: IO[bytes]) -> None:
        self.uri, self.close, self._zip = uri, stream.close, zipfile.ZipFile(stream)
        # Some Windows programs write backslashes, and tar-like ones a leading "./".
        paths = (name.replace("\\", "/").removeprefix("./") for name in self._zip.namelist())
        self.members = {
            path: member
            for path, member in zip(paths, self._zip.infolist(), strict=True)
            if not path.endswith("/")
            and not any(part.startswith(HIDDEN) and part != ".." for part in path.split("/"))
        }

    def find(self, wanted: str | None) -> zipfile.ZipInfo:
        """The member at a path, with or without its folders, or else the only one."""
        if wanted in self.members:
            return self.members[wanted]
        names = list(self.members)
        found = [name for name in names if wanted is None or name.endswith(f"/{wanted}")]
        if len(found) != 1:
            listing = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
            raise VicoError(
                f"{self.uri} should hold one {wanted or 'file'}, but holds {listing or 'nothing'}."
            )
        return self.members[found[0]]

    def open(self, wanted: str | None) -> IO[bytes]:
        member = self.find(wanted)
        try:
            stream = self._zip.open(member)
        except RuntimeError as error:  # a password, or Windows' Deflate64
            cause = "it has a password" if "encrypted" in str(error) else str(error).lower()
            raise VicoError(f"Cannot read {self.uri}: {cause}. Unpack it first.") from error
        return io.BufferedReader(stream, min(member.file_size + 1, 4 << 20))  # type: ignore[type-var]


@contextmanager
def damage_explained(uri: object, codec: str | None) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if not codec or isinstance(error, VicoError) or getattr(error, "errno", None):
            raise
        raise VicoError(f"{uri} is cut off, damaged or not a {codec} file: {error}") from error
