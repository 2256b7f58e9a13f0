import ntpath
import os
import zipfile
from types import SimpleNamespace

from vico.io import file_tree, storage


def matched(pattern):
    return sorted(entry.uri.rpartition("/")[2] for entry in file_tree.matches(pattern))


def test_a_folder_and_its_zip_hold_the_same_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for path in ["x/b.txt", "_a.txt", "x/.DS_Store", ".git/c", "__MACOSX/x/b.txt", "_SUCCESS"]:
            storage.write_bytes(tmp_path / "a" / path, path.encode())
            archive.writestr(path.replace("/", "\\"), path)
    for name in ("a", "a.zip"):
        files = file_tree.files_under(str(tmp_path / name))
        assert [(path, file.read()) for path, file in files.items()] == [
            ("_a.txt", b"_a.txt"),
            ("x/b.txt", b"x/b.txt"),
        ]


def test_a_glob_may_start_in_a_folder_with_brackets(tmp_path, monkeypatch):
    storage.write_bytes(tmp_path / "batch [1]/a.csv", b"")
    monkeypatch.chdir(tmp_path / "batch [1]")
    assert matched("*.csv") == matched("a.csv") == ["a.csv"]


def test_windows_paths_and_globs(tmp_path, monkeypatch):
    for path in ("x/a.csv", "x/y/b.csv"):
        storage.write_bytes(tmp_path / path, b"")
    monkeypatch.setattr(storage, "os", SimpleNamespace(path=ntpath, sep="\\", fspath=os.fspath))
    assert storage.absolute(r"C:\labels\old\..\a.csv") == "C:/labels/a.csv"
    assert storage.file_and_member(r"\no\glove.zip\a.txt") == ("/no/glove.zip", "a.txt")
    assert matched(str(tmp_path / "**/*.csv").replace("/", "\\")) == ["a.csv", "b.csv"]
