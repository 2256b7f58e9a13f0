"""Result folders: each attempt writes its own files, then commits by creating the manifest."""

import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from vico import storage
from vico.errors import VicoError
from vico.storage import Uri

FORMAT_VERSION = 1
FILE_NAME = "manifest.json"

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

    def file(self, *names: str) -> str:
        return storage.join(self.uri, self.data, *names)


def is_finished(uri: Uri) -> bool:
    return storage.exists(storage.join(uri, FILE_NAME))


def read_manifest(uri: Uri, kind: Kind) -> Manifest:
    if not is_finished(uri):
        cause = f"it has no {FILE_NAME}" if storage.exists(uri) else "it does not exist"
        hint = f" Did you mean {inner}?" if is_finished(inner := storage.join(uri, kind)) else ""
        raise VicoError(f"{uri} is not a finished {kind} folder: {cause}.{hint}")
    try:
        fields = json.loads(storage.read_bytes(storage.join(uri, FILE_NAME)))
        if (version := fields.pop("format_version")) > FORMAT_VERSION:
            raise VicoError(
                f"{uri} has format version {version}, and this ViCo reads up to "
                f"{FORMAT_VERSION}. Upgrade ViCo."
            )
        if (found := fields.pop("kind")) != kind:
            raise VicoError(f"{uri} is a {found} folder, where a {kind} folder is needed.")
        # An overwrite deletes this subfolder, so it must not point anywhere else.
        if not re.fullmatch(r"data-[0-9a-f]+", data := fields.pop("data")):
            raise ValueError(f"bad data folder {data!r}")
        settings, inputs = fields.pop("settings"), fields.pop("inputs")
    except (ValueError, KeyError, TypeError) as error:
        raise VicoError(f"{uri}/{FILE_NAME} is damaged or not ViCo's: {error!r}") from error
    return Manifest(storage.absolute(uri), kind, data, settings, inputs, fields)


class Attempt:
    """One try at filling a result folder. Leaving it without `commit` removes its files."""

    def __init__(self, uri: Uri, kind: Kind, *, overwrite: bool = False) -> None:
        self.uri = storage.absolute(uri)
        self.kind = kind
        self.data = f"data-{uuid.uuid4().hex[:16]}"
        self._may_be_committed = False
        self._manifest_uri = storage.join(self.uri, FILE_NAME)
        self._seen = storage.read_bytes(self._manifest_uri) if is_finished(uri) else None
        self._replaced = None if self._seen is None else read_manifest(uri, kind)
        if self._replaced and not overwrite:
            raise VicoError(
                f"{uri} already holds a finished result. Choose another --out, or add --overwrite."
            )

    def __enter__(self) -> Self:
        # An unwritable output should fail now, not after the work.
        storage.write_bytes(self.file("_attempt"), b"")
        return self

    def __exit__(self, *_: object) -> None:
        if not self._may_be_committed:
            storage.remove_folder(self.file())

    def file(self, *names: str) -> str:
        return storage.join(self.uri, self.data, *names)

    def commit(
        self,
        settings: Mapping[str, Any],
        inputs: list[dict[str, Any]],
        statistics: Mapping[str, Any],
    ) -> Manifest:
        header = {"kind": self.kind, "format_version": FORMAT_VERSION, "data": self.data}
        fields = {**header, "settings": settings, "inputs": inputs, **statistics}
        content = json.dumps(fields, indent=2).encode()
        # Set first: a write that raises may still have landed, and then its files must stay.
        self._may_be_committed = True
        try:
            if self._seen is None:
                storage.write_bytes(self._manifest_uri, content, exclusive=True)
            else:
                storage.replace_bytes(self._manifest_uri, self._seen, content)
        except FileExistsError:
            # A retried request can collide with its own first try.
            if read_manifest(self.uri, self.kind).data != self.data:
                self._may_be_committed = False
                raise VicoError(
                    f"Another job finished {self.uri} first. Its result stands; "
                    "this job's was discarded."
                ) from None
        if self._replaced:
            storage.remove_folder(self._replaced.file())
        stored = json.loads(content)
        statistics = {name: stored[name] for name in statistics}
        return Manifest(
            self.uri, self.kind, self.data, stored["settings"], stored["inputs"], statistics
        )
