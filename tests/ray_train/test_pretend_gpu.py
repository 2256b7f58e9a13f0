"""Whole runs on a pretended GPU, which like a real one will not mix with the host's tensors."""

from contextlib import suppress

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from ray_train.cluster.capacity import Layout
from ray_train.kernels import plain
from ray_train.plan import make_plan
from ray_train.settings import TrainSettings
from ray_train.train import InThisProcess, train_with
from vico import load

CUDA, CPU = torch.device("cuda"), torch.device("cpu")


def is_on_gpu(value):
    if isinstance(value, torch.Tensor):
        return hasattr(value.untyped_storage(), "is_on_gpu")
    return isinstance(value, torch.device) and value.type == "cuda"


class PretendGpu(TorchFunctionMode):
    """Its tensors are on the CPU, with a mark on their storage."""

    def __torch_function__(self, function, _types, arguments=(), keywords=None):
        given, name = (arguments, keywords or {}), function.__name__
        leaves = tree_leaves(given)
        if not any(map(is_on_gpu, leaves)):
            return function(*arguments, **given[1])
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cpu"):
            return {"device": CUDA, "is_cpu": False}[function.__self__.__name__]
        if name == "cpu":
            return arguments[0].clone()
        assert name not in ("numpy", "__array__"), "NumPy cannot read a GPU's memory."
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor) and leaf.dim()]
        assert name in ("to", "copy_") or all(map(is_on_gpu, tensors)), f"{name} mixes devices."
        arguments, keywords = tree_map(lambda x: CPU if isinstance(x, torch.device) else x, given)
        result = function(*arguments, **keywords)
        if name == "to" and not is_on_gpu(arguments[0]):
            result = result.clone()
        for made in tree_leaves(result) if name != "copy_" else ():
            if isinstance(made, torch.Tensor):
                made.untyped_storage().is_on_gpu = True
        return result


@pytest.fixture
def train_on_gpu(counts, monkeypatch):
    generator = torch.Generator
    monkeypatch.setattr(torch, "Generator", lambda _=None: generator())
    monkeypatch.setattr("ray_train.fitting.checkpoints.Checkpoints.is_due", lambda *_: True)
    for module in ("spectral", "large_steps"):
        monkeypatch.setattr(f"ray_train.fitting.{module}.kernels_for", lambda _: plain)

    def train(out, stops=False, **settings):
        def report_and_stop(progress):
            if progress.steps[-1:] == [20]:
                raise KeyboardInterrupt

        def fitter(plan, checkpoints, report):
            on_gpu = InThisProcess(Layout(1, 1, 1, gpus=1))
            return on_gpu(plan, checkpoints, report_and_stop if stops else report)

        plan = make_plan(counts, TrainSettings(steps=20, **settings))
        with PretendGpu(), suppress(KeyboardInterrupt):
            train_with(fitter, plan, out, overwrite=False)

    return train


def test_the_pretence_refuses_what_a_gpu_would():
    with PretendGpu():
        there = torch.ones(2).to(CUDA) * torch.tensor(2)
        assert there.cpu().numpy().tolist() == [2, 2]
        for mistake in there.numpy, lambda: there[:1] + torch.ones(1):
            with pytest.raises(AssertionError):
                mistake()


@pytest.mark.parametrize("settings", [{}, {"transform": "select"}, {"recipe": "paper"}])
def test_a_resumed_run_and_a_warm_start_keep_to_the_gpu(train_on_gpu, tmp_path, caplog, settings):
    caplog.set_level("INFO", "vico")
    train_on_gpu(tmp_path / "first", stops=True, **settings)
    train_on_gpu(tmp_path / "first", **settings)
    assert "Resuming from the checkpoint at step 10" in caplog.text
    train_on_gpu(tmp_path / "warm", warm_start=str(tmp_path / "first"), **settings)
    assert load(tmp_path / "warm").manifest.statistics["warm_start"]["median_cosine"] > 0.5
