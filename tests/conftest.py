"""Settings and fixtures that every test folder shares."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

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


@pytest.fixture(scope="session", autouse=True)
def scratch_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("VICO_CACHE", "XDG_CACHE_HOME", "RAY_ADDRESS", "AWS_PROFILE"):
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
