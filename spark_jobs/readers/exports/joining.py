"""Matching the images of tables and of other tools with those of the COCO files beside them."""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter

import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.listing.documents import FEW_EXPORTS, HASH, Document
from spark_jobs.readers.exports.identity import image_name
from spark_jobs.readers.exports.opening import Opener
from spark_jobs.readers.exports.syntax import JsonFile
from spark_jobs.readers.exports.tools import coco
from spark_jobs.readers.splits import ImageKeys, KeyOf
from vico.errors import VicoError

_MOST_OPENED = 1_000  # Beyond the largest, files describe one image each.
_COCO = re.compile(rb'"(images|annotations|categories|licenses)"\s*:\s*\[')
_OTHER_TOOL = re.compile(rb'<annotations?[\s>]|"shapes"|"annotator"')


def image_keys(documents: Sequence[Document], has_tables: bool) -> ImageKeys | None:
    """None unless tables meet exports, or COCO files with scopes meet another tool's."""
    has_scopes = any(one.scope and one.name.endswith(".json") for one in documents)
    if not (has_tables or has_scopes or 1 < len(documents) <= FEW_EXPORTS):
        return None
    coco_files, has_other_tools = [], False
    largest = heapq.nlargest(_MOST_OPENED, documents, attrgetter("size"))
    for opener, document, head in _heads(largest):
        if _COCO.search(head):
            coco_files.append((opener, document, head))
        elif document.classes or _OTHER_TOOL.search(head):
            has_other_tools = True
        else:
            has_tables = has_tables or b'"image_id"' in head  # ViCo's records, or COCO's results
    has_scopes = any(document.scope for _, document, _ in coco_files)
    if not ((has_tables and coco_files) or (has_other_tools and (has_tables or has_scopes))):
        return None
    by_name, by_name_or_id = [], []
    for opener, document, head in coco_files:
        try:
            file = JsonFile(document.path, opener.whole(document, head))
            images = file.decode(coco.ImageList, coco.LAYOUT).images
        except VicoError:
            continue  # It is something else, or its own task will say what is wrong.
        for id_, key in coco.keys_of(images, document).items():
            name = key.removeprefix(document.scope).removeprefix(document.video)
            by_name.append((name, key))
            by_name_or_id += [(name, key), (id_, key)]
    return ImageKeys(_key_of(by_name), _key_of(by_name_or_id))


def _key_of(pairs: list[tuple[str, str]]) -> KeyOf:
    key_of: dict[str, str | None] = {}
    for known_as, key in pairs:
        key_of[known_as] = key if key_of.get(known_as, key) == key else None
    return {known_as: key for known_as, key in key_of.items() if known_as != key}


def as_exports_know_them(
    tables: Iterable[pa.Table], known: ImageKeys | None, place: str, *, by_id: bool = True
) -> Iterator[pa.Table]:
    """A table may give an image's id in a COCO file, or its file name. A tool gives only that."""
    if known is None:
        return iter(tables)
    key_of = known.by_name_or_id if by_id else known.by_name

    def key(image: str) -> str:
        name = image_name(image)
        if (found := key_of.get(name, name)) is None:
            raise VicoError(
                f"{place}: the image {image!r} could be one of several in the COCO files, which "
                "each number their own. Count it with only the COCO file that it describes."
            )
        return found

    def keys(ids: pa.Array) -> pa.Array:
        return pa.array(map(key, ids.to_pylist()), pa.string())

    return _renamed(tables, keys)


def within_scope(tables: Iterable[pa.Table], scope: str) -> Iterator[pa.Table]:
    """A train and a test set may each number their images from 0."""

    def keys(ids: pa.Array) -> pa.Array:
        is_unique = pc.match_substring_regex(ids, HASH.pattern)
        return pc.if_else(is_unique, ids, pc.binary_join_element_wise(scope, ids, ""))

    return _renamed(tables, keys) if scope else iter(tables)


def _renamed(
    tables: Iterable[pa.Table], keys: Callable[[pa.Array], pa.Array]
) -> Iterator[pa.Table]:
    for table in tables:
        if len(table):
            images = table["image"].chunk(0)
            images = pa.DictionaryArray.from_arrays(images.indices, keys(images.dictionary))
            table = table.set_column(0, "image", images)
        yield table


def _heads(documents: list[Document]) -> Iterator[tuple[Opener, Document, bytes]]:
    for archive in {one.member and one.uri for one in documents}:
        opener = Opener([one for one in documents if (one.member and one.uri) == archive])
        yield from ((opener, *opened) for opened in opener.heads())
