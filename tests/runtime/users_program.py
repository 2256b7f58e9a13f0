"""A user's program, with settings of its own that no call of ViCo's may change.

python users_program.py SCENARIO
"""

import gc
import logging
import os
import random
import signal
import sys
from contextlib import contextmanager

import numpy as np

IMAGES = [[f"{room}{(i + k) % 6}" for k in range(3)] for room in "abc" for i in range(30)]
SMALL = {"no_wordnet": True, "dim": 4, "steps": 10}


def state():
    root = logging.getLogger()
    found = {
        "environment": dict(os.environ),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "excepthook": sys.excepthook,
        "root logger": (root.level, [*root.handlers], [*root.filters]),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "random": (random.getstate(), str(np.random.get_state())),
        "flushes denormals": sys.float_info.min / 2 == 0,
        "folder": os.getcwd(),
    }
    if torch := sys.modules.get("torch"):
        tiny = torch.ones(1 << 20, dtype=torch.int32).view(torch.float32)
        found["denormals that torch keeps"] = int((tiny * 2).view(torch.int32).count_nonzero())
        found["torch"] = torch.get_num_threads(), torch.get_rng_state().tolist()
    if numba := sys.modules.get("numba"):
        found["numba"] = numba.get_num_threads()
    for name in {"optuna", "ray"} & sys.modules.keys():
        found[name] = logging.getLogger(name).level
    return found


@contextmanager
def unchanged():
    before = state()
    yield
    after = state()
    assert not (changed := [name for name in before if before[name] != after[name]]), changed


def on_one_machine():
    sys.modules.update(dict.fromkeys(["ray", "pyspark", "optuna"]))  # the local extra
    with unchanged():
        import ray_train  # noqa: F401
        import vico
        import vico_eval  # noqa: F401

        first = vico.fit(IMAGES, threads=1, **SMALL)
        vico.evaluate(first)
    torch = sys.modules["torch"]
    torch.set_num_threads(2)
    torch.set_flush_denormal(True)
    with unchanged():
        assert np.array_equal(vico.fit(IMAGES, threads=1, **SMALL).vectors, first.vectors)


def with_ray():
    import optuna  # noqa: F401
    import ray

    import vico

    counts = vico.count(IMAGES, no_wordnet=True)
    definition = {"trials": 1, "train": {"dim": 4, "held_out": 0.2}, "optuna": {"steps": [10, 20]}}
    with unchanged():
        vico.sweep(definition, counts=counts, device="cpu")
    assert not ray.is_initialized()
    ray.init(num_cpus=1, include_dashboard=False)  # It must not inherit our cluster's token.
    with unchanged():
        vico.sweep(definition, counts=counts, device="cpu")
    assert ray.get(ray.remote(lambda: 7).remote()) == 7
    ray.shutdown()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: None)
    {"one-machine": on_one_machine, "ray": with_ray}[sys.argv[1]]()
