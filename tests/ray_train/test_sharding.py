"""One, two and three workers as bare gloo processes. Run as a script, this file is one of them."""

import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch

from ray_train.cluster.worker import Worker
from ray_train.data import groups
from ray_train.data.prepared import Prepared
from ray_train.fitting import large_steps
from ray_train.fitting.checkpoints import Checkpoints
from ray_train.fitting.fit import fit, make_loop
from ray_train.fitting.gradient_check import relative_errors
from ray_train.plan import make_plan
from ray_train.settings import TrainSettings


def stop_before_saving_step_30(progress):
    if progress.steps[-1:] == [30]:
        raise KeyboardInterrupt


def plan_of(counts):
    return make_plan(counts, TrainSettings(dim=6, held_out=0.1, steps=60))


def exchanged(worker):
    """Whether rows and sums of many sizes arrive, and whether they went through shared memory."""
    random, are_right = torch.Generator().manual_seed(0), []
    for rows in (1, 2, 7, 1000):
        whole = torch.randn(rows, 48, generator=random)
        wholes, ranges = (whole, whole[:, :16].bfloat16()), (range(rows), range(rows // 3, rows))
        tables = [torch.zeros_like(one) for one in wholes]
        for table, one in zip(tables, wholes, strict=True):
            table[worker.rank :: worker.world_size] = one[worker.rank :: worker.world_size]
        are_right.append(torch.equal(worker.all_reduce(tables[0].clone()), whole))
        worker.share_rows(list(zip(tables, ranges, strict=True)))
        are_right += [t[i].equal(one[i]) for t, one, i in zip(tables, wholes, ranges, strict=True)]
    return all(are_right), worker.world_size > 1 and worker._mailboxes is not None


def results_of(worker, counts, tiny, folder):
    plan = plan_of(counts)
    prepared = Prepared(plan, worker)
    # Three workers are interrupted. Then two, and last one, resume from their checkpoint.
    checkpoints, reports = Checkpoints(folder, "run"), []
    if worker.world_size == 3:
        checkpoints.is_due = lambda _: True
        with suppress(KeyboardInterrupt):
            fit(plan, prepared, checkpoints, stop_before_saving_step_30)
    checkpoints.is_due = lambda _: False
    others = {
        "paper": make_plan(counts, TrainSettings(recipe="paper", steps=60, dim=8, type_dim=8)),
        "two words": make_plan(tiny, TrainSettings(steps=100)),
    }
    return {
        "errors": relative_errors(plan, worker, torch.float32),
        "start": prepared.start(plan.settings),
        "state": [len(rows) for rows in make_loop(plan, prepared).state.per_word.values()],
        "fresh": fit(plan, prepared),
        "resumed": fit(plan, prepared, checkpoints, reports.append),
        "resumed at": reports[0].steps[-1],
    } | {name: fit(other, Prepared(other, worker)) for name, other in others.items()}


def work(counts, tiny, folder, rank):
    torch.set_num_threads(1)
    sys.modules[Checkpoints.__module__].MOST_FILE_BYTES = 0  # as for a large model
    sys.modules[Worker.__module__].BATCH_BYTES = 30_000  # likewise
    large_steps.PAIRS_PER_STEP = 600, 1000
    groups.RARE_TIERS, groups.BUSY_TOTAL = [(30, 1), (40, 2), (99, 4)], 10**9
    for size in range(3, rank, -1):
        meeting_place = f"file://{folder}/{size}"
        torch.distributed.init_process_group("gloo", meeting_place, world_size=size, rank=rank)
        results = results_of(Worker(rank, size), counts, tiny, folder)
        results["exchanged"] = exchanged(Worker(rank, size))
        with pytest.MonkeyPatch.context() as patch:
            if rank == 1:  # as if it were on another host
                patch.setattr("os.readlink", lambda _: "/some/other/file")
            results["exchanged apart"] = exchanged(apart := Worker(rank, size))
            if size == 2:
                results["apart"] = fit(plan_of(counts), Prepared(plan_of(counts), apart))
        Path(folder, f"{rank}-of-{size}").write_bytes(pickle.dumps(results))
        torch.distributed.destroy_process_group()


@pytest.fixture(scope="module")
def results(counts, write_counts, tmp_path_factory):
    """For each number of workers, what each found."""
    folder = tmp_path_factory.mktemp("workers")
    tiny = write_counts(folder / "tiny", {"context": np.array([[3, 2], [2, 5]])}, ["a", "b"])
    command = [sys.executable, __file__, counts, tiny, folder]
    processes = [subprocess.Popen([*command, str(rank)]) for rank in range(3)]
    try:
        assert [process.wait(300) for process in processes] == [0, 0, 0]
    finally:
        for process in processes:
            process.kill()
    return {
        size: [pickle.loads((folder / f"{rank}-of-{size}").read_bytes()) for rank in range(size)]
        for size in (1, 2, 3)
    }


@pytest.mark.parametrize("size", [1, 2, 3])
def test_every_workers_gradient_equals_autograds(results, size):
    assert max(error for found in results[size] for error in found["errors"].values()) < 1e-5


@pytest.mark.parametrize("size", [2, 3])
def test_workers_hold_their_own_words_only_and_make_one_workers_model(results, size):
    (alone,) = results[1]
    for rank, found in enumerate(results[size]):
        torch.testing.assert_close(found["start"], alone["start"][rank::size], atol=2e-2, rtol=0)
        assert set(found["state"]) == {len(alone["start"][rank::size])}
    ours, theirs = results[size][0]["fresh"], alone["fresh"]
    assert max(ours.pairs_per_worker) < 1.2 * theirs.pairs_per_worker[0] / size
    assert ours.arrays.vectors == pytest.approx(theirs.arrays.vectors, abs=0.2)
    for name, arrays in ours.arrays.types.items():
        for field in ("held_out", "frequency", "log_largest"):
            assert np.array_equal(getattr(arrays, field), getattr(theirs.arrays.types[name], field))
    for name in ("paper", "two words"):
        last_losses = (
            np.sum(found[name].progress.losses[-1]) for found in (results[size][0], alone)
        )
        assert next(last_losses) == pytest.approx(next(last_losses), rel=0.2, abs=0.02)


@pytest.mark.parametrize("size", [2, 3])
def test_shared_memory_and_the_network_carry_the_same(results, size):
    for found in results[size]:
        assert found["exchanged"] == (True, sys.platform == "linux")
        assert found["exchanged apart"] == (True, False)
    assert np.array_equal(*(results[2][0][name].arrays.vectors for name in ("fresh", "apart")))


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_checkpoint_resumes_with_any_number_of_workers(results, size):
    found, unbroken = results[size][0], results[3][0]["fresh"].arrays.vectors
    assert found["resumed at"] == 20
    assert found["resumed"].arrays.vectors == pytest.approx(unbroken, abs=0 if size == 3 else 0.1)


if __name__ == "__main__":
    work(*sys.argv[1:4], int(sys.argv[4]))
