"""Jobs as teams run them, on the one cluster that infra/loopback.sh starts."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import boto3
import psutil
import pytest

import vico
from tests.infra.cluster import IS_SLOW
from tests.infra.commands import EXAMPLE, RUNS
from tests.infra.hosts import ROOT, are_allowed
from tests.workers import PATIENCE_S, has_ended, listens_only_on_loopback, wait_until
from vico.io import storage

SAMPLE = "s3://vico/data/sample"
COUNTS, LABELS = f"{RUNS}/own-counts", f"{SAMPLE}/categories.tsv"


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
        script.wait(PATIENCE_S)
    wait_until(lambda: all(map(has_ended, servers)))


@pytest.fixture(scope="module")
def counts(cluster):
    return vico.count(f"{SAMPLE}/images.jsonl", COUNTS, taxonomy=f"{SAMPLE}/taxonomy.csv")


def test_the_documented_commands_end_in_reports_in_the_bucket(cluster):
    if are_allowed() and not IS_SLOW:
        pytest.skip("they run across three hosts instead, unless VICO_TEST_SLOW is set")
    command = ["bash", "-ec", f"exec 2>&1\n{EXAMPLE}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=1800)
    assert result.returncode == 0 and "Traceback" not in result.stdout, result.stdout
    assert b"Leaderboard" in storage.read_bytes(f"{RUNS}/sweep/report.html")
    assert b"V-measure" in storage.read_bytes(f"{RUNS}/scores/report.html")


def test_a_job_runs_the_code_that_it_carries(cluster):
    code = "import vico_eval, ray_train; print(vico_eval.__file__, ray_train.__file__)"
    command = ["ray", "job", "submit", "--working-dir", ".", "--", "python", "-c", code]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    assert re.search(r"working_dir_files/\w+/vico_eval/\S+ \S+working_dir_files/", printed), printed


def test_servers_listen_only_on_loopback_and_want_their_secret(cluster):
    import requests

    assert listens_only_on_loopback(cluster)
    with requests.Session() as session:
        session.trust_env = False
        assert session.get(f"{os.environ['RAY_API_SERVER_ADDRESS']}/api/jobs/").status_code == 401
        assert session.get(f"{os.environ['AWS_ENDPOINT_URL']}/vico").status_code == 403


def test_more_than_the_cluster_has_fails_with_both_numbers(counts, vico_command):
    where = ["--out", f"{RUNS}/large", "--ray-address", os.environ["RAY_ADDRESS"]]
    sweep = ["sweep", ROOT / "examples/quick.toml", "--counts", COUNTS, *where]
    message = vico_command(*sweep, "--workers", "999", succeeds=False).stderr
    assert re.search(r"999 (worker|GPU).* the cluster has \d+", message)


def test_the_bucket_policy_allows_training_and_no_writing_elsewhere(counts, monkeypatch):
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

    plan = make_plan(COUNTS, TrainSettings(steps=10))
    for overwrite in False, True:
        train(plan, f"{RUNS}/restricted", Resources(device="cpu"), overwrite=overwrite)
    assert storage.read_bytes(LABELS)
    with pytest.raises(vico.VicoError, match="denied"):
        storage.write_bytes(LABELS, b"")
