import os
import subprocess
import sys

import pytest
import torch

from ray_train.cluster.worker import Worker
from ray_train.data.prepared import Prepared
from ray_train.fitting import large_steps
from ray_train.fitting.fit import Trainer
from ray_train.kernels import cpu as kernel_cpu
from ray_train.kernels.gradient_check import relative_errors
from ray_train.plan import make_plan
from ray_train.settings import TrainSettings

CASES = [
    TrainSettings(),
    TrainSettings(transform="select", type_dim={"*": 15, "context": 16}, weighting="glove", seed=1),
    TrainSettings(dim=7, type_dim=40, type_weight={"context": 2.5}, seed=2),
]


def errors_of(kernel, counts, settings, device="cpu"):
    plan = make_plan(counts, settings)
    trainer = Trainer(plan, Prepared(plan, Worker(device=torch.device(device))))
    model, streams = trainer.model, trainer.loop.add_gradient.streams
    torch.manual_seed(settings.seed)
    with torch.no_grad():
        model.biases.normal_()
    weights = trainer.loop.add_gradient.type_weights
    return relative_errors(large_steps.LargeSteps(model, streams, weights, kernel), step=1)


@pytest.mark.parametrize("settings", CASES)
@pytest.mark.parametrize("copies", [1, 3])
def test_cpu_gradient_matches_autograd(counts, monkeypatch, settings, copies):
    monkeypatch.setattr(large_steps, "NONZERO_PAIRS_PER_STEP", 700)
    monkeypatch.setattr(kernel_cpu, "gradient_copies", lambda words, pairs: copies)
    assert max(errors_of(kernel_cpu, counts, settings).values()) < 1e-5


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("settings", CASES)
def test_gpu_gradient_matches_autograd(counts, settings):
    from ray_train.kernels import gpu as kernel_gpu

    assert max(errors_of(kernel_gpu, counts, settings, "cuda").values()) < 1e-5


def test_gpu_gradient_matches_autograd_in_the_interpreter(counts):
    pytest.importorskip("triton")
    # A process of its own, because Triton chooses to interpret as it is imported.
    script = (
        "import runpy, sys; from ray_train.kernels import gpu as kernel_gpu;"
        "tests = runpy.run_path(sys.argv[1]);"
        "print(max(max(tests['errors_of'](kernel_gpu, sys.argv[2], case).values())"
        " for case in tests['CASES'][1:]))"
    )
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    worst = subprocess.check_output(
        [sys.executable, "-c", script, __file__, counts], env=environment
    )
    assert float(worst) < 1e-5


@pytest.mark.parametrize("hinge", [False, True])
def test_gpu_kernel_compiles_for_hopper(hinge):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from ray_train.kernels.gpu import tile_kernel

    constants = {"HINGE": hinge, "WIDTH": 64, "LANES": 64, "TILE": 32}
    kinds = dict.fromkeys(constants, "constexpr") | dict.fromkeys(["rows", "columns"], "*i32")
    kinds |= dict.fromkeys(["count", "copies", "words"], "i32")
    signature = {name: kinds.get(name, "*fp32") for name in tile_kernel.arg_names}
    source = triton.compiler.ASTSource(tile_kernel, signature, constants)
    assert "sm_90" in triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ptx"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_replayed_paper_step_equals_a_plain_one(counts):
    plan = make_plan(counts, TrainSettings(recipe="paper", learning_rate=0))
    loop = Trainer(plan, Prepared(plan, Worker(device=torch.device("cuda")))).loop
    gradients = []
    for step in (7, 8, 7):
        loop.step(step, loop.losses[0])
        gradients.append(loop.gradient.clone())
    torch.testing.assert_close(gradients[2], gradients[0])
    assert not torch.allclose(gradients[1], gradients[0])
