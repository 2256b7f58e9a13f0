"""Writing local files whole or not at all, and the disk's errors in plain words."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vico.errors import StorageError

_UNSUPPORTED = errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EINVAL
_CAUSE_OF_ERRNO = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is used up",
    errno.EFBIG: "a file would be larger than this file system or `ulimit -f` allows",
    errno.EACCES: "permission was denied",
    errno.EPERM: "permission was denied",
    errno.EROFS: "the file system is read-only",
    errno.ENAMETOOLONG: "the name is too long",
    errno.ELOOP: "its links form a loop",
    errno.EIO: "the disk reports an error",
}


@contextmanager
def explained(problem: str) -> Iterator[None]:
    """A file that is absent, or already there, is left for the caller to judge."""
    try:
        yield
    except OSError as error:
        if error.errno not in _CAUSE_OF_ERRNO:
            raise
        raise StorageError(f"{problem}: {_CAUSE_OF_ERRNO[error.errno]}.") from error


def require_room(folder: str | Path, needed_bytes: int, what: str, variable: str) -> None:
    """`variable` is the environment variable that moves `folder`."""
    if needed_bytes > (free := shutil.disk_usage(folder).free):
        raise StorageError(
            f"{what} needs {needed_bytes / 1e6:,.1f} MB in {folder}, which has "
            f"{free / 1e6:,.1f} MB free. Make room, or set {variable} to another folder."
        )


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        obstacle = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        what = "a file" if obstacle.exists() else "a link to nothing"
        raise StorageError(f"Cannot write under {obstacle}: it is {what}, not a folder.") from None


def write(path: Path, content: bytes, *, exclusive: bool) -> None:
    draft = path.with_name(f".vico-{uuid.uuid4().hex}")
    with explained(f"Cannot write {path}"):
        make_folder(path.parent)
        try:
            draft.write_bytes(content)
            publish(draft, path, exclusive=exclusive)
        finally:
            with suppress(OSError):
                draft.unlink()


def replace(path: Path, expected: bytes, content: bytes) -> None:
    from filelock import FileLock

    with explained(f"Cannot write {path}"), FileLock(path.with_name(f".{path.name}.lock")):
        if path.read_bytes() != expected:
            raise FileExistsError(path)
        write(path, content, exclusive=False)


def publish(draft: Path, path: Path, *, exclusive: bool) -> None:
    """Give a finished draft its name. With `exclusive`, raise FileExistsError if that is taken."""
    sync(draft)  # Or a power cut may leave the name on an empty file.
    if not (exclusive and _linked(draft, path)):
        os.replace(draft, path)
    sync(path.parent)


def sync(path: str | Path) -> None:
    """Wait until a file's content, or a folder's names, are on the disk."""
    try:
        descriptor = os.open(path, os.O_RDONLY if os.path.isdir(path) else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:  # Windows opens no folder, and some mounts cannot sync.
        if error.errno not in (errno.EACCES, *_UNSUPPORTED):
            raise


def _linked(draft: Path, path: Path) -> bool:
    try:
        os.link(draft, path)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        # No hard links here (exFAT, some network mounts): claim the name, to be filled next.
        path.touch(exist_ok=False)
        return False
    return True
