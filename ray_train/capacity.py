"""Whether the machine or cluster has what a run asks for. Ray itself would wait for ever."""

import logging
from collections.abc import Mapping

from ray_train.settings import Resources
from vico.errors import VicoError

log = logging.getLogger("vico")

MOST_DEFAULT_THREADS = 8
WAIT_S = 600


def worker_bundle(
    resources: Resources, node_cpus: list[int], gpus: int, place: str
) -> dict[str, int]:
    """The CPUs and GPUs of each worker."""
    workers = resources.workers
    use_gpu = resources.device == "cuda" or (resources.device == "auto" and gpus > 0)
    if use_gpu and workers > gpus:
        raise VicoError(
            f"Training asks for {workers} GPU(s), one per worker, and {place} has {gpus}. "
            "Use fewer --workers, or --device cpu."
        )
    for threads in [resources.threads] if resources.threads else range(MOST_DEFAULT_THREADS, 0, -1):
        if sum(cpus // threads for cpus in node_cpus) >= workers:
            return {"CPU": threads, "GPU": int(use_gpu)}
    raise VicoError(
        f"Training asks for {workers} worker(s) of {threads} CPU(s) each, and {place} has "
        f"{sum(node_cpus)} CPU(s), at most {max(node_cpus, default=0)} on a node."
    )


def cluster_bundle(resources: Resources) -> dict[str, int]:
    """As `worker_bundle` on the joined cluster, once it has room for all workers."""
    import ray
    from ray._private.state import state  # Nothing public tells how far a cluster can grow.

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if limits := state.get_max_resources_from_cluster_config():
        # The nodes to come are of unknown size, so ask for little.
        node_cpus = [resources.threads or 1] * min(
            resources.workers, limits.get("CPU", 0) // (resources.threads or 1)
        )
        bundle = worker_bundle(
            resources, node_cpus, limits.get("GPU", 0), "the cluster at its largest"
        )
    else:
        node_cpus = [int(node.get("CPU", 0)) for node in nodes]
        gpus = sum(int(node.get("GPU", 0)) for node in nodes)
        bundle = worker_bundle(resources, node_cpus, gpus, "the cluster")
    _wait_for_room(bundle, resources.workers)
    return bundle


def _wait_for_room(bundle: Mapping[str, int], workers: int) -> None:
    import ray

    wanted = {name: float(amount) for name, amount in bundle.items() if amount}
    group = ray.util.placement_group([wanted] * workers)
    try:
        if group.wait(timeout_seconds=2):
            return
        log.info(f"Waiting up to {WAIT_S // 60} minutes for the cluster to grow or free up.")
        if not group.wait(timeout_seconds=WAIT_S):
            free = ray.available_resources()
            raise VicoError(
                f"Training asks for {workers * bundle['CPU']} CPU(s) and {workers * bundle['GPU']} "
                f"GPU(s). The cluster still has only {free.get('CPU', 0):g} and "
                f"{free.get('GPU', 0):g} free."
            )
    finally:
        ray.util.remove_placement_group(group)
