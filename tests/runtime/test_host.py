"""A call leaves the process as it found it."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

import vico
from tests.runtime import users_program
from vico import VicoError
from vico._runtime.host import left_as_found
from vico._runtime.ray_cluster import ray_session


@pytest.mark.parametrize("scenario", ["one-machine", "ray"])
def test_a_users_program_keeps_its_settings(scenario, tmp_path):
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")  # as in the scratch home
    variables = {"HOME": str(tmp_path), "PYTHONPATH": str(Path(vico.__file__).parents[1])}
    command = [sys.executable, users_program.__file__, scenario]
    result = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr


def test_the_draws_of_a_users_generator_are_not_undone():
    def sampled():
        images = ([f"label {n}", "cup"] for n in range(60) if random.random() < 0.5)
        return vico.count(images, no_wordnet=True).words

    random.seed(0)
    assert sampled() != sampled()


def test_a_call_that_lacks_a_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    counts = vico.count(users_program.IMAGES, no_wordnet=True)
    with pytest.raises(ModuleNotFoundError, match="ViCo's train extra"):
        vico.sweep({"train": {"held_out": 0.2}, "grid": {"dim": [4]}}, counts=counts)


def test_torch_is_imported_with_a_short_spin_unless_the_user_chose(monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    monkeypatch.setenv("KMP_BLOCKTIME", "7")
    with left_as_found():
        assert (os.environ["GOMP_SPINCOUNT"], os.environ["KMP_BLOCKTIME"]) == ("3000", "7")
    assert "GOMP_SPINCOUNT" not in os.environ


def test_a_ray_that_the_caller_imported_is_still_kept_to_loopback(monkeypatch):
    from ray._private import ray_constants

    def init(*_, **__):
        raise InterruptedError(ray_constants.ENABLE_RAY_CLUSTER)

    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr("ray.init", init)
    with pytest.raises(InterruptedError, match="False"), ray_session(None, 1, verbose=False):
        pass
    assert ray_constants.ENABLE_RAY_CLUSTER


def test_no_cluster_starts_if_rays_private_names_have_moved(monkeypatch):
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("it started"))
    with pytest.raises(VicoError, match="cannot keep Ray"), ray_session(None, 1, verbose=False):
        pass
