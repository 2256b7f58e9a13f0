"""Connecting to a Ray cluster, or starting a private one that stays on this machine."""

import logging
import os
import secrets
import socket
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from vico._runtime.host import environment, signals_kept
from vico._runtime.shortage import Shortage, wait_s
from vico.errors import VicoError
from vico.io import local_files, storage

log = logging.getLogger("vico")

EMBEDDED_ENVIRONMENT = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name: keep to 127.0.0.1 everywhere.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_idle_worker_killing_time_threshold_ms": "600000",  # Or each trial's scoring starts anew.
    "RAY_worker_niceness": "0",  # At Ray's 15, a busy program leaves a worker 3% of its core.
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
QUIET_ENVIRONMENT = {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
TRAIN_ENVIRONMENT = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",  # A check slows workers, but shows that they ended.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # A process, whose warnings nothing here reads.
}
SCRATCH_BYTES = 100 << 20  # With less, Ray hangs as it starts.

Bundle = Mapping[str, float]  # CPUs and GPUs on one node, under Ray's names


class Node(NamedTuple):
    cpus: int
    gpus: int = 0
    memory_bytes: int = 0  # 0 if unknown


class Capacity(NamedTuple):
    nodes: Sequence[Node]
    place: str  # for messages, such as "this machine"
    may_grow: bool = False  # by nodes of unknown size

    @property
    def gpus(self) -> int:
        return sum(node.gpus for node in self.nodes)


def cluster_address(asked: str | None) -> str | None:
    """The cluster that the user named, or whose job this process is."""
    is_job = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
    return asked or (os.environ.get("RAY_ADDRESS", "auto") if is_job else None)


def require_lasting(out: storage.Uri) -> None:
    if "working_dir_files" in Path(storage.absolute(out)).parts:
        raise VicoError(
            f"{out} is in this Ray job's copy of the working folder, which Ray deletes. "
            "Give --out an s3:// address, or an absolute path that all nodes share."
        )


@contextmanager
def ray_session(address: str | None, cpus: int, verbose: bool) -> Iterator[None]:
    """Use the caller's session, else join `address`, else run a cluster of `cpus` for the block."""
    defaults = TRAIN_ENVIRONMENT | ({} if verbose else QUIET_ENVIRONMENT)
    with environment(defaults | dict(os.environ)), ExitStack() as stack:
        import ray

        if not ray.is_initialized():
            stack.callback(logging.getLogger("ray").setLevel, logging.getLogger("ray").level)
            options: dict[str, Any] = {"log_to_driver": verbose}
            options["logging_level"] = logging.INFO if verbose else logging.CRITICAL
            with signals_kept():  # On SIGTERM, Ray's own handler prints a native stack dump.
                if address:
                    stack.callback(ray.shutdown)
                    _join(address, options)
                else:
                    _start(stack, cpus, options)
        yield


def _join(address: str, options: Mapping[str, Any]) -> None:
    import ray

    if "://" in address:
        raise VicoError(
            "--ray-address takes the head's HOST:PORT, on a machine of the cluster. "
            "From elsewhere, use: ray job submit --working-dir . -- python -m vico_cli ..."
        )
    try:
        host, _, port = address.rpartition(":")
        if host:  # Ray would retry for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, **options)
    except (OSError, OverflowError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise VicoError(f"Cannot join the Ray cluster at {address}: {error}") from error


def _start(stack: ExitStack, cpus: int, options: Mapping[str, Any]) -> None:
    from vico._runtime.ray_internals import start_on_loopback

    local_files.require_room(tempfile.gettempdir(), SCRATCH_BYTES, "Ray", "TMPDIR")
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
        os.environ.pop(name, None)  # Or Ray Train asks that cluster about this one's workers.
    token = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}  # Or Ray writes one into the home folder.
    start_on_loopback(stack, EMBEDDED_ENVIRONMENT | token, num_cpus=cpus, **options)


def cluster_capacity() -> Capacity:
    """Ray does not tell how far a cluster can grow, but its launcher leaves that on the head."""
    if possible := launcher_nodes(Path.home() / "ray_bootstrap_config.yaml"):
        return Capacity(possible, "the cluster at its largest")
    is_managed = "RAY_CLOUD_INSTANCE_ID" in os.environ  # KubeRay sets it in each of its pods.
    return Capacity(live_nodes(), "the cluster", may_grow=is_managed)


def live_nodes() -> list[Node]:
    import ray

    return [_sized(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def launcher_nodes(path: Path) -> list[Node]:
    import yaml

    cluster = (path.exists() and yaml.safe_load(path.read_bytes())) or {}
    nodes = []
    for name, kind in cluster.get("available_node_types", {}).items():
        most = kind.get("max_workers", cluster.get("max_workers", 0))
        nodes += [_sized(kind.get("resources", {}))] * (most + (name == cluster["head_node_type"]))
    return nodes


def _sized(resources: Bundle) -> Node:
    return Node(*(int(resources.get(name, 0)) for name in ("CPU", "GPU", "memory")))


class NodeWatch:
    """Ends a job whose lost nodes are not replaced. Nodes that are only busy still count."""

    def __init__(self, bundle: Bundle, count: int) -> None:
        self._cpus, self._gpus, self._count = bundle["CPU"], bundle["GPU"], count
        gpus = f" and {self._gpus:.2g} GPU" * bool(self._gpus)
        self._shortage = Shortage(f"room for {count} worker(s) of {self._cpus:g} CPU(s){gpus}")
        self._next_look = 0.0

    def check(self) -> None:
        """Call it as often as you like."""
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + 1
            self._shortage.observe(sum(map(self._places, live_nodes())) < self._count)

    def wait(self) -> None:
        with _asking_for({"CPU": self._cpus, "GPU": self._gpus}, self._count) as group:
            while not group.wait(timeout_seconds=1):
                self.check()

    def _places(self, node: Node) -> float:
        by_cpus = node.cpus // self._cpus
        return min(by_cpus, node.gpus // self._gpus) if self._gpus else by_cpus


def next_done(tasks: Iterable[Any], needs_gpu: bool) -> Any:
    """The first of these Ray tasks to end, as long as the cluster has a node for them."""
    import ray

    watch = NodeWatch({"CPU": 1, "GPU": needs_gpu}, 1)
    while not (done := ray.wait(list(tasks), timeout=1)[0]):
        watch.check()
    return done[0]


def wait_for_room(bundle: Bundle, count: int) -> None:
    """Return once `count` bundles are free together. Ray itself would wait for ever."""
    import ray

    with _asking_for(bundle, count) as group:
        if group.wait(timeout_seconds=2):
            return
        log.info(f"Waiting up to {wait_s():g} s for the cluster to grow or free up.")
        if not group.wait(timeout_seconds=wait_s()):
            free = ray.available_resources()
            raise VicoError(
                f"This needs {count * bundle['CPU']:g} CPU(s) and {count * bundle['GPU']:g} "
                f"GPU(s). The cluster still has only {free.get('CPU', 0):g} and "
                f"{free.get('GPU', 0):g} free."
            )


@contextmanager
def _asking_for(bundle: Bundle, count: int) -> Iterator[Any]:
    """A placement group. While it is pending, an autoscaler starts nodes for it."""
    import ray

    group = ray.util.placement_group([{name: n for name, n in bundle.items() if n}] * count)
    try:
        yield group
    finally:
        ray.util.remove_placement_group(group)
