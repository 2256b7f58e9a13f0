import bz2
import errno
import gzip
import io
import os
import threading
import zipfile

import pyarrow as pa
import pytest

from vico import VicoError
from vico.io import storage

CONTENT = b"".join(b"line %d\n" % number for number in range(5000))


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


PACKED = {
    "a.txt.gz": gzip.compress(CONTENT[:100]) + gzip.compress(CONTENT[100:]),
    "a.txt.bz2": bz2.compress(CONTENT),
    "a.txt.zst": pa.compress(CONTENT, "zstd", asbytes=True),
    "a.txt.ZIP": zipped(**{"folder/a.txt": CONTENT, "__MACOSX/._a.txt": b"x"}),
}


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    if request.param == "local":
        return str(tmp_path)
    return f"{request.getfixturevalue('s3_bucket')}/{tmp_path.name}"


def test_streams_are_decompressed(folder):
    for name, content in (PACKED | {"a.txt": CONTENT}).items():
        storage.write_bytes(f"{folder}/{name}", content)
        with storage.open_stream(f"{folder}/{name}") as stream:
            assert b"".join(stream) == CONTENT
        assert storage.plain_name(name) == "a.txt"


@pytest.mark.parametrize("name", PACKED)
def test_a_cut_off_archive_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(PACKED[name][:-40])
    with (
        pytest.raises(VicoError, match=f"{name} is cut off"),
        storage.open_stream(tmp_path / name) as stream,
    ):
        stream.read()


def test_a_zip_of_several_files_needs_a_member(tmp_path):
    (path := tmp_path / "two.zip").write_bytes(zipped(**{"x/a": b"1", "x/b": b"2"}))
    with storage.open_stream(path, "b") as stream:
        assert stream.read() == b"2"
    with pytest.raises(VicoError, match="holds x/a, x/b"), storage.open_stream(path):
        pass


def test_a_zip_with_a_password_says_so(tmp_path):
    content = bytearray(zipped(a=b"1"))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    (path := tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(VicoError, match="has a password"), storage.open_stream(path):
        pass


def test_an_exclusive_write_keeps_the_first(folder):
    storage.write_bytes(f"{folder}/x", b"first", exclusive=True)
    with pytest.raises(FileExistsError):
        storage.write_bytes(f"{folder}/x", b"second", exclusive=True)
    assert storage.read_bytes(f"{folder}/x") == b"first"
    assert storage.list_names(folder) == ["x"]
    storage.remove_folder(folder)
    storage.remove_folder(folder)
    assert not storage.exists(f"{folder}/x")


def test_exclusive_writes_need_no_hard_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "no links here")

    monkeypatch.setattr(os, "link", refuse)
    test_an_exclusive_write_keeps_the_first(str(tmp_path))


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_wrong_credentials_are_explained_not_shown(s3_bucket, monkeypatch, variable, exclusive):
    monkeypatch.setenv(variable, "wrong-value")
    with pytest.raises(VicoError, match="access was denied") as caught:
        storage.write_bytes(f"{s3_bucket}/denied", b"", exclusive=exclusive)
    assert "wrong-value" not in str(caught.value)
    with pytest.raises(VicoError, match="access was denied"):
        storage.exists(f"{s3_bucket}/denied")


@pytest.mark.parametrize("exclusive", [False, True])
def test_a_missing_bucket_is_named(s3_server, exclusive):
    with pytest.raises(VicoError, match=r"s3://absent/.+: the bucket does not exist"):
        storage.write_bytes("s3://absent/x", b"", exclusive=exclusive)


@pytest.mark.parametrize("uri", ["s3://key:hunter2@bucket/x", "ftp://key:hunter2@bucket/x"])
def test_a_password_in_an_address_is_refused_and_not_repeated(uri):
    with pytest.raises(VicoError) as caught:
        storage.absolute(uri)
    assert "hunter2" not in str(caught.value)


def test_a_request_outlasts_a_brief_outage(s3_server, s3_bucket):
    storage.write_bytes(f"{s3_bucket}/outage", b"kept")
    s3_server.stop()
    (restart := threading.Timer(1, s3_server.start)).start()
    try:
        assert storage.read_bytes(f"{s3_bucket}/outage") == b"kept"
    finally:
        restart.join()
