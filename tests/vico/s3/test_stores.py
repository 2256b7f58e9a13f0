"""Real stores, and the answers and faults of others."""

import itertools
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import timedelta

import boto3
import pytest

from vico import VicoError
from vico.formats.manifest import Attempt, read_manifest
from vico.formats.model_files import ModelManifest
from vico.io import file_tree, storage
from vico.io.s3 import client, objects, swapping

JOB = """
import sys, typer
from vico_cli.process import run_app
from vico.formats.manifest import Attempt
from vico.formats.model_files import ModelManifest
from vico.io import storage

def job(out: str):
    with Attempt(out, ModelManifest) as attempt:
        storage.write_bytes(attempt.file("last"), b"")

(app := typer.Typer()).command()(job)
run_app(app)
"""


def finish(attempt):
    storage.write_bytes(attempt.file("a.json"), attempt.data.encode())
    return attempt.commit({}, [], {}).data


def write_result(out):
    with Attempt(out, ModelManifest, overwrite=True) as attempt:
        return finish(attempt)


def require_only(out, data):
    assert read_manifest(out, ModelManifest).read("a.json") == data.encode()
    assert [file.uri for file in file_tree.walk(out)] == [
        f"{out}/manifest.json",
        f"{out}/{data}/a.json",
    ]


def race(out, jobs=4):
    """All have started before any commits. Returns those that were told they had won."""
    ready = threading.Barrier(jobs, timeout=120)

    def job(_):
        with Attempt(out, ModelManifest, overwrite=True) as attempt:
            ready.wait()
            try:
                return finish(attempt)
            except VicoError as error:
                assert "Another job finished" in str(error)

    with ThreadPoolExecutor(jobs) as threads:
        return list(filter(None, threads.map(job, range(jobs))))


@pytest.fixture(scope="module")
def seaweedfs(scratch_home, find_program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("seaweedfs")
    names = [
        f"{part}.port{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        ports = {name: probe.getsockname()[1] for name, probe in zip(names, probes, strict=True)}
    command = [find_program("weed", "seaweedfs"), "server", f"-dir={folder}", "-s3"]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=100"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    server = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
    url = f"http://127.0.0.1:{ports['s3.port']}"
    try:
        deadline = time.monotonic() + 120
        while True:
            assert server.poll() is None and time.monotonic() < deadline
            with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
                break
            time.sleep(0.1)
        boto3.Session().client("s3", endpoint_url=url).create_bucket(Bucket="vico")
        yield url
    finally:
        server.kill()
        server.wait()


@pytest.fixture(params=["minio", "seaweedfs"])
def out(request, s3_bucket, monkeypatch, tmp_path):
    if request.param == "minio":
        return f"{s3_bucket}/{tmp_path.name}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", request.getfixturevalue("seaweedfs"))
    return f"s3://vico/{tmp_path.name}"


def test_of_racing_jobs_one_stands(out):
    for _ in "first result", "overwrite":
        (winner,) = race(out)
        require_only(out, winner)
    assert swapping.honours_conditions(storage.s3_path(out))


def test_more_than_a_page_of_keys_is_listed_and_removed(out):
    names = [f"{number:04} é+%.txt" for number in range(1010)]
    for name in names:
        storage.write_bytes(f"{out}/{name}", b"")
    assert storage.list_names(out.replace("s3://", "s3a://")) == names
    storage.remove_folder(out)
    assert not storage.exists(out)


def test_a_large_file_goes_up_in_parts_and_is_read_from_any_place(out, monkeypatch):
    monkeypatch.setattr(objects, "PART_BYTES", 5 << 20)
    storage.write_bytes(f"{out}/large", content := os.urandom(11 << 20))
    assert objects.etag(storage.s3_path(f"{out}/large")).endswith("-3")
    with storage.open_stream(f"{out}/large") as stream:
        stream.seek(-100, os.SEEK_END)
        assert stream.read() == content[-100:]
        stream.seek(0)
        assert stream.read() == content
        storage.write_bytes(f"{out}/large", b"another")
        with pytest.raises(VicoError, match="replaced while"):
            stream.seek(0)
            stream.read(1)


def is_conditional(exchange):
    return "If-Match" in exchange.headers or "If-None-Match" in exchange.headers


def on_every_other_commit(fault):
    count = itertools.count()
    return lambda exchange: exchange.is_commit and next(count) % 2 == 0 and fault(exchange)


def loses_the_response(exchange):
    exchange.forward()
    exchange.hang_up()


def wants_bare_etags(exchange):
    if '"' in exchange.headers.get("If-Match", ""):
        exchange.refuse(412, "PreconditionFailed")


def matches_no_etag(exchange):
    if "If-Match" in exchange.headers:
        exchange.refuse(412, "PreconditionFailed")


def rejects_conditions(exchange):
    if is_conditional(exchange):
        exchange.refuse(501, "NotImplemented")


def ignores_conditions(exchange):
    del exchange.headers["If-Match"], exchange.headers["If-None-Match"]


def rejects_new_checksums(exchange):
    if "checksum" in " ".join(exchange.headers).lower() or "?delete" in exchange.path:
        exchange.refuse(403, "SignatureDoesNotMatch")
    ignores_conditions(exchange)


STORES = {
    "AWS, busy": on_every_other_commit(lambda it: it.refuse(409, "ConditionalRequestConflict")),
    "throttled": on_every_other_commit(lambda it: it.refuse(503, "SlowDown")),
    "false conflict": on_every_other_commit(lambda it: it.refuse(412, "PreconditionFailed")),
    "lost response": on_every_other_commit(loses_the_response),
    "Ceph": wants_bare_etags,
    "no ETag matches": matches_no_etag,
    "no conditions": rejects_conditions,
    "conditions ignored": ignores_conditions,
    "Google": rejects_new_checksums,
}


@pytest.mark.parametrize("store", STORES)
def test_only_a_real_conflict_discards_work(front, store):
    front.behaviour = STORES[store]
    for _ in "first result", "overwrite":
        require_only(f"{front.folder}/alone", write_result(f"{front.folder}/alone"))
        (winner,) = race(f"{front.folder}/raced")
        require_only(f"{front.folder}/raced", winner)


@pytest.mark.parametrize("behaviour", [rejects_conditions, ignores_conditions])
def test_a_store_without_conditions_is_told_before_the_work(front, behaviour, caplog, monkeypatch):
    front.behaviour = behaviour
    monkeypatch.setattr(swapping, "log", logging.getLogger("test"))
    with caplog.at_level(logging.INFO, "test"), Attempt(front.folder, ModelManifest):
        assert "no conditional writes" in caplog.text


def test_a_killed_jobs_lock_expires(front, monkeypatch):
    front.behaviour = ignores_conditions
    monkeypatch.setattr(swapping, "LOCK_LIFETIME", timedelta(seconds=0.3))
    storage.write_bytes(f"{front.folder}/.manifest.json.lock/killed", b"")
    require_only(front.folder, write_result(front.folder))


def test_a_result_deleted_meanwhile_is_no_conflict(front):
    write_result(front.folder)
    with Attempt(front.folder, ModelManifest, overwrite=True) as attempt:
        storage.remove_file(f"{front.folder}/manifest.json")
        require_only(front.folder, finish(attempt))


def test_an_upload_in_parts_stands_if_its_last_answer_is_lost(front, monkeypatch):
    def lose_the_answer(exchange):
        if exchange.command == "POST" and "uploadId" in exchange.path:
            front.behaviour = lambda _: None
            loses_the_response(exchange)

    monkeypatch.setattr(objects, "PART_BYTES", 5 << 20)
    front.behaviour = lose_the_answer
    storage.write_bytes(f"{front.folder}/large", content := os.urandom(6 << 20))
    assert storage.read_bytes(f"{front.folder}/large") == content


def test_a_cut_off_body_is_read_again(front):
    def cut_off_once(exchange):
        front.behaviour = lambda _: None
        status, body, headers = exchange.forward()
        exchange.answer(status, body[:3], headers)
        exchange.hang_up()

    storage.write_bytes(f"{front.folder}/x", b"all of it")
    front.behaviour = cut_off_once
    assert storage.read_bytes(f"{front.folder}/x") == b"all of it"


def test_a_stalled_server_is_waited_for_once_and_not_again_to_tidy_up(front, monkeypatch):
    assert 2 * client.USUAL.silence_s + client.USUAL.retrying_s < 60, "as documented"
    waited_for = []
    with pytest.raises(VicoError, match="cannot be reached"), Attempt(front.folder, ModelManifest):
        monkeypatch.setattr(client, "USUAL", client.Patience(0.2, 0.1))
        monkeypatch.setattr(client, "TIDYING_UP", client.Patience(0.2, 0))
        front.behaviour = lambda exchange: (waited_for.append(exchange.command), exchange.stall())
        storage.write_bytes(f"{front.folder}/x", b"")
    assert waited_for.count("GET") <= 1 and waited_for.count("PUT") <= 3


def test_sigterm_is_obeyed_while_the_server_stalls(front):
    def stall_from_last(exchange):
        if front.stalled.is_set() or exchange.path.endswith("/last"):
            stalled.append(exchange.command)
            exchange.stall()

    stalled, front.behaviour = [], stall_from_last
    with subprocess.Popen([sys.executable, "-c", JOB, front.folder]) as job:
        assert front.stalled.wait(120)
        job.send_signal(signal.SIGTERM)
        assert job.wait(120) == 128 + signal.SIGTERM
    assert stalled == ["PUT", "GET"], "the write, and one try at listing what to remove"
