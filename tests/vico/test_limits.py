"""Input that could exhaust memory is refused, as docs/limits.md says."""

import gzip
import zipfile

import numpy as np
import pytest

import vico
from vico import VicoError
from vico._runtime import memory
from vico.io import storage


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(memory, "total_bytes", lambda: 3_000_000)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"dog 1 2\n" + b"a" * (5 << 20), "line 2: longer than the limit of 2 MB"),
        (b"dog" + b" 1" * 70_000 + b"\n", "70,000 dimensions, and the limit is 65,536"),
        (b"1 900000000\ndog \0\0\x80?", "900,000,000 dimensions"),
        (b"9000000000000 2\ndog 1 2\n", "GB of memory"),
        (b"9000000000000 1\ndog \0\0\x80?", "GB of memory"),
        (b"2 1\ndog \0\0\x80?" + bytes(9 << 20), "has 1 whole vectors"),
    ],
    ids=range(6),
)
def test_a_vector_file_past_a_limit_is_refused(tmp_path, content, cause):
    (path := tmp_path / "v").write_bytes(content)
    with pytest.raises(VicoError, match=cause):
        vico.load(path)


@pytest.mark.parametrize(
    ("name", "format"),
    [("v.txt", "glove"), ("v.bin", None), ("v.npz", None), ("v.parquet", None), ("v", "authors")],
)
def test_vectors_larger_than_memory_give_up_a_few_words(tmp_path, small_machine, name, format):
    matrix = np.arange(80_000).reshape(-1, 4)
    vico.export(vico.Vectors([f"w{row}" for row in range(20_000)], matrix), tmp_path / name, format)
    with pytest.raises(VicoError, match=r"GB of memory.*words=\["):
        vico.load(tmp_path / name)
    assert vico.load(tmp_path / name, words=["w19999"]).vectors.tolist() == [matrix[-1].tolist()]


@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.zip"])
def test_a_file_is_read_whole_only_if_it_fits(tmp_path, small_machine, name):
    content, path = bytes(1_000_000), tmp_path / name
    if name.endswith(".zip"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.json", content)
    else:
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    assert storage.read_whole(path, memory_per_byte=2, advice="") == content
    with pytest.raises(VicoError, match=r"GB of memory.*Split it"):
        storage.read_whole(path, memory_per_byte=4, advice="Split it.")
