from contextlib import suppress

import psutil


def kill_a_worker(parent):
    for process in parent.children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # Ray's idle processes come and go.
            if "RayTrainWorker" in " ".join(process.cmdline()):
                return process.kill()
    raise AssertionError("No Ray Train worker is running.")
