"""Result folders: each attempt writes its own files, then commits by creating the manifest."""

import functools
import json
import uuid
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, ParamSpec, Self, TypeVar

from vico.errors import VicoError
from vico.io import leftovers, local_files, outputs, storage
from vico.io.storage import Uri

FILE_NAME = "manifest.json"
MOST_REREADS = 20
_REPAIR = "Copy the folder again, or delete it and make it anew."

M = TypeVar("M", bound="Manifest")
P = ParamSpec("P")
T = TypeVar("T")


class ReplacedError(VicoError):
    """An overwrite deleted the files of a manifest that was read before it."""


@dataclass(frozen=True)
class Manifest:
    """What a finished folder says of itself. `data` names the subfolder with its files.

    Each format subclasses it, to give `statistics` a type.
    """

    kind: ClassVar[str]
    format_version: ClassVar[int]  # the newest, which is the one written

    uri: str
    data: str
    settings: Mapping[str, Any]
    inputs: list[dict[str, Any]]
    statistics: Mapping[str, Any]
    checksums: Mapping[str, str] = field(default_factory=dict)
    contents: Mapping[str, bytes] = field(default_factory=dict, compare=False, repr=False)

    def file(self, *names: str) -> str:
        return storage.join(self.uri, self.data, *names)

    def names(self) -> list[str]:
        """The data files. The earliest manifests have no checksums to list them."""
        return list(self.checksums or self.contents) or _data_files(self.file())

    def held(self) -> Self:
        """With every file read now, whatever becomes of the folder."""
        return replace(self, contents={name: self.read(name) for name in self.names()})

    def read(self, name: str) -> bytes:
        if name in self.contents:
            return self.contents[name]
        try:
            content = storage.read_bytes(self.file(name))
        except OSError as error:
            self.require_current()
            if isinstance(error, FileNotFoundError):
                raise self.damaged(name, "is missing") from None
            raise
        if name in self.checksums and _checksum(content) != self.checksums[name]:
            raise self.damaged(name, "is cut off or has changed since it was written")
        return content

    def require_current(self) -> str:
        """Its folder's address, for work that opens the folder anew."""
        if read_manifest(self.uri, type(self)).data != self.data:
            raise ReplacedError(f"{self.uri} has been overwritten. Open it again.")
        return self.uri

    def verify(self) -> None:
        """Read every file once: before work in which damage would show late, or not at all."""
        for name in self.checksums:
            self.read(name)

    def damaged(self, name: str, fault: str) -> VicoError:
        return VicoError(f"{self.uri} is damaged: {self.data}/{name} {fault}. {_REPAIR}")


def restarted_if_replaced(function: Callable[P, T]) -> Callable[P, T]:
    """For a function that opens result folders: it gets the old result or the new one, whole."""

    @functools.wraps(function)
    def restarting(*arguments: P.args, **keywords: P.kwargs) -> T:
        for _ in range(MOST_REREADS):
            with suppress(ReplacedError):
                return function(*arguments, **keywords)
        return function(*arguments, **keywords)

    return restarting


def is_finished(uri: Uri) -> bool:
    return storage.exists(storage.join(uri, FILE_NAME))


def read_manifest(uri: Uri, expected: type[M]) -> M:
    if not is_finished(uri):
        cause = f"it has no {FILE_NAME}" if storage.exists(uri) else "it does not exist"
        inner = storage.join(uri, expected.kind)
        hint = f" Did you mean {inner}?" if is_finished(inner) else ""
        raise VicoError(f"{uri} is not a finished {expected.kind} folder: {cause}.{hint}")
    return _parse(uri, storage.read_bytes(storage.join(uri, FILE_NAME)), expected)


def _parse(uri: Uri, content: bytes, expected: type[M]) -> M:
    try:
        fields = {**json.loads(content)}
        if (kind := fields.get("kind", expected.kind)) != expected.kind:
            raise VicoError(f"{uri} is a {kind} folder, where a {expected.kind} folder is needed.")
        if (version := fields["format_version"]) > expected.format_version:
            raise VicoError(
                f"{uri} has format version {version}, and this ViCo reads up to "
                f"{expected.format_version}. Upgrade ViCo."
            )
        if fields.pop("checksum", None) not in (None, _checksum_of_fields(fields)):
            raise ValueError("it has changed since it was written")
        # An overwrite deletes this subfolder, so it must not point anywhere else.
        if not leftovers.DATA_FOLDER.fullmatch(data := fields.pop("data")):
            raise ValueError(f"bad data folder {data!r}")
        del fields["kind"], fields["format_version"]
        settings, inputs = fields.pop("settings"), fields.pop("inputs")
        checksums = fields.pop("checksums", {})
    except (ValueError, KeyError, TypeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise VicoError(
            f"{uri}/{FILE_NAME} is damaged or not ViCo's: {cause}. {_REPAIR}"
        ) from error
    return expected(storage.absolute(uri), data, settings, inputs, fields, checksums)


def _data_files(folder: str) -> list[str]:
    suffixes = ".parquet", ".safetensors", ".json"
    return [name for name in storage.list_names(folder) if name.endswith(suffixes)]


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def _checksum_of_fields(fields: Mapping[str, Any]) -> str:
    """Of the values, so that a program that changes only the layout or line ends does no harm."""
    return _checksum(json.dumps(fields, sort_keys=True).encode())


class Attempt(Generic[M]):
    """One try at filling a result folder. Leaving it without `commit` removes its files.

    With `until`, the folder changes only when that stack closes without an error, so that several
    results are replaced together. The manifest that `commit` returns can be read from at once.
    """

    def __init__(
        self, uri: Uri, kind: type[M], *, overwrite: bool = False, until: ExitStack | None = None
    ) -> None:
        self.uri, self.kind, self._until = storage.absolute(uri), kind, until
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
    ) -> M:
        if not storage.exists(self.file(leftovers.MARKER)):
            raise VicoError(f"{self.file()} was deleted while this job wrote to it. Run it again.")
        names = _data_files(self.file())
        with ThreadPoolExecutor(4) as pool:
            sums = pool.map(lambda name: _checksum(storage.read_bytes(self.file(name))), names)
            checksums = dict(zip(names, sums, strict=True))
        header = {"kind": self.kind.kind, "format_version": self.kind.format_version}
        fields = {**header, "data": self.data, "settings": settings, "inputs": inputs, **statistics}
        fields = json.loads(json.dumps(fields | {"checksums": checksums}))  # as a reader sees them
        content = json.dumps(fields | {"checksum": _checksum_of_fields(fields)}, indent=2).encode()
        if self._until is None:
            self._publish(content)
        else:
            self._until.push(self._cleanup.pop_all())
            self._until.push(lambda failure, *_: None if failure else self._publish(content))
        return _parse(self.uri, content, self.kind)

    def _publish(self, content: bytes) -> None:
        if not storage.is_s3(self.uri):
            local_files.sync(self.uri)  # Its data folder must reach the disk before the manifest.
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
