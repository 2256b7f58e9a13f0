"""Jobs as teams run them, on the one cluster that infra/loopback.sh starts."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import boto3
import numpy as np
import psutil
import pytest

import vico
from tests.workers import kill_a_worker
from vico.io import storage

ROOT = Path(__file__).parents[2]
RUNS = "s3://vico/runs"
LABELS = "s3://vico/data/sample/categories.tsv"


@pytest.fixture(scope="module")
def cluster(s3_server, tmp_path_factory):  # s3_server, since it knows what to do without MinIO
    folder = tmp_path_factory.mktemp("cluster")
    script = subprocess.Popen(
        [ROOT / "infra/loopback.sh", folder],
        env=os.environ | {"VICO_BIN": str(Path(sys.executable).parent)},
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        assert script.stdout.readline().startswith("Ready")
        listing = subprocess.check_output(
            ["bash", "-c", "source ./env && env -0"], cwd=folder, text=True
        )
        with pytest.MonkeyPatch.context() as patch:
            for name, _, value in (line.partition("=") for line in listing.split("\0")):
                if name.startswith(("AWS_", "RAY_", "SPARK_", "PYSPARK_")) or name == "PATH":
                    patch.setenv(name, value)
            yield psutil.Process(script.pid)
        servers = psutil.Process(script.pid).children(recursive=True)
    finally:
        script.terminate()
        script.wait(60)
    wait_until(lambda: not any(map(is_running, servers)), 20)


@pytest.fixture(scope="module")
def documented(cluster):
    """Run the commands of the manual's first example."""
    commands = re.search(r"```sh\n(.*?)```", (ROOT / "docs/clusters.md").read_text(), re.S)[1]
    result = subprocess.run(
        ["bash", "-ec", commands], cwd=ROOT, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def keys_under(uri):
    prefix = uri.removeprefix("s3://vico/") + "/"
    listing = boto3.Session().client("s3").list_objects_v2(Bucket="vico", Prefix=prefix)
    return [entry["Key"].removeprefix(prefix) for entry in listing.get("Contents", [])]


def test_the_documented_commands_end_in_reports_in_the_bucket(documented):
    assert "Traceback" not in documented
    assert len(vico.load(f"{RUNS}/model").manifest.statistics["pairs_per_worker"]) == 2
    assert not [key for key in keys_under(f"{RUNS}/model") if "checkpoints" in key]

    records = json.loads(storage.read_bytes(f"{RUNS}/sweep/leaderboard.json"))
    assert [record["rank"] for record in records] == [1, 2, 3, 4]
    winner = vico.load(records[0]["models"][0])
    assert np.array_equal(vico.load(f"{RUNS}/sweep/best").vectors, winner.vectors)
    assert b"Leaderboard" in storage.read_bytes(f"{RUNS}/sweep/report.html")
    assert b"V-measure" in storage.read_bytes(f"{RUNS}/scores/report.html")


def test_evaluation_ran_as_ray_tasks_and_agrees_with_one_process(documented, tmp_path):
    from ray.util.state import list_tasks

    from vico_eval.evaluation import evaluate
    from vico_eval.registry import EvalSettings

    tasks = list_tasks(filters=[("func_or_class_name", "=", "_score")], limit=1000)
    assert len({task.job_id for task in tasks}) == 2, "the sweep's and the evaluation's"

    (row, *_) = json.loads(storage.read_bytes(f"{RUNS}/scores/results.json"))["rows"]
    models = [f"{RUNS}/model", f"{RUNS}/sweep/best"]
    here = evaluate(models, tmp_path, EvalSettings(labels=LABELS, task="clustering"))
    assert {name: score.value for name, score in here.rows[0].scores.items()} == pytest.approx(
        {name: score["value"] for name, score in row["scores"].items()}
    )


def test_a_job_runs_the_code_that_it_carries(documented):
    code = "import vico_eval, ray_train; print(vico_eval.__file__, ray_train.__file__)"
    command = ["ray", "job", "submit", "--working-dir", ".", "--", "python", "-c", code]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    assert re.search(r"working_dir_files/\w+/vico_eval/\S+ \S+working_dir_files/", printed), printed


def test_servers_listen_only_on_loopback_and_want_their_secret(cluster):
    import requests

    addresses = set()
    for process in cluster.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            addresses |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    with requests.Session() as session:
        session.trust_env = False
        assert session.get(f"{os.environ['RAY_API_SERVER_ADDRESS']}/api/jobs/").status_code == 401
        assert session.get(f"{os.environ['AWS_ENDPOINT_URL']}/vico").status_code == 403


def test_a_killed_worker_resumes_from_the_bucket(documented, cluster):
    out = f"{RUNS}/disturbed"
    command = ["vico", "train", f"{RUNS}/counts", "--workers", "2", "--steps", "1500", "--out", out]
    command += ["--ray-address", os.environ["RAY_ADDRESS"]]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: any("state." in key for key in keys_under(out)))
        kill_a_worker(cluster)
        messages = process.communicate(timeout=300)[1]
    assert process.returncode == 0, messages
    assert int(re.search(r"replaced. Resuming at step (\d+)", messages)[1]) > 0
    assert not [key for key in keys_under(out) if "checkpoints" in key]


def test_more_than_the_cluster_has_fails_with_both_numbers(documented, vico_command):
    where = ["--out", f"{RUNS}/large", "--ray-address", os.environ["RAY_ADDRESS"]]
    sweep = ["sweep", ROOT / "examples/quick.toml", "--counts", f"{RUNS}/counts", *where]
    message = vico_command(*sweep, "--workers", "999", succeeds=False).stderr
    assert re.search(r"999 (worker|GPU).* the cluster has \d+", message)


def test_the_bucket_policy_allows_training_and_no_writing_elsewhere(documented, monkeypatch):
    from ray_train.plan import make_plan
    from ray_train.settings import Resources, TrainSettings
    from ray_train.train import train

    text = (ROOT / "infra/bucket-policy.json").read_text().replace("amzn-s3-demo-bucket", "vico")
    policy = json.loads(text)
    policy["Statement"] = [one for one in policy["Statement"] if one["Effect"] == "Allow"]
    for statement in policy["Statement"]:
        del statement["Principal"]
    sts = boto3.Session().client("sts", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    role = {"RoleArn": "arn:aws:iam::111122223333:role/vico-job", "RoleSessionName": "test"}
    keys = sts.assume_role(Policy=json.dumps(policy), **role)["Credentials"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])

    plan = make_plan(f"{RUNS}/counts", TrainSettings(steps=10))
    for overwrite in False, True:
        train(plan, f"{RUNS}/restricted", Resources(device="cpu"), overwrite=overwrite)
    assert storage.read_bytes(LABELS)
    with pytest.raises(vico.VicoError, match="denied"):
        storage.write_bytes(LABELS, b"")
