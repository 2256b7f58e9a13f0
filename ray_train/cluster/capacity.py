"""Sharing out a machine or cluster among workers, and refusing what it can never hold."""

from dataclasses import replace
from typing import NamedTuple

from ray_train.settings import Resources
from vico._runtime.devices import falls_back, gpu_fault
from vico._runtime.ray_cluster import Bundle, Capacity, Node, wait_for_room
from vico.errors import VicoError

MOST_DEFAULT_THREADS = 8


class Layout(NamedTuple):
    """`runs` training runs at once, each of `workers` with `threads` and `gpus` apiece."""

    runs: int
    workers: int
    threads: int
    gpus: float

    @property
    def bundle(self) -> Bundle:
        return {"CPU": self.threads, "GPU": self.gpus}


def lay_out(
    resources: Resources, capacity: Capacity, runs: int = 1, runs_per_gpu: int = 1
) -> Layout:
    """Up to `runs` at once, and at least one. Spare cores become threads."""
    workers, gpus = resources.workers, capacity.gpus
    use_gpu = resources.device == "cuda" or (resources.device == "auto" and gpus > 0)
    if use_gpu and workers > gpus and not capacity.may_grow:
        raise VicoError(
            f"Training asks for {workers} GPU(s), one per worker, and {capacity.place} has {gpus}. "
            "Use fewer --workers, or --device cpu."
        )
    sharing = runs_per_gpu if workers == 1 else 1  # NCCL refuses two workers on one GPU.
    nodes = [node for node in capacity.nodes if node.gpus or not use_gpu]
    if capacity.may_grow:  # Ask little of the nodes to come.
        nodes += [Node(resources.threads or 1, use_gpu)] * (runs * workers)

    def runs_that_fit(threads: int) -> int:
        places = (
            min(node.cpus // threads, node.gpus * sharing if use_gpu else node.cpus)
            for node in nodes
        )
        return min(runs, sum(places) // workers)

    choices = [resources.threads] if resources.threads else range(MOST_DEFAULT_THREADS, 0, -1)
    threads = max(choices, key=runs_that_fit)
    if not runs_that_fit(threads):
        cpus = [node.cpus for node in nodes]
        raise VicoError(
            f"Training asks for {workers} worker(s) of {min(choices)} CPU(s) each, and "
            f"{capacity.place} has {sum(cpus)} CPU(s){' beside its GPUs' * use_gpu}, "
            f"at most {max(cpus, default=0)} on a node."
        )
    return Layout(runs_that_fit(threads), workers, threads, use_gpu / sharing)


def lay_out_on_cluster(
    resources: Resources, capacity: Capacity, runs: int = 1, runs_per_gpu: int = 1
) -> Layout:
    """Like `lay_out`, once the cluster has room for a run and one of its GPUs has been tried."""
    import ray

    layout = lay_out(resources, capacity, runs, runs_per_gpu)
    wait_for_room(layout.bundle, layout.workers)
    try_gpu = ray.remote(num_cpus=0, num_gpus=layout.gpus)(gpu_fault)
    if layout.gpus and falls_back(resources.device, ray.get(try_gpu.remote(True))):
        return lay_out_on_cluster(replace(resources, device="cpu"), capacity, runs)
    return layout
