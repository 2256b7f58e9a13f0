"""What one stage leaves for the next on this machine: in memory while it fits, then in files."""

import os
import pickle
import tempfile
import threading
from contextlib import ExitStack, suppress
from typing import IO, Any, NamedTuple


class Stored(NamedTuple):
    path: str
    offset: int


class Held(NamedTuple):
    value: Any
    size: int


Piece = Stored | Held


def stored_in(file: IO[bytes], value: Any) -> Stored:
    offset = file.tell()
    pickle.dump(value, file, protocol=5)
    file.flush()
    return Stored(file.name, offset)


class Pieces:
    """Safe between threads. Its files go when `cleanup` closes."""

    def __init__(self, memory_bytes: int, cleanup: ExitStack) -> None:
        self._room, self._cleanup, self._lock = memory_bytes, cleanup, threading.RLock()
        self._folder = ""
        self._files: dict[int, IO[bytes]] = {}  # by thread

    def put(self, value: Any) -> Piece:
        arrays: list[pickle.PickleBuffer] = []  # which are measured, and not copied
        size = len(pickle.dumps(value, protocol=5, buffer_callback=arrays.append))
        size += sum(memoryview(array).nbytes for array in arrays)
        with self._lock:
            if size <= self._room:
                self._room -= size
                return Held(value, size)
            if (thread := threading.get_ident()) not in self._files:
                self._files[thread] = open(self.new_path(), "wb")  # noqa: SIM115
                self._cleanup.callback(_close, self._files[thread])
        return stored_in(self._files[thread], value)

    def get(self, piece: Piece) -> Any:
        if isinstance(piece, Held):
            return piece.value
        with open(piece.path, "rb") as file:
            file.seek(piece.offset)
            return pickle.load(file)

    def take(self, piece: Piece) -> Any:
        """For the last time, so that its room is free for another."""
        with self._lock:
            self._room += piece.size if isinstance(piece, Held) else 0
        return self.get(piece)

    def new_path(self) -> str:
        with self._lock:
            if not self._folder:
                folder = tempfile.TemporaryDirectory(
                    prefix="vico-count-", ignore_cleanup_errors=True
                )
                self._folder = self._cleanup.enter_context(folder)
        handle, path = tempfile.mkstemp(dir=self._folder)
        os.close(handle)
        return path


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # A full disk was reported by the write.
        file.close()
