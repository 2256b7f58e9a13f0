"""GQA's scene graphs: one JSON object, with an image under each key."""

from collections.abc import Iterator

import msgspec

from spark_jobs.readers.exports.syntax import JsonFile
from spark_jobs.readers.records import Record, Region


class _Object(msgspec.Struct, gc=False):
    name: str
    attributes: tuple[str, ...] = ()


class _SceneGraph(msgspec.Struct, gc=False):
    objects: dict[str, _Object]


def as_records(file: JsonFile) -> Iterator[Record]:
    for id_, image in file.decode(dict[str, _SceneGraph], "a file of GQA's scene graphs").items():
        yield Record(
            id_, [Region(one.name, None, one.attributes) for one in image.objects.values()]
        )
