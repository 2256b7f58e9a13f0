"""Connecting to a Ray cluster, or starting a private one that stays on this machine."""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from vico.errors import VicoError

EMBEDDED_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name: keep to 127.0.0.1 everywhere.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
QUIET_ENVIRONMENT = {"RAY_BACKEND_LOG_LEVEL": "fatal", "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}


def cluster_address(asked: str | None) -> str | None:
    """The cluster that the user named, or whose job this process is."""
    is_job = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
    return asked or (os.environ.get("RAY_ADDRESS", "auto") if is_job else None)


@contextmanager
def ray_session(address: str | None, cpus: int, verbose: bool) -> Iterator[None]:
    """Join the cluster at `address`; without one, run a cluster of `cpus` for this block."""
    with ExitStack() as stack:
        # Ray reads some of these as it is imported.
        stack.enter_context(_environment({} if address else EMBEDDED_ENVIRONMENT))
        stack.enter_context(_environment({} if verbose else QUIET_ENVIRONMENT))
        if not address:
            # Given no token, Ray would write one into the user's home folder.
            token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)
            stack.enter_context(_environment({"RAY_AUTH_TOKEN": token}))
        import ray

        if ray.is_initialized():
            yield
            return
        stack.callback(ray.shutdown)
        options: dict[str, Any] = {"log_to_driver": verbose}
        options["logging_level"] = logging.INFO if verbose else logging.CRITICAL
        if address:
            try:
                ray.init(address, **options)
            except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
                raise VicoError(f"Cannot join the Ray cluster at {address}: {error}") from error
        else:
            # Ray asks cloud metadata addresses unless its home has this file. Workers get the
            # real home back, since they need the user's credentials.
            scratch_home = stack.enter_context(tempfile.TemporaryDirectory())
            Path(scratch_home, "ray_bootstrap_config.yaml").write_text("{}")
            options["runtime_env"] = {"env_vars": {"HOME": str(Path.home())}}
            with _environment({"HOME": scratch_home}):
                ray.init("local", num_cpus=cpus, include_dashboard=False, **options)
        yield


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
