"""Disks that refuse, jobs that die and files that rot: one clear error, and nothing is lost."""

import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import vico
from vico import VicoError
from vico.formats import exporting
from vico.formats.counts_files import CountsManifest
from vico.formats.manifest import Attempt, read_manifest
from vico.formats.model_files import ModelManifest
from vico.io import outputs, storage
from vico.io.s3 import client

STORED = Path(__file__).parents[1] / "fixtures/format-1"
VECTORS = vico.Vectors(list(map(str, range(300))), np.random.default_rng(0).normal(size=(300, 50)))
STALLED_JOB = """
import sys, typer
from vico_cli.process import run_app
from vico.formats.manifest import Attempt
from vico.formats.model_files import ModelManifest

def job(out: str):
    with Attempt(out, ModelManifest, overwrite=True) as attempt:
        print(attempt.data)
        sys.stdin.read()

(app := typer.Typer()).command()(job)
run_app(app)
"""


def write_model(out, **options):
    vico.load(STORED / "model").save(out, **options)
    return read_manifest(out, ModelManifest)


def write_counts(out):
    vico.load_counts(STORED / "counts").save(out)
    return read_manifest(out, CountsManifest)


def read_counts(uri):
    counts = vico.load_counts(uri)
    return [counts.matrix(name) for name in counts.types]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def files_limited_to(size):
    """The nearest thing to a full disk that needs no privileges."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def unprivileged():
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize(
    ("name", "format"),
    [("v.txt.gz", None), ("v.bin", None), ("v.npz", None), ("v.parquet", None), ("v", "authors")],
)
def test_an_export_survives_an_overwrite_that_fills_the_disk(tmp_path, name, format):
    vico.export(vico.Vectors(["old"], [[1]]), tmp_path / name, format)
    before = contents(tmp_path)
    with pytest.raises(VicoError, match=f"Cannot write to {tmp_path}"), files_limited_to(30_000):
        vico.export(VECTORS, tmp_path / name, format, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("room", [1000, 2000], ids=["for no tensors", "for no manifest"])
def test_a_model_survives_an_overwrite_that_fills_the_disk(tmp_path, monkeypatch, room):
    monkeypatch.setattr(outputs, "_PROBE_BYTES", 1)
    kept = write_model(tmp_path)
    with pytest.raises(VicoError, match="Cannot write"), files_limited_to(room):
        write_model(tmp_path, overwrite=True)
    assert vico.load(tmp_path).manifest == kept
    assert [path.name for path in tmp_path.glob("data-*")] == [kept.data]


@pytest.mark.parametrize("is_export", [False, True])
@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("out", partial(files_limited_to, 100), "larger than"),
        ("out", unprivileged, "permission was denied"),
        ("file/deep/out", nullcontext, "file: it is a file, not a folder"),
    ],
)
def test_a_bad_output_is_refused_before_the_work(tmp_path, name, fault, cause, is_export):
    (tmp_path / "file").touch()
    tmp_path.chmod(0o500 if fault is unprivileged else 0o700)
    with pytest.raises(VicoError, match=cause), fault():
        if is_export:
            exporting.checked_format(tmp_path / name, None, overwrite=False)
        else:
            Attempt(tmp_path / name, ModelManifest).__enter__()
    assert os.listdir(tmp_path) == ["file"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_behind_standard_output_is_one_line():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "vico_cli", "neighbors", STORED / "model", "fork"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert [line[:23] for line in result.stderr.splitlines()] == ["error: The disk is full"]


@pytest.mark.parametrize("place", ["local", "s3"])
def test_of_two_racing_exports_the_first_stands(request, tmp_path, place):
    folder = tmp_path if place == "local" else f"{request.getfixturevalue('s3_bucket')}/race"
    with (
        pytest.raises(VicoError, match="already exists"),
        outputs.written_together(folder, overwrite=False) as drafts,
    ):
        for name in ("v.txt", "v.txt.parts.json"):
            (drafts / name).write_text("slow")
        vico.export(VECTORS, f"{folder}/v.txt")
    assert storage.list_names(folder) == ["v.txt"]
    assert len(vico.load(f"{folder}/v.txt")) == len(VECTORS)


def test_a_silent_s3_server_is_given_up_without_the_patience_for_an_outage(monkeypatch):
    monkeypatch.setattr("vico.io.s3.client.USUAL", client.USUAL._replace(retrying_s=3600))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(VicoError, match="cannot be reached"):
            vico.load("s3://bucket/model")


def test_reading_names_a_missing_bucket_and_missing_credentials(s3_bucket, monkeypatch):
    with pytest.raises(VicoError, match="s3://absent: the bucket does not exist"):
        vico.load("s3://absent/model")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(VicoError, match="Check the AWS credentials"):
        vico.export(VECTORS, f"{s3_bucket}/anonymous.txt")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_job_leaves_nothing_and_a_running_one_is_left_alone(tmp_path, ending):
    def data_folders():
        return {path.name for path in tmp_path.glob("data-*")}

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", STALLED_JOB, tmp_path], **pipes) as job:
        stalled = job.stdout.readline().strip()
        finished = write_model(tmp_path).data
        assert data_folders() == {stalled, finished}
        job.send_signal(ending)
        job.wait()
    if ending == signal.SIGKILL:
        finished = write_model(tmp_path, overwrite=True).data
    assert data_folders() == {finished}


def test_finished_files_outlive_a_lost_manifest(tmp_path):
    first = write_model(tmp_path)
    (tmp_path / "manifest.json").unlink()
    write_model(tmp_path)
    assert (tmp_path / first.data / "model.safetensors").exists()


@pytest.mark.parametrize(("write", "read"), [(write_model, vico.load), (write_counts, read_counts)])
def test_no_damage_to_a_result_goes_unnoticed(tmp_path, write, read):
    write(tmp_path)
    random = np.random.default_rng(0)
    for path, whole in contents(tmp_path).items():
        if path.name.startswith("images"):  # Only a merge reads these.
            continue
        in_data = path.name != "manifest.json"
        # Blanks in a manifest mean nothing, nor do a number's last digits, nor an unknown key.
        places = [at for at, byte in enumerate(whole[:-30]) if in_data or chr(byte).isalpha()]
        flipped = [
            whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
            for at in random.choice(places, 20)
        ]
        for content in [*flipped, whole[:-9], b"", b"[]", b"{}"]:
            path.write_bytes(content)
            with pytest.raises(VicoError, match=f"damaged.*{path.name}|{path.name} is damaged"):
                read(tmp_path)
        path.unlink()
        with pytest.raises(VicoError, match=f"{path.name} is missing|no {path.name}"):
            read(tmp_path)
        path.write_bytes(whole.replace(b"\n", b"\n" if in_data else b"\r\n"))
    read(tmp_path)


@pytest.mark.parametrize(("kind", "read"), [("model", vico.load), ("counts", read_counts)])
def test_a_cut_off_file_is_noticed_without_checksums_too(tmp_path, kind, read):
    shutil.copytree(STORED / kind, tmp_path / kind)
    for path in tmp_path.glob("*/data-*/[cmw]*"):
        path.write_bytes((whole := path.read_bytes())[:-9])
        with pytest.raises(VicoError, match=f"{path.name} is unreadable"):
            read(tmp_path / kind)
        path.write_bytes(whole)


def test_verifying_reads_files_that_no_query_needs(tmp_path):
    (manifest := write_counts(tmp_path)).verify()
    os.truncate(manifest.file("images-00000.parquet"), 9)
    with pytest.raises(VicoError, match=r"images-00000\.parquet is cut off"):
        manifest.verify()


def test_a_newer_format_is_neither_read_nor_overwritten(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 99}))
    for action in (vico.load, vico.load_counts, lambda out: write_model(out, overwrite=True)):
        with pytest.raises(VicoError, match=r"format version 99.*up to \d+. Upgrade"):
            action(tmp_path)
    assert os.listdir(tmp_path) == ["manifest.json"]


@pytest.mark.parametrize("member", ["../escaped.txt", "{}/escaped.txt"])
def test_an_archive_writes_nothing_wherever_its_members_point(tmp_path, monkeypatch, member):
    (inner := tmp_path / "inner").mkdir()
    monkeypatch.chdir(inner)
    with zipfile.ZipFile("v.zip", "w") as archive:
        archive.writestr(member.format(tmp_path), "dog 1 2\n")
    assert vico.load("v.zip").words == ["dog"]
    assert list(contents(tmp_path)) == [inner / "v.zip"]
