import os
from contextlib import ExitStack
from pathlib import Path

import pytest

import vico
from vico import VicoError
from vico.formats.counts_files import CountsManifest
from vico.formats.manifest import Attempt, is_finished, read_manifest
from vico.io import storage

STORED = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture(params=["local", "s3"])
def out(request, tmp_path):
    if request.param == "local":
        return str(tmp_path / "out")
    return f"{request.getfixturevalue('s3_bucket')}/{tmp_path.name}"


def finish(out, name, **options):
    with Attempt(out, CountsManifest, **options) as attempt:
        storage.write_bytes(attempt.file("part"), b"")  # On S3, an empty folder is not there.
        return attempt.commit({"name": name}, [], {"words": 1})


def data_folders(out):
    return [name for name in storage.list_names(out) if name.startswith("data-")]


def test_an_attempt_that_fails_leaves_nothing(out):
    with pytest.raises(ZeroDivisionError), Attempt(out, CountsManifest):
        _ = 1 / 0
    assert not is_finished(out)
    assert data_folders(out) == []


def test_a_result_is_replaced_only_when_asked(out):
    finish(out, "old")
    with pytest.raises(VicoError, match="--overwrite"):
        finish(out, "unasked")
    new = finish(out, "new", overwrite=True)
    assert read_manifest(out, CountsManifest) == new
    assert data_folders(out) == [new.data]


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_attempts_one_wins_whole_and_the_other_says_so(out, overwrite):
    if overwrite:
        finish(out, "old")
    with (
        pytest.raises(VicoError, match="Another job finished"),
        Attempt(out, CountsManifest, overwrite=overwrite) as slow,
    ):
        winner = finish(out, "quick", overwrite=overwrite)
        slow.commit({"name": "slow"}, [], {})
    assert read_manifest(out, CountsManifest) == winner
    assert data_folders(out) == [winner.data]


def test_results_held_until_a_stack_closes_change_together_or_not_at_all(out):
    old = finish(out, "old")
    with pytest.raises(ZeroDivisionError), ExitStack() as stack:
        finish(out, "lost", overwrite=True, until=stack)
        _ = 1 / 0
    assert (read_manifest(out, CountsManifest), data_folders(out)) == (old, [old.data])
    with ExitStack() as stack:
        new = finish(out, "new", overwrite=True, until=stack)
        assert read_manifest(out, CountsManifest) == old
    assert (read_manifest(out, CountsManifest), data_folders(out)) == (new, [new.data])


@pytest.mark.parametrize(("kind", "load"), [("model", vico.load), ("counts", vico.load_counts)])
def test_a_reader_during_an_overwrite_gets_one_whole_result(out, kind, load, monkeypatch):
    old, new = load(STORED / kind), load(STORED / "with-checksums" / kind)
    old.save(out)
    read_bytes = storage.read_bytes

    def overwrite_first(uri):
        if "/data-" in uri:
            monkeypatch.setattr(storage, "read_bytes", read_bytes)
            new.save(out, overwrite=True)
        return read_bytes(uri)

    monkeypatch.setattr(storage, "read_bytes", overwrite_first)
    opened = load(out)
    old.save(out, overwrite=True)
    assert opened.words == new.words != old.words


def test_files_reach_the_disk_before_their_manifest(tmp_path, monkeypatch):
    synced = set()

    def record(descriptor):
        if not is_finished(tmp_path):
            synced.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", record)
    vico.load(STORED / "model").save(tmp_path)
    assert {path.stat().st_ino for path in [tmp_path, *tmp_path.rglob("*")]} <= synced
