"""Outputs that are plain files: refused before the work, and shown only once all are whole."""

import os
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vico.errors import VicoError
from vico.io import local_files, storage
from vico.io.s3 import objects
from vico.io.storage import Uri

_PROBE_BYTES = 16 << 10  # A full disk still takes an empty file.


def require_writable(folder: Uri) -> None:
    """Try to write in `folder`, and leave no file. Call it before long work."""
    folder = storage.absolute(folder)
    if storage.is_s3(folder):
        storage.exists(folder)  # which gives up on a silent server sooner than a write does
        storage.write_bytes(probe := storage.join(folder, f".vico-{uuid.uuid4().hex}"), b"")
        with suppress(OSError):  # Credentials may allow writing and not deleting.
            storage.remove_file(probe)
        return
    nearest = next(path for path in (Path(folder), *Path(folder).parents) if os.path.lexists(path))
    with local_files.explained(f"Cannot write to {folder}"):
        local_files.make_folder(nearest)  # which refuses a file
        with tempfile.NamedTemporaryFile(prefix=".vico-", dir=nearest) as file:
            file.write(bytes(_PROBE_BYTES))
            file.flush()


def require_absent(uri: Uri) -> None:
    if storage.exists(uri):
        raise VicoError(f"{uri} already exists. Choose another --out, or add --overwrite.")


def require_apart(outputs: Iterable[Uri], inputs: Iterable[Uri | None]) -> None:
    """Refuse an output that is an input under whatever name, or a data file of an input result."""
    written = set()
    for uri in map(storage.absolute, outputs):
        written.add(_identity(uri))
        if data_file := re.fullmatch(r"(.+)/data-[0-9a-f]{16}/[^/]+", uri):
            written.add(_identity(data_file[1]))
    for source in filter(None, inputs):
        if _identity(source) in written:
            raise VicoError(f"This would replace the input {source}. Choose another --out.")


def _identity(uri: Uri) -> object:
    """Equal for two names of one file, such as links, or `A.csv` and `a.csv` on a Mac."""
    with suppress(OSError):
        if (found := os.stat(storage.absolute(uri))).st_ino:
            return found.st_dev, found.st_ino
    return storage.absolute(uri)


@contextmanager
def written_together(folder: Uri, *, overwrite: bool) -> Iterator[Path]:
    """A local folder whose files, subfolders included, move to `folder` if the block succeeds."""
    folder = storage.absolute(folder)
    with _drafts_for(folder) as drafts:
        yield drafts
        # In one order, so that of two racing writers the one that loses publishes nothing.
        targets = {
            draft: storage.join(folder, *draft.relative_to(drafts).parts)
            for draft in sorted(drafts.rglob("*"))
            if draft.is_file()
        }
        for target in () if overwrite else targets.values():
            require_absent(target)
        for draft, target in targets.items():
            try:
                _publish(draft, target, overwrite)
            except FileExistsError:
                require_absent(target)
                raise


def _publish(draft: Path, target: str, overwrite: bool) -> None:
    if storage.is_s3(target):
        with draft.open("rb") as source:
            objects.upload(storage.s3_path(target), source)
    else:
        local_files.make_folder(Path(target).parent)
        local_files.publish(draft, Path(target), exclusive=not overwrite)


@contextmanager
def _drafts_for(folder: str) -> Iterator[Path]:
    """On the output's own disk, where a move is instant; for S3, among the temporary files."""
    if storage.is_s3(folder):
        place = Path(tempfile.gettempdir())
        problem = f"Cannot prepare the upload in {place}, which TMPDIR moves"
    else:
        place, problem = Path(folder), f"Cannot write to {folder}"
    with local_files.explained(problem):
        local_files.make_folder(place)
        with tempfile.TemporaryDirectory(prefix=".vico-", dir=place) as drafts:
            yield Path(drafts)
