"""The only use of Ray's private names, for what its options cannot do: keeping a cluster that
ViCo starts to this machine, and leaving out processes that only slow its start. If a name that
the cluster needs has moved, none is started."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, TypeVar

import ray

from vico._runtime.host import environment
from vico.errors import VicoError

Trainer = TypeVar("Trainer")


def start_on_loopback(stack: ExitStack, variables: Mapping[str, str], **options: Any) -> None:
    """Run `ray.init` under `variables`. Closing `stack` stops Ray and undoes every change."""
    try:
        from ray._private import ray_constants
        from ray._private.authentication_test_utils import reset_auth_token_state
        from ray._private.node import Node
        from ray.experimental.internal_kv import _internal_kv_put

        dashboard_key = ray_constants.DASHBOARD_ADDRESS, b""
        namespace = ray_constants.KV_NAMESPACE_DASHBOARD
        for owner, name, value in [
            # Ray read these two from the environment as it was imported.
            (ray_constants, "ENABLE_RAY_CLUSTER", False),
            (ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
            # Even with the dashboard and usage statistics off, it asks cloud metadata addresses.
            (Node, "start_api_server", _nothing),
            (Node, "start_monitor", _nothing),  # the autoscaler
            *([] if options["log_to_driver"] else [(Node, "start_log_monitor", _nothing)]),
        ]:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
    except (ImportError, AttributeError) as error:
        raise VicoError(
            f"ViCo cannot keep Ray {ray.__version__} to this machine ({error}). Install the train "
            "extra's version of Ray, or start a cluster yourself and give --ray-address."
        ) from error
    stack.callback(reset_auth_token_state)  # Ray keeps the first token that a process has seen.
    stack.enter_context(environment(variables))
    reset_auth_token_state()
    stack.callback(ray.shutdown)
    ray.init("local", include_dashboard=False, **options)
    # Ray Train would look for the dashboard's address for 40 s. An empty one fails at once.
    _internal_kv_put(*dashboard_key, namespace=namespace)


def without_datasets(trainer: Trainer) -> Trainer:
    """Keep Ray Train from starting a process for the Ray datasets that ViCo does not have."""
    if callbacks := getattr(trainer, name := "_create_default_callbacks", None):
        setattr(trainer, name, lambda: [c for c in callbacks() if "Datasets" not in str(type(c))])
    return trainer


def _nothing(*_: object, **__: object) -> None:
    pass
