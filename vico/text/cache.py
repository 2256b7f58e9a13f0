"""Encodings on disk, one SQLite file an encoder, which several processes may share."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from vico.vectors import Floats

log = logging.getLogger("vico")

TEXTS_PER_QUERY = 900  # Older SQLite takes at most 999 parameters.


class EncodingCache:
    """It only saves time, so work goes on with a warning if the file cannot be used."""

    def __init__(self, path: Path) -> None:
        self.path, self.is_usable = path, True

    def read(self, texts: Sequence[str]) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        if self.is_usable and self.path.exists():
            with self._forgiving(), self._database() as database:
                for start in range(0, len(texts), TEXTS_PER_QUERY):
                    some = texts[start : start + TEXTS_PER_QUERY]
                    marks = ",".join("?" * len(some))
                    query = f"SELECT text, vector FROM encodings WHERE text IN ({marks})"
                    for text, vector in database.execute(query, some):
                        found[text] = np.frombuffer(vector, "<f4")
        return found

    def write(self, texts: Sequence[str], vectors: Floats) -> None:
        if self.is_usable:
            rows = zip(texts, map(bytes, vectors.astype("<f4", order="C")), strict=True)
            with self._forgiving(), self._database() as database:
                database.executemany("INSERT OR IGNORE INTO encodings VALUES (?, ?)", rows)

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
            database.execute("PRAGMA page_size = 32768")  # A page then holds several vectors.
            database.execute("CREATE TABLE IF NOT EXISTS encodings (text TEXT PRIMARY KEY, vector)")
            yield database

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self.is_usable = False
            log.warning(f"Encodings are not cached: {self.path} cannot be used ({error}).")
