"""A GPU that torch lists and cannot use. Without a GPU, listing one makes exactly that."""

import pytest
import torch

from ray_train.settings import Resources
from ray_train.sweep import run as sweep
from ray_train.train import local_layout
from vico import VicoError
from vico._runtime import devices, ray_cluster
from vico_eval.images.vision.devices import pick_device

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU works")
TAKES_GPU = {
    "training": lambda device: local_layout(Resources(device=device)).gpus,
    "sweeps": lambda device: sweep._this_machine(Resources(device=device)).gpus,
    "image tasks": lambda device: pick_device(device).type == "cuda",
}


@pytest.fixture(autouse=True)
def listed_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(ray_cluster, "live_nodes", lambda: [ray_cluster.Node(2, gpus=1)])
    devices.usable_gpus.cache_clear()
    yield
    devices.usable_gpus.cache_clear()


@pytest.mark.parametrize("stage", TAKES_GPU)
def test_auto_falls_back_with_one_line_and_cuda_is_refused(stage, caplog):
    assert not TAKES_GPU[stage]("auto")
    assert not TAKES_GPU[stage]("auto")
    (line,) = caplog.messages
    assert line.startswith("Using the CPU, since the GPU cannot be used: ")
    assert "\n" not in line
    with pytest.raises(VicoError, match=r"--device cuda cannot use the GPU: \w"):
        TAKES_GPU[stage]("cuda")


def test_a_gpu_without_triton_serves_the_image_tasks_only(monkeypatch):
    ones = torch.ones(2, 2)
    monkeypatch.setattr(torch, "ones", lambda *_, device: ones)  # torch works, and Triton cannot
    assert TAKES_GPU["image tasks"]("auto")
    assert not TAKES_GPU["training"]("auto")
