"""Parsing JSON and XML, with errors that name the file. XML's entities are refused."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, fromstring
from xml.parsers import expat

import msgspec

from spark_jobs.readers.splits import json_error
from vico.errors import VicoError

T = TypeVar("T")
# JSON forbids these, but Python writes them, for an empty box's area for instance.
_NOT_FINITE = re.compile(rb"(?<=[\[,:\s])(NaN|-?Infinity)(?=\s*[,\]}])")


class JsonFile:
    def __init__(self, name: str, content: bytes) -> None:
        self.name = name
        self._start = 3 if content.startswith(codecs.BOM_UTF8) else 0
        self._content = memoryview(content)[self._start :]
        self.is_list = content[self._start : 4096].lstrip().startswith(b"[")
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise VicoError(f"{name} is UTF-16 text. Save it as UTF-8.")

    def decode(self, shape: type[T], layout: str) -> T:
        try:
            return msgspec.json.decode(self._content, type=shape, strict=False)
        except msgspec.ValidationError as error:
            raise VicoError(f"{self.name} is not {layout}: {error}.") from None
        except RecursionError:
            raise VicoError(f"{self.name} is not {layout}: it is nested too deeply.") from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            if _NOT_FINITE.search(self._content):
                self._content = memoryview(_NOT_FINITE.sub(b"null", self._content))
                return self.decode(shape, layout)
            raise json_error(self.name, error, self._start, len(self._content)) from None

    def items(self, shape: type[T], layout: str) -> list[T]:
        """Of a list, or else the one value."""
        if self.is_list:
            return self.decode(list[shape], layout)  # type: ignore[valid-type]
        return [self.decode(shape, layout)]

    def outline(self) -> dict[str, Any]:
        """The fields of the file, or of the first item if it is a list, still undecoded."""
        if not self.is_list:
            return self.decode(dict[str, msgspec.Raw], "a JSON object or list")
        items = self.decode(list[msgspec.Raw], "a JSON list")
        return fields_of(items[0]) if items else {}


def fields_of(value: msgspec.Raw) -> dict[str, Any]:
    """Empty, unless it is an object."""
    try:
        return msgspec.json.decode(value, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return {}


def parse_xml(
    name: str, head: bytes, rest: Iterable[bytes] | None
) -> tuple[str, Iterable[Element]]:
    """The root's tag and children. If there is a `rest`, they come as it is read."""
    try:
        if b"<!" in (head := head.lstrip()) or b"\0" in head:  # UTF-16 would hide the "<!"
            _refuse_entities(name, head)
        if rest is None:
            return (root := fromstring(head)).tag, root
        builder = TreeBuilder()
        document = builder.start("document", {})  # a handle on the tree while it grows
        (parser := XMLParser(target=builder)).feed(head)
    except (ParseError, expat.ExpatError) as error:
        raise _malformed(name, error) from None
    except (ValueError, LookupError) as error:
        raise VicoError(f"{name} cannot be decoded: {error}. Save it as UTF-8.") from None
    if not len(document):  # Entities can be declared only before the root.
        raise VicoError(f"{name} has no XML element in its first {len(head):,} bytes.")
    return document[0].tag, _children(name, document[0], parser, rest)


def _children(
    name: str, root: Element, parser: XMLParser, pieces: Iterable[bytes]
) -> Iterator[Element]:
    try:
        for piece in pieces:
            parser.feed(piece)
            yield from root[:-1]  # The last may be unfinished.
            del root[:-1]
        parser.close()
    except ParseError as error:
        raise _malformed(name, error) from None
    yield from root


def _malformed(name: str, error: Exception) -> VicoError:
    return VicoError(f"{name} is cut off or not well-formed XML: {error}.")


def _refuse_entities(name: str, head: bytes) -> None:
    def refuse(*_: object) -> None:
        raise VicoError(f"{name} declares XML entities, which ViCo does not expand.")

    scanner = expat.ParserCreate()
    scanner.EntityDeclHandler = refuse
    scanner.Parse(head)
