import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from ray_train import kernels
from ray_train.cluster.worker import Worker
from ray_train.data import groups
from ray_train.data.entries import pack
from ray_train.data.prepared import Prepared
from ray_train.fitting import large_steps
from ray_train.fitting.fit import make_loop
from ray_train.fitting.gradient_check import relative_errors
from ray_train.kernels import cpu, plain
from ray_train.plan import make_plan
from ray_train.settings import TrainSettings

CASES = [
    TrainSettings(),
    TrainSettings(transform="select", type_dim={"*": 15, "context": 16}, weighting="glove", seed=1),
    TrainSettings(dim=7, type_dim=40, type_weight={"context": 2.5}, seed=2),
]


def worst_error(chosen, counts, settings, dtype=torch.float32, worker=None, in_turns=True):
    """With rare words taking turns, and several blocks of entries."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(large_steps, "kernels_for", lambda _: chosen)
        if chosen not in (cpu, plain):  # as on a GPU, also when a CPU interprets its kernel
            patch.setattr(large_steps, "has_fast_bfloat16", lambda _: False)
        if in_turns:
            patch.setattr(large_steps, "PAIRS_PER_STEP", (600, 1000))
            patch.setattr(groups, "RARE_TIERS", [(30, 1), (40, 2), (99, 4)])
            patch.setattr(groups, "BUSY_TOTAL", 10**9)
        errors = relative_errors(make_plan(counts, settings), worker or Worker(), dtype)
    return max(errors.values())


@pytest.mark.parametrize("settings", CASES)
@pytest.mark.parametrize("chosen", [cpu, plain])
def test_gradient_matches_autograd(counts, monkeypatch, settings, chosen):
    monkeypatch.setattr(cpu, "FEWEST_SHARED_ENTRIES", 50)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    assert worst_error(chosen, counts, settings) < 1e-5


@pytest.mark.parametrize("is_fast", [False, True])
def test_gradient_in_bfloat16_is_within_its_rounding(counts, monkeypatch, is_fast):
    monkeypatch.setattr(large_steps, "has_fast_bfloat16", lambda _: is_fast)
    assert 1e-5 < worst_error(cpu, counts, CASES[0], torch.bfloat16) < 2e-2


def test_where_numba_cannot_compile_plain_pytorch_gives_the_same_start(counts, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("LLVM IR parsing error")

    plan = make_plan(counts, TrainSettings(dim=6))
    fast = Prepared(plan, Worker()).start(plan.settings)
    monkeypatch.setattr(cpu, "_gradient_rows", fail)
    monkeypatch.setattr(cpu, "_multiply_rows", fail)
    kernels.kernels_for.cache_clear()
    try:
        slow = Prepared(plan, Worker()).start(plan.settings)
    finally:
        kernels.kernels_for.cache_clear()
    torch.testing.assert_close(slow, fast, atol=5e-3, rtol=0)
    assert caplog.text.count("plain PyTorch, since Numba failed: LLVM IR") == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("settings", CASES)
def test_gpu_gradient_matches_autograd(counts, settings):
    from ray_train.kernels import gpu

    assert worst_error(gpu, counts, settings, worker=Worker(device=torch.device("cuda"))) < 1e-5


def test_gpu_gradient_matches_autograd_in_the_interpreter(counts):
    pytest.importorskip("triton")
    # A process of its own, because Triton chooses to interpret as it is imported.
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    subprocess.run([sys.executable, __file__, counts], env=environment, check=True)


def check_interpreted(counts):
    from ray_train.kernels import gpu

    gpu.FLOATS_PER_TILE *= 8  # The interpreter takes as long for a small tile as for a large one.
    assert worst_error(gpu, counts, CASES[1]) < 1e-5
    assert worst_error(gpu, counts, CASES[2], torch.bfloat16, in_turns=False) < 2e-2

    # A run that has diverged still writes to its own rows only.
    table, memory, loss = torch.full((4, 16), torch.nan), torch.zeros(4, 16), torch.zeros(())
    entries = torch.from_numpy(pack(np.array([2, 3]), np.array([0, 1])))
    gpu.add_gradient(entries, torch.ones(1), False, table, range(2, 4), memory[2:], loss)
    assert memory.isnan().any(1).tolist() == [False, False, True, True]


@pytest.mark.parametrize("hinge", [False, True])
def test_gpu_kernel_compiles_for_hopper(hinge):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from ray_train.kernels.gpu import tile_kernel

    constants = {"HINGE": hinge, "WIDTH": 64, "LANES": 64, "TILE": 32}
    kinds = dict.fromkeys(constants, "constexpr") | {"entries": "*i64", "table": "*bf16"}
    kinds |= dict.fromkeys(["count", "first", "stride"], "i32")
    signature = {name: kinds.get(name, "*fp32") for name in tile_kernel.arg_names}
    source = triton.compiler.ASTSource(tile_kernel, signature, constants)
    assert "sm_90" in triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ptx"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_replayed_paper_step_equals_a_plain_one(counts):
    plan = make_plan(counts, TrainSettings(recipe="paper", learning_rate=0))
    loop = make_loop(plan, Prepared(plan, Worker(device=torch.device("cuda"))))
    gradients = []
    for step in (7, 8, 7):
        loop.step(step, loop.losses[0])
        gradients.append(loop.model.vectors.grad.clone())
    torch.testing.assert_close(gradients[2], gradients[0])
    assert not torch.allclose(gradients[1], gradients[0])


if __name__ == "__main__":
    check_interpreted(sys.argv[1])
