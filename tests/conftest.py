"""Settings and fixtures that every test folder shares."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from pathlib import Path

import pytest

from vico._runtime.host import BRIEF_SPINNING

os.environ.update(BRIEF_SPINNING)  # Test modules import torch before any call of ViCo's does.

# Without these, Ray and the AWS clients contact cloud metadata addresses.
LOOPBACK_ONLY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "SPARK_LOCAL_IP": "127.0.0.1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:18333",
    "AWS_ACCESS_KEY_ID": "dummykey",
    "AWS_SECRET_ACCESS_KEY": "dummysecret",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
}
OTHER_AWS_SETTINGS = ["AWS_PROFILE", "AWS_ENDPOINT_URL_S3", "AWS_SESSION_TOKEN"]
START_RAY = ("tests/infra/", "tests/ray_train/test_workers", "tests/ray_train/sweep/test_tuning")
# These stop real processes at a moment that they cannot choose. A second try is listed as RERUN.
KILL_PROCESSES = (*START_RAY, "tests/spark_jobs/test_processes")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays in one process. Ray's files share one, and go first, since they take longest."""
    items.sort(key=lambda item: not item.nodeid.startswith(START_RAY))
    for item in items:
        file = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group("ray" if file.startswith(START_RAY) else file))
        if file.startswith(KILL_PROCESSES):
            item.add_marker(pytest.mark.flaky(reruns=1))


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_reaches_children():
    """Tests started in the background would pass on their shell's deafness to it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def scratch_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("VICO_CACHE", "XDG_CACHE_HOME", "RAY_ADDRESS", *OTHER_AWS_SETTINGS):
            patch.delenv(name, raising=False)
        for name, value in (LOOPBACK_ONLY | {"HOME": str(home)}).items():
            patch.setenv(name, value)
        yield home


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("VICO_TEST_DATA"):
        pytest.skip("VICO_TEST_DATA is not set")
    return Path(os.environ["VICO_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def vico_command():
    """Run `vico` in its own process, as a user would."""

    def run(*arguments, succeeds=True, **options):
        command = [sys.executable, "-m", "vico_cli", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


class S3Server:
    """A real MinIO server on loopback, which a test may stop and start again."""

    def __init__(self, program, folder):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.url = f"http://{address}"
        self.command = [program, "server", str(folder), "--address", address, "--quiet"]

    def start(self):
        settings = {
            "MINIO_ROOT_USER": LOOPBACK_ONLY["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": LOOPBACK_ONLY["AWS_SECRET_ACCESS_KEY"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command, env=os.environ | settings, **quiet)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                direct.open(f"{self.url}/minio/health/cluster", timeout=5).close()
                return
            except OSError:
                time.sleep(0.1)
        self.stop()
        raise RuntimeError("MinIO did not start")

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def find_program():
    def find(name, package):
        tools = Path(sys.prefix, "tools", "bin")
        if not (program := shutil.which(name) or shutil.which(name, path=tools)):
            stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            stop(f"needs {name} (conda-forge's {package}) on PATH or in {tools}")
        return program

    return find


@pytest.fixture(scope="session")
def s3_server(scratch_home, find_program, tmp_path_factory):
    server = S3Server(find_program("minio", "minio-server"), tmp_path_factory.mktemp("minio"))
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server
    server.stop()


@pytest.fixture(scope="session")
def s3_bucket(s3_server):
    """The s3:// address of a bucket that all tests share; each uses a prefix of its own."""
    import boto3

    name = f"vico-{uuid.uuid4().hex[:8]}"
    boto3.Session().client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"
