"""The job as users start it, in processes of its own, and with those processes failing."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyspark
import pytest

import spark_jobs.count
from spark_jobs.engines import session
from tests.spark_jobs import naive
from vico import VicoError, load_counts
from vico._runtime import memory
from vico.formats.manifest import is_finished
from vico.io import storage

IMAGES = naive.random_images(random.Random(0), naive.LABELS, naive.LABELS, 300)
EXPECTED = naive.naive_label_counts(IMAGES)
VICO_COUNT = [sys.executable, "-m", "vico_cli", "count"]
ON_SPARK = [*VICO_COUNT, "--engine", "spark"]


def sources_in(folder, taxonomy):
    for part in range(4):
        lines = naive.json_lines(IMAGES).splitlines(keepends=True)[part::4]
        storage.write_bytes(f"{folder}/in/{part}.jsonl", "".join(lines).encode())
    storage.write_bytes(f"{folder}/taxonomy.csv", Path(taxonomy).read_bytes())
    return ["--annotations", f"{folder}/in/*.jsonl", "--taxonomy", f"{folder}/taxonomy.csv"]


@pytest.fixture
def sources(tmp_path_factory, taxonomy):
    return sources_in(tmp_path_factory.mktemp("sources"), taxonomy)


@contextmanager
def running(command, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    process = psutil.Popen(list(map(str, command)), **pipes, **options)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                member.kill()


def wait_until_halfway(process, out):
    """Until the input has been read and shuffled, and no word pair has been written."""
    deadline = time.monotonic() + 180
    while process.poll() is None and time.monotonic() < deadline:
        for folder in storage.list_names(out):
            if any(name.startswith("images") for name in storage.list_names(f"{out}/{folder}")):
                return
        time.sleep(0.005)
    pytest.fail("the job did not get halfway")


def assert_on_spark(process):
    assert children_running(process, "SparkSubmit")


def children_running(process, program):
    commands = {child: child.as_dict(["cmdline"])["cmdline"] for child in process.children()}
    return [child for child, command in commands.items() if program in " ".join(command or [])]


def assert_all_end(processes):
    deadline = time.monotonic() + 90
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, process.cmdline()
                time.sleep(0.05)


@pytest.fixture
def spark_submit(tmp_path):
    home = tmp_path / "spark"  # a local cluster writes into its home
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    settings = {"SPARK_HOME": home, "PYSPARK_PYTHON": sys.executable, "SPARK_SCALA_VERSION": "2.13"}
    options = ["--master", "local-cluster[2,1,1024]", "--conf", "spark.ui.enabled=false"]
    return lambda *arguments: running(
        [home / "bin/spark-submit", *options, spark_jobs.count.__file__, *arguments],
        env=os.environ | {name: str(value) for name, value in settings.items()},
        cwd=tmp_path,
    )


def test_an_executor_and_the_store_may_fail(spark_submit, s3_server, s3_bucket, taxonomy, tmp_path):
    folder = f"{s3_bucket}/{tmp_path.name}"
    with spark_submit(*sources_in(folder, taxonomy), "--out", f"{folder}/out") as job:
        wait_until_halfway(job, f"{folder}/out")
        (driver,) = children_running(job, "count.py")
        driver.suspend()
        executors = children_running(job, "ExecutorBackend")
        assert len(executors) == 2
        assert not is_finished(f"{folder}/out")
        # The one that runs Python holds shuffled rows and counted buckets.
        max(executors, key=lambda executor: len(executor.children(recursive=True))).kill()
        s3_server.stop()
        driver.resume()
        time.sleep(3)
        s3_server.start()
        log = job.communicate(timeout=240)[0]
    assert job.returncode == 0, log
    assert naive.stored_counts(load_counts(f"{folder}/out")) == EXPECTED
    written = log + storage.read_bytes(f"{folder}/out/manifest.json").decode()
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in written
    assert os.environ["AWS_ACCESS_KEY_ID"] not in written


def test_an_embedded_run_is_local_quiet_and_tidy(sources, tmp_path, vico_command):
    (scratch := tmp_path / "scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch), "SPARK_LOCAL_IP": ""}
    with running([*ON_SPARK, *sources, "--out", "out"], cwd=tmp_path, env=environment) as job:
        wait_until_halfway(job, tmp_path / "out")
        job.suspend()
        assert_on_spark(job)
        family = job.children(recursive=True)
        sockets = []
        for member in [job, *family]:
            with suppress(psutil.NoSuchProcess):
                sockets += member.net_connections()
        job.resume()
        log = job.communicate(timeout=120)[0]
    addresses = {
        end.ip.removeprefix("::ffff:") for s in sockets for end in (s.laddr, s.raddr) if end
    }
    assert addresses == {"127.0.0.1"}
    assert_all_end(family)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "scratch"]
    assert list(scratch.iterdir()) == []
    assert naive.stored_counts(load_counts(tmp_path / "out")) == EXPECTED
    assert log == vico_command("inspect", tmp_path / "out").stdout + "\nWrote out\n"
    assert "animal" in vico_command("inspect", tmp_path / "out", "Dog").stdout


def test_a_stopped_driver_leaves_nothing_finished_and_a_rerun_succeeds(sources, tmp_path):
    for stop in (signal.SIGINT, signal.SIGKILL):
        out = tmp_path / stop.name
        with running([*ON_SPARK, *sources, "--out", out]) as job:
            wait_until_halfway(job, out)
            job.suspend()
            assert_on_spark(job)
            family = job.children(recursive=True)
            job.send_signal(stop)
            job.resume()
            log = job.communicate(timeout=180)[0]
        assert "Traceback" not in log, log
        assert job.returncode != 0
        assert_all_end(family)
        with pytest.raises(VicoError, match="not a finished counts folder"):
            load_counts(out)
    subprocess.run([*VICO_COUNT, *sources, "--out", out], check=True)
    assert naive.stored_counts(load_counts(out)) == EXPECTED


def test_of_two_jobs_one_wins_whole_and_the_other_says_so(sources, s3_bucket, write, vico_command):
    out = f"{s3_bucket}/contested"
    other = ["--annotations", write("a.csv", "image,object\n1,other\n"), "--no-wordnet"]
    with running([*ON_SPARK, *other, "--out", out]) as loser:
        wait_until_halfway(loser, out)
        loser.suspend()
        assert_on_spark(loser)
        vico_command("count", *sources, "--out", out)
        loser.resume()
        log = loser.communicate(timeout=120)[0]
    assert loser.returncode != 0
    assert log.startswith(f"error: Another job finished {out} first.")
    assert naive.stored_counts(load_counts(out)) == EXPECTED
    assert len(storage.list_names(out)) == 2

    vico_command("count", *other, "--taxonomy", sources[-1], "--out", f"{out}-2")
    refused = vico_command("merge", out, f"{out}-2", "--out", f"{out}-3", succeeds=False)
    assert "different --no-wordnet" in refused.stderr


def test_a_bad_file_gives_one_line_and_no_output(write, tmp_path, vico_command):
    file = write("a.jsonl", '\n{"image_id": 1, "regi')
    arguments = ["--annotations", file, "--no-wordnet", "--engine", "spark"]
    result = vico_command("count", *arguments, "--out", tmp_path / "out", succeeds=False)
    assert result.stderr.startswith(f"error: {file}, line 2:")
    assert result.stderr.count("\n") == 1
    assert storage.list_names(tmp_path / "out") == []


def test_a_java_that_dies_is_explained(sources, tmp_path):
    with running([*ON_SPARK, *sources, "--out", tmp_path / "out"]) as job:
        wait_until_halfway(job, tmp_path / "out")
        job.suspend()
        children_running(job, "SparkSubmit")[0].kill()
        job.resume()
        log = job.communicate(timeout=180)[0]
    assert job.returncode == 1
    assert log.splitlines()[-1].startswith("error: Spark failed"), log
    assert "Traceback" not in log, log


def test_a_small_input_needs_no_java(write, tmp_path, vico_command):
    arguments = ["--annotations", write("a.csv", "image,object\n1,dog\n"), "--no-wordnet"]
    environment = os.environ | {"JAVA_HOME": str(tmp_path)}
    vico_command("count", *arguments, "--out", tmp_path / "out", env=environment)
    assert load_counts(tmp_path / "out").words == ["dog"]


def test_spark_is_sized_to_the_container(monkeypatch, tmp_path):
    (tmp_path / "memory.max").write_text(f"{3 << 30}\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [tmp_path / "memory.max"])
    monkeypatch.setattr(memory, "total_bytes", memory.total_bytes.__wrapped__)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    settings = session._embedded_settings(tmp_path, verbose=False)
    assert settings.get("spark.master") == "local[2,2]"
    assert settings.get("spark.driver.memory") == "1536m"
