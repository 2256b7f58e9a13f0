"""An Arrow thread that still holds a Python object as the interpreter exits aborts the process."""

import io
import sys
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import vico
from spark_jobs.job import count
from spark_jobs.settings import CountSettings
from vico.formats.counts_files import WORDS_FILE, open_table

STORED = Path(__file__).parents[1] / "fixtures/format-1"


def test_arrow_holds_none_of_the_bytes_of_stored_counts(monkeypatch):
    manifest = vico.load_counts(STORED / "counts").manifest
    content = manifest.read(WORDS_FILE)
    monkeypatch.setattr(type(manifest), "read", lambda *_: content)
    holders = sys.getrefcount(content)
    with open_table(manifest, WORDS_FILE) as file:
        assert len(file.read())
        # The function that opened it may still name it. Arrow would be one more.
        assert sys.getrefcount(content) <= holders + 1


def test_parquet_files_are_read_by_the_calling_thread_alone(monkeypatch, tmp_path):
    readers = set()

    class Watched(io.BufferedReader):
        def read(self, *size):
            readers.add(threading.get_ident())
            return super().read(*size)

    labels = pa.table({"image": ["1", "1"], "label": ["cup", "fork"]})
    pq.write_table(labels, tmp_path / "labels.parquet")
    vectors = pa.table({"word": ["cup"], "vector": [[1.0, 2.0]]})
    pq.write_table(vectors, tmp_path / "vectors.parquet")
    monkeypatch.setattr(io, "BufferedReader", Watched)
    count(CountSettings(annotations=tmp_path / "labels.parquet", no_wordnet=True), tmp_path / "out")
    assert vico.load(tmp_path / "vectors.parquet").words == ["cup"]
    assert readers == {threading.get_ident()}
