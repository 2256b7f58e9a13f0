"""Following a job in another process, and finding the moment at which to disturb it."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from ray_train.fitting.checkpoints import SHORTEST_INTERVAL_S

PATIENCE_S = 300  # Nothing takes that long, even on a busy machine.
CHECKPOINT = r"PUT \S+/state\.json"


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


class Job:
    def __init__(self, process, log):
        self.process, self.log = process, log

    @classmethod
    def of_vico(cls, arguments, log, **variables):
        command = [sys.executable, "-m", "vico_cli", *map(str, arguments)]
        with open(log, "w") as output:
            options = {"stdout": output, "stderr": output, "process_group": 0}
            return cls(subprocess.Popen(command, env=os.environ | variables, **options), log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(PATIENCE_S)

    @property
    def output(self):
        return self.log.read_text()

    @property
    def has_ended(self):
        return self.process.poll() is not None

    def run_until(self, condition):
        wait_until(lambda: condition() or self.has_ended)
        assert condition(), self.output

    def run_until_it_says(self, text):
        self.run_until(lambda: text in self.output)

    def run_to(self, hold):
        """The address from which the held request came."""
        self.run_until(lambda: hold.client)
        return hold.client

    def finish(self, status=0):
        wait_until(lambda: self.has_ended)
        assert self.process.returncode == status and "Traceback" not in self.output, self.output
        return self.output


def make_a_checkpoint_due(exchange):
    """A front's behaviour. Workers that were kept waiting at the start save at their tenth step."""
    if re.search(r"HEAD \S+/state\.json", exchange.line):
        time.sleep(SHORTEST_INTERVAL_S + 0.1)


def kill_a_worker(parent):
    for process in parent.children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # Ray's idle processes come and go.
            if "RayTrainWorker" in " ".join(process.cmdline()):
                return process.kill()
    raise AssertionError("No Ray Train worker is running.")


def listens_only_on_loopback(parent):
    addresses = set()
    for process in parent.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            addresses |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
    return addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True
