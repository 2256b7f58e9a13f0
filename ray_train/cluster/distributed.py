"""Running `fit` on several workers under Ray Train. Import it inside a Ray session."""

import functools
import os
import pickle
import socket
import threading
import uuid
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import psutil
import ray
import ray.train
import torch
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchTrainer, get_device
from ray.util.queue import Empty, Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ray_train.cluster.backend import OwnProcessGroup
from ray_train.cluster.capacity import Layout
from ray_train.cluster.worker import Worker
from ray_train.data.prepared import Prepared
from ray_train.fitting.checkpoints import Checkpoints
from ray_train.fitting.fit import Fitted, fit
from ray_train.fitting.loop import Progress
from ray_train.plan import Plan
from vico._runtime.ray_cluster import NodeWatch
from vico._runtime.ray_internals import without_datasets
from vico.errors import VicoError
from vico.io import storage
from vico.io.s3.client import UnreachableError

MOST_FAILURES = 3
_NO_RETRIES: dict[str, Any] = {"max_failures": 0, "controller_failure_limit": 0}
_NO_ROOM = "worker group startup timed out"  # The error's class is private to Ray.


def fit_on_ray(
    layout: Layout, plan: Plan, checkpoints: Checkpoints, report: Callable[[Progress], None]
) -> Fitted:
    """Ray's own retries would repeat a user's mistake, and wait for a lost node for ever."""
    # Not ray.train.report, which stops every worker until its next health check.
    # The queue is on this node, since any other may be lost.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    messages = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
    failures = 0
    while True:
        outcome = _follow(_trainer(layout, plan, checkpoints, messages), messages, report)
        if isinstance(outcome, Fitted):
            return outcome
        # A worker that cannot reach the bucket may only have been cut off for a while.
        if isinstance(outcome, VicoError) and not isinstance(outcome, UnreachableError):
            raise outcome
        failures += _NO_ROOM not in str(outcome)
        if failures > MOST_FAILURES:
            cause = str(outcome).strip().splitlines()[-1]
            raise VicoError(f"Training failed {failures} times (see --verbose): {cause}")
        NodeWatch(layout.bundle, layout.workers).wait()


def _trainer(layout: Layout, plan: Plan, checkpoints: Checkpoints, messages: Queue) -> TorchTrainer:
    filesystem, path = storage.locate(checkpoints.own_folder)
    trainer = TorchTrainer(
        functools.partial(_work, plan, layout.threads, checkpoints, messages),
        torch_config=cast(Any, OwnProcessGroup()),
        scaling_config=ray.train.ScalingConfig(
            num_workers=layout.workers,
            use_gpu=bool(layout.gpus),
            resources_per_worker=dict(layout.bundle),
        ),
        run_config=ray.train.RunConfig(
            name=f"ray-{uuid.uuid4().hex}",  # Ray silently resumes a name that it has seen.
            storage_path=path,
            storage_filesystem=filesystem,
            failure_config=ray.train.FailureConfig(**_NO_RETRIES),
        ),
    )
    return without_datasets(trainer)


def _follow(
    trainer: TorchTrainer, messages: Queue, report: Callable[[Progress], None]
) -> Fitted | Exception:
    """Run one group of workers. A worker's own word on the outcome comes before Ray's."""
    outcomes: list[Fitted | Exception] = []
    failures: list[Exception] = []

    def supervise() -> None:
        try:
            trainer.fit()
        except Exception as error:
            failures.append(error)

    # In the main thread, Ray would turn Ctrl-C into a successful exit.
    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    while supervisor.is_alive() or not messages.empty():
        try:
            pickled, buffers = messages.get(timeout=1)  # Asking takes time from the workers.
        except Empty:
            continue
        message = pickle.loads(pickled, buffers=buffers)
        if isinstance(message, Progress):
            report(message)
        else:
            outcomes.append(message)
        if isinstance(message, Fitted):
            supervisor.join()
    return [*outcomes, *failures, VicoError("Ray Train stopped. The same command resumes.")][0]


def _work(plan: Plan, threads: int, checkpoints: Checkpoints, messages: Queue) -> None:
    context = ray.train.get_context()
    worker = Worker(context.get_world_rank(), context.get_world_size(), get_device())
    torch.set_num_threads(threads)
    if worker.device.type == "cuda":
        torch.cuda.set_device(worker.device)  # NCCL and Triton use the current one.
    _join_process_group(worker)
    send = functools.partial(_put, messages) if worker.rank == 0 else lambda _: None
    try:
        send(fit(plan, Prepared(plan, worker), checkpoints, send))
    except VicoError as mistake:
        _put(messages, mistake)
        raise  # so that Ray stops the other workers, which NCCL would keep waiting
    torch.distributed.destroy_process_group()


def _put(messages: Queue, message: object) -> None:
    """Pickled, so that the queue's process need not import torch. Arrays are not copied for it."""
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    messages.put((pickled, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]))


def _join_process_group(worker: Worker) -> None:
    is_first, address = worker.rank == 0, ray.util.get_node_ip_address()
    # Gloo would listen where the host's name points, which on Debian and Ubuntu is loopback.
    for interface, its_addresses in psutil.net_if_addrs().items():
        if any(one.address == address for one in its_addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    # Left to itself, torch's store listens on every interface, even in a run on one machine.
    listener = socket.create_server((address, 0)) if is_first else None
    host, port = broadcast_from_rank_zero(listener and listener.getsockname())
    socket_fd, size = listener.detach() if listener else None, worker.world_size
    store = torch.distributed.TCPStore(host, port, size, is_first, master_listen_fd=socket_fd)
    backend = "nccl" if worker.device.type == "cuda" else "gloo"
    torch.distributed.init_process_group(backend, store=store, rank=worker.rank, world_size=size)
