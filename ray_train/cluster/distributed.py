"""Running `fit` on several workers under Ray Train. Import it inside a Ray session."""

import functools
import pickle
import socket
import threading
import uuid
from collections.abc import Callable

import numpy as np
import ray
import ray.train
import torch
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.util.queue import Empty, Queue

from ray_train.cluster.capacity import Layout
from ray_train.cluster.worker import Worker
from ray_train.data.prepared import Prepared
from ray_train.fitting.checkpoints import Checkpoints
from ray_train.fitting.fit import Fitted, fit
from ray_train.fitting.loop import Progress
from ray_train.plan import Plan
from vico.errors import VicoError
from vico.io import storage

MOST_FAILURES = 3


def fit_on_ray(
    layout: Layout, plan: Plan, checkpoints: Checkpoints, report: Callable[[Progress], None]
) -> Fitted:
    # Not ray.train.report, which stops every worker until its next health check.
    messages = Queue(actor_options={"num_cpus": 0})
    filesystem, path = storage.locate(checkpoints.own_folder)
    trainer = TorchTrainer(
        functools.partial(_work, plan, layout.threads, checkpoints, messages),
        torch_config=_OwnProcessGroup(),
        scaling_config=ray.train.ScalingConfig(
            num_workers=layout.workers,
            use_gpu=bool(layout.gpus),
            resources_per_worker=dict(layout.bundle),
        ),
        run_config=ray.train.RunConfig(
            name=f"ray-{uuid.uuid4().hex}",  # Ray silently resumes a name that it has seen.
            storage_path=path,
            storage_filesystem=filesystem,
            failure_config=ray.train.FailureConfig(max_failures=MOST_FAILURES),
        ),
    )
    failures: list[Exception] = []

    def supervise() -> None:
        try:
            trainer.fit()
        except Exception as error:
            failures.append(error)

    # In the main thread, Ray would turn Ctrl-C into a successful exit.
    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    outcome: Fitted | VicoError | None = None
    # A mistake is not yet the end: if only one worker met it, Ray restarts them all.
    while not isinstance(outcome, Fitted) and (supervisor.is_alive() or not messages.empty()):
        try:
            pickled, buffers = messages.get(timeout=0.2)
        except Empty:
            continue
        message = pickle.loads(pickled, buffers=buffers)
        if isinstance(message, Progress):
            report(message)
        else:
            outcome = message
    supervisor.join()
    if isinstance(outcome, VicoError):
        raise outcome
    if outcome is None:
        cause = str(failures[0]).strip().splitlines()[-1]
        raise VicoError(f"Training failed {MOST_FAILURES + 1} times (see --verbose): {cause}")
    return outcome


def _work(plan: Plan, threads: int, checkpoints: Checkpoints, messages: Queue) -> None:
    context = ray.train.get_context()
    worker = Worker(context.get_world_rank(), context.get_world_size(), get_device())
    torch.set_num_threads(threads)
    _join_process_group(worker)
    send = functools.partial(_put, messages) if worker.rank == 0 else lambda _: None
    try:
        send(fit(plan, Prepared(plan, worker), checkpoints, send))
    except VicoError as mistake:  # Trying again would not help.
        _put(messages, mistake)
    torch.distributed.destroy_process_group()


def _put(messages: Queue, message: object) -> None:
    """Pickled, so that the queue's process need not import torch. Arrays are not copied for it."""
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    messages.put((pickled, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]))


def _join_process_group(worker: Worker) -> None:
    is_first = worker.rank == 0
    # Left to itself, torch's store listens on every interface, even in a run on one machine.
    listener = socket.create_server((ray.util.get_node_ip_address(), 0)) if is_first else None
    host, port = broadcast_from_rank_zero(listener and listener.getsockname())
    socket_fd, size = listener.detach() if listener else None, worker.world_size
    store = torch.distributed.TCPStore(host, port, size, is_first, master_listen_fd=socket_fd)
    backend = "nccl" if worker.device.type == "cuda" else "gloo"
    torch.distributed.init_process_group(backend, store=store, rank=worker.rank, world_size=size)


class _GpusOnly(Backend):
    share_cuda_visible_devices = True


class _OwnProcessGroup(TorchConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return _GpusOnly
