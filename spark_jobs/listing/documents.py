"""A file, or a member of a zip, as listed. There may be one for each image."""

import re
from collections.abc import Iterable
from itertools import takewhile

import msgspec

from vico.io import file_tree, storage

FEW_EXPORTS = 100  # More files than these are taken to describe one image each.
# In Roboflow's and Open Images' names, which no other image has, so that they need no scope.
HASH = re.compile("[0-9a-f]{16}")


class YoloClasses(msgspec.Struct, frozen=True):
    names: dict[str, str]  # by number
    keypoint_values: int | None = None  # on each line, after the box


class Document(msgspec.Struct, gc=False):
    uri: str
    member: str | None
    size: int
    stamp: int  # the time of its last change, or a member's CRC
    is_named: bool = False  # by the user, rather than found in a folder or zip
    scope: str = ""  # goes before its images' names, if other files may use the same names
    classes: YoloClasses | None = None
    video: str = ""  # likewise before the names of frames, if other files may hold other videos

    @property
    def path(self) -> str:
        return f"{self.uri}/{self.member}" if self.member else self.uri

    @property
    def name(self) -> str:
        return (self.member or self.uri).rpartition("/")[2]

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0]

    def scoped(self, image: str) -> str:
        return image if not self.scope or HASH.search(image) else self.scope + image

    def head(self, size: int) -> bytes:
        with storage.open_stream(self.uri, self.member, buffer_bytes=size) as stream:
            return stream.read(size)


def loose_files(entries: list[file_tree.Entry], is_named: bool = False) -> list[Document]:
    return [
        Document(uri, None, size, changed_ns or modified_ns, is_named)
        for uri, is_folder, size, modified_ns, changed_ns in entries
        if not is_folder
    ]


def members_of(archive: Document) -> list[Document]:
    members = storage.open_zip(archive.uri).members
    is_named = archive.is_named and len(members) == 1  # only compressed
    return [
        Document(archive.uri, path, member.file_size, member.CRC, is_named)
        for path, member in members.items()
    ]


def shared_parts(folders: Iterable[str]) -> list[str]:
    """Of the path to the deepest folder that holds them all."""
    levels = zip(*(folder.split("/") for folder in folders), strict=False)
    return [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
