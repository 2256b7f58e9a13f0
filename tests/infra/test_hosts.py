"""Spark and Ray across three hosts that share only the bucket, and lose one another."""

import json
import os
import re
import secrets
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import vico
from tests.infra.hosts import ROOT, SWITCH_ADDRESS, Switch, are_allowed
from tests.tiny_images import write_backbone, write_classes, write_vectors
from vico.data.sample import write_sample
from vico.io import storage
from vico.io.s3 import objects
from vico.io.s3.client import request

RUNS = "s3://vico/runs"
PATIENCE_S = 900  # Nothing takes that long, even on a busy machine.
STEPS = 1500
SUBMIT = "ray job submit --working-dir . --"


class Job:
    def __init__(self, host, command, log, **variables):
        self.log, self.process = log, host.start(command, log, **variables)

    @property
    def output(self):
        return self.log.read_text()

    def run_until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not (found := condition()):
            assert self.process.poll() is None and time.monotonic() < deadline, self.output
            time.sleep(0.1)
        return found

    def run_until_it_says(self, text):
        self.run_until(lambda: text in self.output)

    def finish(self, succeeds=True):
        assert (self.process.wait(PATIENCE_S) == 0) == succeeds, self.output
        assert "Traceback" not in self.output, self.output
        return self.output


class Cluster:
    """A head that only drives, and workers of one core."""

    def __init__(self, switch, logs):
        self.switch, self.logs, self.head = switch, logs, switch.add_host()
        self.workers = []
        switch.variables.update(
            SPARK_MASTER=f"spark://{self.head.address}:7077",
            RAY_ADDRESS=f"{self.head.address}:6379",
            RAY_API_SERVER_ADDRESS="http://127.0.0.1:8265",
        )
        self.head.variables |= switch.variables

    def start(self, command, host=None, **variables):
        log = self.logs / f"{len(list(self.logs.iterdir())):02}.log"
        return Job(host or self.head, command, log, **variables)

    def submit(self, command, **variables):
        """From the head. In a Ray job's copy of the code, each host would compile the kernels."""
        joining = f"{command.removeprefix(SUBMIT)} --ray-address $RAY_ADDRESS"
        return self.start(joining, **variables)

    def start_servers(self, minio):
        keys = "MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY"
        command = f"{keys} MINIO_UPDATE=off MINIO_BROWSER=off {minio} server /run/s3"
        store = self.start(command, self.switch)
        head = self.start_ray(self.head, "--head --num-cpus 0 --include-dashboard False")
        store.run_until_it_says("API:")
        request("create_bucket", "vico")
        head.run_until_it_says("Ray runtime started")

    def start_ray(self, host, options, **variables):
        command = f"ray start --block --node-ip-address {host.address} {options}"
        return self.start(f"{command} --object-store-memory 100000000", host, **variables)

    def fill(self, **variables):
        """Replace the workers that are gone. New ones have other addresses and empty disks."""
        new = [self.switch.add_host() for _ in range(2 - len(self.workers))]
        self.workers += new
        options = "--address $RAY_ADDRESS --num-cpus 1"
        for job in [self.start_ray(host, options, **variables) for host in new]:
            job.run_until_it_says("Ray runtime started")

    def lose(self, host):
        self.workers.remove(host)
        host.destroy()


@pytest.fixture(scope="module")
def hosts(find_program, tmp_path_factory):
    if not are_allowed():
        pytest.skip("needs the right to make namespaces, and iproute2")
    dropped = "SPARK_", "PYSPARK_", "RAY_", "GLOO_", "VICO_", "PYTEST_"
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(dropped) and not name.upper().endswith("_PROXY")
    }
    assert variables["AWS_EC2_METADATA_DISABLED"] == "true"
    variables |= {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONUNBUFFERED": "1",
        "AWS_ENDPOINT_URL": f"http://{SWITCH_ADDRESS}:9000",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled://",
        "RAY_health_check_period_ms": "500",  # A refusal counts sooner. Silence takes as long.
        "RAY_worker_niceness": "0",  # Or other tests starve the workers.
        "RAY_idle_worker_killing_time_threshold_ms": "600000",
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "PYSPARK_PYTHON": sys.executable,
    }
    minio, switch = find_program("minio", "minio-server"), Switch(variables)
    try:
        with switch.entered(), pytest.MonkeyPatch.context() as patch:
            patch.setenv("AWS_ENDPOINT_URL", variables["AWS_ENDPOINT_URL"])
            cluster = Cluster(switch, tmp_path_factory.mktemp("logs"))
            cluster.start_servers(minio)
            yield cluster
    finally:
        switch.destroy()


@pytest.fixture
def cluster(hosts):
    hosts.fill()
    return hosts


def documented(number, out):
    """One of the four commands of the manual's first example, with another --out."""
    text = re.search(r"```sh\n(.*?)```", (ROOT / "docs/clusters.md").read_text(), re.S)[1]
    return re.sub(r"--out \S+", f"--out {RUNS}/{out}", text.split("\n\n")[number]).strip()


COUNT, TRAIN, SWEEP = range(3)


@pytest.fixture(scope="module")
def counts(hosts):
    """Counted by this process, and so undisturbed."""
    sample = write_sample("s3://vico/data/sample")
    return vico.count(sample.annotations, f"{RUNS}/counts", taxonomy=sample.taxonomy)


def train(cluster, out, **variables):
    return cluster.submit(f"{documented(TRAIN, out)} --steps {STEPS}", **variables)


@pytest.fixture(scope="module")
def model(hosts, counts):
    hosts.fill()
    train(hosts, "model").finish()
    return vico.load(f"{RUNS}/model")


@pytest.fixture(scope="module")
def leaderboard(hosts, counts):
    hosts.fill()
    hosts.submit(documented(SWEEP, "sweep")).finish()
    return scores_of("sweep")


def scores_of(sweep):
    records = json.loads(storage.read_bytes(f"{RUNS}/{sweep}/leaderboard.json"))
    best = vico.load(f"{RUNS}/{sweep}/best").vectors.tolist()
    return [(record["swept"], record["validation"]) for record in records], best


def keys(out, pattern):
    pages = objects.pages(f"vico/runs/{out}")
    found = (one["Key"] for page in pages for one in page.get("Contents", ()))
    return [f"s3://vico/{key}" for key in found if re.search(pattern, key)]


def test_counting_outlives_a_host_and_ends_when_none_is_left(hosts, counts):
    master = "org.apache.spark.deploy.master.Master"
    hosts.start(f"spark-class {master}", **hosts.head.spark).run_until_it_says("ALIVE")
    workers = [hosts.switch.add_host() for _ in range(2)]
    command = "spark-class org.apache.spark.deploy.worker.Worker --cores 1 --work-dir /run/spark"
    for job in [hosts.start(f"{command} $SPARK_MASTER", one, **one.spark) for one in workers]:
        job.run_until_it_says("Successfully registered")

    job = hosts.start(documented(COUNT, "counts-2"), **hosts.head.spark)
    busy = job.run_until(lambda: [one for one in workers if one.processes("pyspark.daemon")])
    busy[0].destroy()
    job.finish()
    disturbed = vico.load_counts(f"{RUNS}/counts-2")
    assert disturbed.words == counts.words
    assert not any((disturbed.matrix(name) != counts.matrix(name)).nnz for name in counts.types)

    next(one for one in workers if one is not busy[0]).destroy()
    job = hosts.start(documented(COUNT, "counts-3"), VICO_CLUSTER_WAIT_S="1", **hosts.head.spark)
    assert "error: For 1 s the cluster has lacked a free executor" in job.finish(succeeds=False)
    assert not keys("counts-3", "")


def test_training_outlives_a_lost_host_and_a_brief_cut(cluster, model):
    job = train(cluster, "model-2")
    job.run_until(lambda: keys("model-2", "state.json"))
    cluster.lose(cluster.workers[0])
    job.run_until_it_says("The cluster lacks room for 2 worker(s)")
    cluster.fill()
    job.run_until_it_says("A worker was lost and replaced")
    cluster.switch.cut_off(cluster.workers[0])
    time.sleep(2)
    assert not keys("model-2", "manifest.json")
    cluster.switch.reconnect(cluster.workers[0])
    assert int(re.search(r"Resuming at step (\d+)", job.finish())[1]) > 0
    assert np.array_equal(vico.load(f"{RUNS}/model-2").vectors, model.vectors)


def test_training_ends_if_a_host_is_not_replaced_and_then_resumes(cluster, model):
    job = train(cluster, "model-3", VICO_CLUSTER_WAIT_S="3")
    job.run_until(lambda: keys("model-3", "state.json"))
    cluster.lose(cluster.workers[1])
    assert "error: For 3 s the cluster has lacked room" in job.finish(succeeds=False)
    cluster.fill()
    assert "Resuming from the checkpoint" in train(cluster, "model-3").finish()
    assert np.array_equal(vico.load(f"{RUNS}/model-3").vectors, model.vectors)


def test_a_sweep_outlives_a_lost_host(cluster, leaderboard):
    job = cluster.submit(documented(SWEEP, "sweep-2"))
    job.run_until(lambda: keys("sweep-2", "/data-"))
    cluster.lose(cluster.workers[0])
    job.finish()
    assert scores_of("sweep-2") == leaderboard


def test_one_ranks_error_stops_all_without_another_try(cluster, counts):
    cluster.lose(cluster.workers[0])
    cluster.fill(AWS_SECRET_ACCESS_KEY="wrong")
    try:
        output = train(cluster, "denied").finish(succeeds=False)
    finally:
        cluster.lose(cluster.workers[1])
    assert "access was denied" in output and "Training failed" not in output


def test_workers_compute_image_features_and_share_them_through_the_bucket(cluster, tmp_path):
    write_classes(tmp_path / "images")
    write_vectors(tmp_path / "vectors.txt")
    write_backbone(tmp_path / "backbone")
    shutil.copytree(tmp_path, f"/proc/{cluster.head.first.pid}/root/run/own")
    arguments = "/run/own/vectors.txt --images /run/own/images --backbone /run/own/backbone"
    arguments += " --task zero-shot --head prototypes --image-size 32 --seeds 1 --no-controls"
    cluster.submit(f"{SUBMIT} python -m vico_cli eval {arguments} --out {RUNS}/images").finish()

    def has_backbone(host):
        return Path(f"/proc/{host.first.pid}/root/run/home/.cache/vico/backbones").exists()

    assert any(map(has_backbone, cluster.workers)) and not has_backbone(cluster.head)
    assert keys("images", r"features/.*\.safetensors$")
    (row, *_) = json.loads(storage.read_bytes(f"{RUNS}/images/results.json"))["rows"]
    here = vico.evaluate(
        tmp_path / "vectors.txt",
        images=str(tmp_path / "images"),
        backbone=str(tmp_path / "backbone"),
        task="zero-shot",
        head="prototypes",
        image_size=32,
        no_controls=True,
    )
    assert [one["value"] for one in row["scores"].values()] == pytest.approx(
        [one.value for one in here.rows[0].scores.values()]
    )
