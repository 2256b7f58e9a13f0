"""Windows refuses to delete a file that is open. Here that rule is laid over a POSIX disk."""

import platform
from pathlib import Path

import psutil
import pytest

from vico.io import leftovers, storage


@pytest.fixture(autouse=True)
def open_files_stay(monkeypatch):
    def refusing(delete):
        def delete_unless_open(path, **options):
            if any(Path(file.path).is_relative_to(path) for file in psutil.Process().open_files()):
                raise PermissionError(f"{path} is being used by another process")
            delete(path, **options)

        return delete_unless_open

    monkeypatch.setattr(Path, "unlink", refusing(Path.unlink))
    monkeypatch.setattr(storage, "remove_folder", refusing(storage.remove_folder))


def test_a_job_ends_without_an_error_or_a_lock(tmp_path):
    with leftovers.claimed(str(tmp_path)):
        pass
    assert [path.name for path in tmp_path.iterdir()] == [leftovers.MARKER]


def test_a_killed_jobs_files_go_and_a_running_ones_stay(tmp_path):
    (killed := tmp_path / "data-0").mkdir()
    (killed / leftovers.MARKER).write_text(platform.node())
    with leftovers.claimed(str(tmp_path / "data-1")):
        leftovers.remove(str(tmp_path), lambda: None)
        assert [path.name for path in tmp_path.iterdir()] == ["data-1"]
