import io
import os
import zipfile
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spark_jobs.inputs import find_inputs, is_current, recorded_inputs, recorded_settings
from spark_jobs.settings import CountSettings
from vico import VicoError
from vico.formats.counts_files import CountsManifest
from vico.formats.manifest import Attempt
from vico.io import storage

NAMES = ["a.csv", "b.jsonl.gz", "day=1/c.parquet", "day=1/_SUCCESS", ".hidden.csv", "notes.txt"]


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    root = str(tmp_path)
    if request.param == "s3":
        root = f"{request.getfixturevalue('s3_bucket')}/{tmp_path.name}"
    for name in NAMES:
        storage.write_bytes(f"{root}/{name}", b"x")
    return root


def found(folder, *patterns):
    settings = CountSettings(annotations=tuple(f"{folder}/{pattern}" for pattern in patterns))
    return [file.uri.removeprefix(f"{folder}/") for file in find_inputs(settings)]


def test_files_folders_and_globs(folder):
    assert found(folder, "") == found(folder, "", "a.csv", "*.csv") == NAMES[:3]
    assert found(folder, "*.txt") == found(folder, "notes.txt") == ["notes.txt"]
    assert found(folder, "day=*") == found(folder, "**/*.parquet") == ["day=1/c.parquet"]


def test_no_match_is_said(folder):
    with pytest.raises(VicoError, match=r"No file matches .*\*\.parquet"):
        found(folder, "a.csv", "*.parquet")
    with pytest.raises(VicoError, match=r"z\.csv does not exist"):
        found(folder, "z.csv")


def test_a_file_beside_its_compressed_copy_is_refused(folder):
    storage.write_bytes(f"{folder}/b.jsonl", b"x")
    with pytest.raises(VicoError, match="counted twice"):
        found(folder, "")


def test_settings_that_cannot_be_met():
    with pytest.raises(VicoError, match="Nothing to count"):
        find_inputs(CountSettings())
    with pytest.raises(VicoError, match="--no-wordnet cannot go with --synonyms"):
        CountSettings(no_wordnet=True, synonyms=True)
    with pytest.raises(VicoError, match="--object-column cannot be 'none'"):
        CountSettings(object_column=("none",))


def test_counts_are_current_until_a_setting_or_a_file_changes(write, tmp_path, monkeypatch):
    path = write("in/a.csv", "image,object\n1,dog\n")
    settings = CountSettings(annotations=(str(tmp_path / "in"),))
    with Attempt(tmp_path / "out", CountsManifest) as attempt:
        inputs = recorded_inputs(find_inputs(settings))
        manifest = attempt.commit(recorded_settings(settings), inputs, {})

    def made_it(settings):
        return is_current(manifest, settings, find_inputs(settings))

    monkeypatch.chdir(tmp_path)
    assert made_it(CountSettings(annotations=("in/",)))
    assert not made_it(replace(settings, no_wordnet=True))
    added = write("in/b.csv", "")
    assert not made_it(settings)
    Path(added).unlink()
    before = os.stat(path)
    Path(path).write_text("image,object\n1,cat\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not made_it(settings)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.zip"])
def test_a_checksum_follows_the_content_and_not_the_name(folder, name):
    def checksum_of(path, label):
        content = io.BytesIO(label.encode())
        if name == "t.parquet":
            pq.write_table(pa.table({"object": [label]}), content)
        elif name == "t.zip":
            with zipfile.ZipFile(content, "w") as archive:
                archive.writestr("t.csv", label)
        storage.write_bytes(path, content.getvalue())
        (file,) = find_inputs(CountSettings(annotations=(path,)))
        return file.checksum

    first = checksum_of(f"{folder}/{name}", "dog")
    assert first == checksum_of(f"{folder}/copy-{name}", "dog")
    assert first != checksum_of(f"{folder}/{name}", "cat")
