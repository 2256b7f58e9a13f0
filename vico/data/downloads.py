"""The download cache. A file appears there under its name only when it is whole and checked."""

import hashlib
import logging
import os
import posixpath
import time
import zipfile
import zlib
from fnmatch import fnmatchcase
from pathlib import Path

from vico._runtime.progress import progress
from vico.data.datasets import Download, dataset
from vico.errors import VicoError
from vico.io import local_files, storage
from vico.io.storage import Uri

log = logging.getLogger("vico")

TIMEOUT_SECONDS = 30
RETRY_PAUSES_SECONDS = (0.5, 2)


def cache_folder() -> Path:
    if moved := os.environ.get("VICO_CACHE"):
        if "://" in moved:
            raise VicoError(f"VICO_CACHE must be a local folder, not {moved}.")
        return Path(storage.absolute(moved))
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vico"


def find(name: str, data_dir: Uri | None = None) -> str | None:
    """The data set's folder under `data_dir` (default: the cache), or None. Never downloads."""
    if data_dir is not None and not storage.exists(data_dir):
        raise VicoError(f"The data folder {data_dir} does not exist.")
    wanted = dataset(name)
    folder = storage.join(storage.absolute(data_dir or cache_folder()), wanted.folder)
    for file in wanted.files:
        subfolder, pattern = posixpath.split(file.found_as or file.name)
        names = storage.list_names(storage.join(folder, subfolder))
        if not any(fnmatchcase(found, pattern) for found in names if not found.startswith(".")):
            return None
    return folder


def fetch(name: str) -> Path:
    """The data set's folder in the cache, after downloading whichever of its files are missing."""
    wanted = dataset(name)
    folder = cache_folder() / wanted.folder
    for file in wanted.files:
        if not (folder / file.name).exists():
            with local_files.explained(f"Cannot download to {folder}, which VICO_CACHE moves"):
                _fetch_file(file, folder / file.name)
    return folder


def _fetch_file(file: Download, target: Path) -> None:
    from filelock import FileLock

    local_files.make_folder(target.parent)
    partial = target.with_name(f".{target.name}.part")
    with FileLock(partial.with_suffix(".lock")):
        if target.exists():  # Another process fetched it while this one waited.
            return
        log.info("Downloading %s", file.url)
        while True:
            was_resumed = partial.exists()
            _download(file, partial, target)
            if not (fault := _fault(file, partial)):
                break
            partial.unlink()
            if not was_resumed:  # Otherwise the old part may be to blame: start afresh, once.
                raise VicoError(f"{file.url} is not the expected file: {fault}. Nothing was kept.")
        if file.convert:
            storage.write_bytes(target, file.convert(partial.read_bytes()))
            partial.unlink()
        else:
            partial.replace(target)


def _download(file: Download, partial: Path, target: Path) -> None:
    """Complete `partial`. Only tries that bring no new bytes count towards giving up."""
    import requests

    pauses, most_received = iter(RETRY_PAUSES_SECONDS), _size(partial)
    while True:
        try:
            return _download_rest(file, partial)
        except requests.RequestException as error:
            if _size(partial) > most_received:
                pauses, most_received = iter(RETRY_PAUSES_SECONDS), _size(partial)
                continue
            response = error.response
            is_final = response is not None and response.status_code < 500
            if not is_final and (pause := next(pauses, None)) is not None:
                time.sleep(pause)
                continue
            cause = (
                _first_cause(error)
                if response is None
                else f"the server answered {response.status_code} {response.reason}"
            )
            by_hand = "" if file.convert else f", or save the file yourself as {target}"
            raise VicoError(
                f"Could not download {file.url}: {cause}. Run the command again to resume{by_hand}."
            ) from error


def _download_rest(file: Download, partial: Path) -> None:
    import requests

    received = _size(partial)
    # Ranges count the bytes as sent, so the server must not compress them.
    headers = {"Accept-Encoding": "identity"} | (
        {"Range": f"bytes={received}-"} if received else {}
    )
    with requests.get(file.url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == 416 and received:  # Nothing lies beyond what is here.
            return
        response.raise_for_status()
        if response.status_code != 206:
            received = 0
        length = response.headers.get("Content-Length", "")
        total = received + int(length) if length.isdigit() else None
        if total:
            needed = total - _size(partial)
            local_files.require_room(partial.parent, needed, file.name, "VICO_CACHE")
        title = f"{file.name} ({total / 1e6:,.1f} MB)" if total else file.name
        with partial.open("ab" if received else "wb") as output, progress(title, total) as show:
            for chunk in response.iter_content(1 << 16):
                output.write(chunk)
                show(output.tell())


def _fault(file: Download, path: Path) -> str | None:
    if file.sha256:
        with path.open("rb") as stream:
            found = hashlib.file_digest(stream, "sha256").hexdigest()
        return None if found == file.sha256 else f"its SHA-256 is {found}, not {file.sha256}"
    try:
        with zipfile.ZipFile(path) as archive:
            if file.member not in [posixpath.basename(name) for name in archive.namelist()]:
                return f"it holds no {file.member}"
            return f"its {damaged} is damaged" if (damaged := archive.testzip()) else None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return "it is not a whole zip archive"


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _first_cause(error: BaseException) -> BaseException:
    """The socket's own complaint, from under the HTTP libraries' layers of wrapping."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error
