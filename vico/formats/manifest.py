"""Result folders: each attempt writes its own files, then commits by creating the manifest."""

import json
import uuid
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from vico.errors import VicoError
from vico.io import leftovers, outputs, storage
from vico.io.storage import Uri

FORMAT_VERSION = 1
FILE_NAME = "manifest.json"
_REPAIR = "Copy the folder again, or delete it and make it anew."

Kind = Literal["counts", "model"]


@dataclass(frozen=True)
class Manifest:
    """What a finished folder says of itself. `data` names the subfolder with its files."""

    uri: str
    kind: Kind
    data: str
    settings: Mapping[str, Any]
    inputs: list[dict[str, Any]]
    statistics: Mapping[str, Any]
    checksums: Mapping[str, str] = field(default_factory=dict)

    def file(self, *names: str) -> str:
        return storage.join(self.uri, self.data, *names)

    def read(self, name: str) -> bytes:
        try:
            content = storage.read_bytes(self.file(name))
        except FileNotFoundError:
            raise self.damaged(name, "is missing") from None
        if name in self.checksums and _checksum(content) != self.checksums[name]:
            raise self.damaged(name, "is cut off or has changed since it was written")
        return content

    def verify(self) -> None:
        """Read every file once: before work in which damage would show late, or not at all."""
        for name in self.checksums:
            self.read(name)

    def damaged(self, name: str, fault: str) -> VicoError:
        return VicoError(f"{self.uri} is damaged: {self.data}/{name} {fault}. {_REPAIR}")


def is_finished(uri: Uri) -> bool:
    return storage.exists(storage.join(uri, FILE_NAME))


def read_manifest(uri: Uri, kind: Kind) -> Manifest:
    if not is_finished(uri):
        cause = f"it has no {FILE_NAME}" if storage.exists(uri) else "it does not exist"
        hint = f" Did you mean {inner}?" if is_finished(inner := storage.join(uri, kind)) else ""
        raise VicoError(f"{uri} is not a finished {kind} folder: {cause}.{hint}")
    return _parse(uri, storage.read_bytes(storage.join(uri, FILE_NAME)), kind)


def _parse(uri: Uri, content: bytes, kind: Kind) -> Manifest:
    try:
        fields = {**json.loads(content)}
        if (version := fields["format_version"]) > FORMAT_VERSION:
            raise VicoError(
                f"{uri} has format version {version}, and this ViCo reads up to "
                f"{FORMAT_VERSION}. Upgrade ViCo."
            )
        stated = fields.pop("checksum", None)
        if stated not in (None, _checksum_of_fields(fields)):
            raise ValueError("it has changed since it was written")
        if (found := fields.pop("kind")) != kind:
            raise VicoError(f"{uri} is a {found} folder, where a {kind} folder is needed.")
        # An overwrite deletes this subfolder, so it must not point anywhere else.
        if not leftovers.DATA_FOLDER.fullmatch(data := fields.pop("data")):
            raise ValueError(f"bad data folder {data!r}")
        del fields["format_version"]
        settings, inputs = fields.pop("settings"), fields.pop("inputs")
        checksums = fields.pop("checksums", {})
    except (ValueError, KeyError, TypeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise VicoError(
            f"{uri}/{FILE_NAME} is damaged or not ViCo's: {cause}. {_REPAIR}"
        ) from error
    return Manifest(storage.absolute(uri), kind, data, settings, inputs, fields, checksums)


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def _checksum_of_fields(fields: Mapping[str, Any]) -> str:
    """Of the values, so that a program that changes only the layout or line ends does no harm."""
    return _checksum(json.dumps(fields, sort_keys=True).encode())


class Attempt:
    """One try at filling a result folder. Leaving it without `commit` removes its files."""

    def __init__(self, uri: Uri, kind: Kind, *, overwrite: bool = False) -> None:
        self.uri = storage.absolute(uri)
        self.kind = kind
        self.data = f"data-{uuid.uuid4().hex[:16]}"
        self._may_be_committed = False
        self._manifest_uri = storage.join(self.uri, FILE_NAME)
        self._seen = storage.read_bytes(self._manifest_uri) if is_finished(uri) else None
        self._replaced = None if self._seen is None else _parse(uri, self._seen, kind)
        if self._replaced and not overwrite:
            raise VicoError(
                f"{uri} already holds a finished result. Choose another --out, or add --overwrite."
            )

    def __enter__(self) -> Self:
        self._remove_leftovers()  # first, for they may be what fills the disk
        outputs.require_writable(self.uri)
        with ExitStack() as cleanup:
            cleanup.callback(self._clean_up)
            cleanup.enter_context(leftovers.claimed(self.file()))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def file(self, *names: str) -> str:
        return storage.join(self.uri, self.data, *names)

    def commit(
        self,
        settings: Mapping[str, Any],
        inputs: list[dict[str, Any]],
        statistics: Mapping[str, Any],
    ) -> Manifest:
        names = self._own_files()
        with ThreadPoolExecutor(4) as pool:
            sums = pool.map(lambda name: _checksum(storage.read_bytes(self.file(name))), names)
            checksums = dict(zip(names, sums, strict=True))
        header = {"kind": self.kind, "format_version": FORMAT_VERSION, "data": self.data}
        fields = {**header, "settings": settings, "inputs": inputs, **statistics}
        fields = json.loads(json.dumps(fields | {"checksums": checksums}))  # as a reader sees them
        content = json.dumps(fields | {"checksum": _checksum_of_fields(fields)}, indent=2).encode()
        # Set first: a write that raises may still have landed, and then its files must stay.
        self._may_be_committed = True
        try:
            if self._seen is None:
                storage.write_bytes(self._manifest_uri, content, exclusive=True)
            else:
                storage.replace_bytes(self._manifest_uri, self._seen, content)
        except FileExistsError:
            # A retried request can collide with its own first try.
            if self._committed_data() != self.data:
                self._may_be_committed = False
                raise VicoError(
                    f"Another job finished {self.uri} first. Its result stands; "
                    "this job's was discarded."
                ) from None
        with suppress(OSError):  # The result is whole, whatever becomes of these.
            storage.remove_file(self.file(leftovers.MARKER))
            if self._replaced:
                storage.remove_folder(self._replaced.file())
        return _parse(self.uri, content, self.kind)

    def _own_files(self) -> list[str]:
        names = storage.list_names(self.file())
        if leftovers.MARKER not in names:
            raise VicoError(f"{self.file()} was deleted while this job wrote to it. Run it again.")
        return [name for name in names if name.endswith((".parquet", ".safetensors", ".json"))]

    def _committed_data(self) -> str | None:
        return read_manifest(self.uri, self.kind).data if is_finished(self.uri) else None

    def _remove_leftovers(self) -> None:
        leftovers.remove(self.uri, self._committed_data)

    def _clean_up(self) -> None:
        if self._may_be_committed:
            self._remove_leftovers()
        else:
            with suppress(OSError):  # It would hide the error that ended the attempt.
                storage.remove_folder(self.file())
