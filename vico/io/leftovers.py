"""Telling the files of a killed job from those of a running one, by a lock that dies with it."""

import platform
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from vico.io import storage

DATA_FOLDER = re.compile(r"data-[0-9a-f]+")
# In a data folder until it is committed. It names the machine on which the lock is held:
# a network file system may not show locks to other machines.
MARKER = "_attempt"
_LOCK = ".lock"


@contextmanager
def claimed(folder: str) -> Iterator[None]:
    with ExitStack() as stack:
        machine = ""
        if not storage.is_s3(folder):
            with suppress(OSError, NotImplementedError):  # Without locks, leftovers stay.
                stack.enter_context(_locked(Path(folder)))
                machine = platform.node()
        # As the commit will be, so that the store is tried now. A retry may meet itself.
        with suppress(FileExistsError):
            storage.write_bytes(storage.join(folder, MARKER), machine.encode(), exclusive=True)
        yield


def remove(result: str, committed_data: Callable[[], str | None]) -> None:
    """Delete the data folders of this machine's attempts that ended without a commit."""
    if storage.is_s3(result):
        return
    for marker in list(Path(result).glob(f"data-*/{MARKER}")):
        folder = marker.parent
        with suppress(OSError, NotImplementedError):  # A running job's lock raises TimeoutError.
            if DATA_FOLDER.fullmatch(folder.name) and marker.read_text() == platform.node():
                with _locked(folder):  # Windows would not delete a folder that holds a taken lock.
                    is_abandoned = marker.exists() and folder.name != committed_data()
                if is_abandoned:
                    storage.remove_folder(folder)
                elif not marker.exists():
                    folder.rmdir()  # If another job removed it first, our lock made it anew.


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock

    with FileLock(folder / _LOCK, timeout=0):
        yield
    with suppress(OSError):  # On Windows, another job may have it open.
        (folder / _LOCK).unlink()
