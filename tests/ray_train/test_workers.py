"""Several workers under Ray Train, and their places on a cluster."""

from pathlib import Path

import joblib
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vico
from ray_train.cluster.capacity import Layout, lay_out
from ray_train.settings import Resources
from tests.workers import (
    CHECKPOINT,
    Job,
    kill_a_worker,
    listens_only_on_loopback,
    make_a_checkpoint_due,
)
from vico import VicoError
from vico._runtime.ray_cluster import Capacity, Node, launcher_nodes

needs_two_cores = pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")


@needs_two_cores
def test_a_killed_worker_is_replaced_on_a_private_cluster(counts, front, tmp_path, group_precision):
    """tests/infra/test_ray_hosts.py compares such a result with an undisturbed one."""
    (home := tmp_path / "home").mkdir()
    front.behaviour, saved = make_a_checkpoint_due, front.hold(CHECKPOINT)
    arguments = ["train", counts, "--workers", 2, "--device", "cpu", "--steps", 20]
    with Job.of_vico([*arguments, "--out", front.folder], tmp_path / "log", HOME=home) as job:
        job.run_to(saved)
        assert listens_only_on_loopback(psutil.Process(job.process.pid))
        kill_a_worker(psutil.Process(job.process.pid))
        front.reset()
        assert "A worker was lost and replaced. Resuming at step 10" in job.finish()
    assert len(job.output.splitlines()) <= 8, "Ray's own logs stay hidden"
    assert not list(home.iterdir())
    model = vico.load(front.folder)
    assert len(model.manifest.statistics["pairs_per_worker"]) == 2
    assert group_precision(model.words, model.vectors) > 0.95


def test_too_many_workers_fail_with_both_numbers(counts):
    with pytest.raises(VicoError, match=f"999 worker.*has {joblib.cpu_count()} CPU"):
        vico.train(counts, workers=999, device="cpu")


def laid_out(nodes, runs=1, runs_per_gpu=1, **resources):
    capacity = Capacity([Node(*node) for node in nodes], "it")
    return lay_out(Resources(**resources), capacity, runs, runs_per_gpu)


def test_workers_are_sized_to_fit_the_nodes():
    assert laid_out([[4], [6]], workers=3) == Layout(1, 3, threads=3, gpus=0)
    assert laid_out([[64, 2]], workers=2) == Layout(1, 2, threads=8, gpus=1)
    assert laid_out([[64], [4, 1]]) == Layout(1, 1, threads=4, gpus=1)
    with pytest.raises(VicoError, match=r"2 GPU.*has 1"):
        laid_out([[64, 1]], workers=2)
    with pytest.raises(VicoError, match=r"1 GPU.*has 0"):
        laid_out([[64]], device="cuda")
    with pytest.raises(VicoError, match=r"8 CPU.*at most 6"):
        laid_out([[4], [6]], threads=8)


def test_a_cluster_that_can_grow_is_not_refused():
    launched = Capacity(launcher_nodes(Path(__file__).parents[2] / "infra/ray-aws.yaml"), "it")
    assert lay_out(Resources(workers=4), launched) == Layout(1, 4, threads=8, gpus=1)
    with pytest.raises(VicoError, match=r"5 GPU.*has 4"):
        lay_out(Resources(workers=5), launched)
    unknown = Capacity([Node(0)], "it", may_grow=True)
    assert lay_out(Resources(workers=5, device="cuda"), unknown) == Layout(1, 5, 1, gpus=1)


def test_many_runs_share_cores_and_gpus():
    assert laid_out([[8]], runs=16) == Layout(8, 1, threads=1, gpus=0)
    assert laid_out([[8]], runs=2) == Layout(2, 1, threads=4, gpus=0)
    assert laid_out([[8, 1]], runs=16, runs_per_gpu=4) == Layout(4, 1, threads=2, gpus=0.25)
    assert laid_out([[8, 4]], runs=16, runs_per_gpu=4, workers=2) == Layout(2, 2, 2, gpus=1)


@settings(derandomize=True, database=None, deadline=None)
@given(
    nodes=st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2)), min_size=1, max_size=4),
    runs=st.integers(1, 20),
    workers=st.integers(1, 6),
    threads=st.none() | st.integers(1, 6),
)
def test_what_is_laid_out_can_all_be_placed_at_once(nodes, runs, workers, threads):
    try:
        layout = laid_out(nodes, runs, 4, workers=workers, threads=threads)
    except VicoError:
        return
    free = [list(node) for node in nodes]
    assert 1 <= layout.runs <= runs
    for _ in range(layout.runs * workers):
        node = next(n for n in free if n[0] >= layout.threads and n[1] >= layout.gpus)
        node[:] = node[0] - layout.threads, node[1] - layout.gpus
