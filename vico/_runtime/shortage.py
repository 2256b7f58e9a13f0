"""Waiting for a cluster's machines, but not for ever, as Spark and Ray would."""

import logging
import math
import os
import time

from vico.errors import VicoError

log = logging.getLogger("vico")

WAIT_VARIABLE = "VICO_CLUSTER_WAIT_S"
DEFAULT_WAIT_S = 600


def wait_s() -> float:
    try:
        if 0 < (seconds := float(os.environ.get(WAIT_VARIABLE) or DEFAULT_WAIT_S)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise VicoError(f"{WAIT_VARIABLE} must be a positive number of seconds.")


class Shortage:
    """Times how long a running job has lacked what it `needs`."""

    def __init__(self, needs: str, quiet_s: float = 0) -> None:
        self.needs, self._quiet_s, self._wait_s = needs, quiet_s, wait_s()
        self._since: float | None = None
        self._is_announced = False

    def observe(self, is_short: bool) -> None:
        if not is_short:
            self._since, self._is_announced = None, False
            return
        self._since = self._since or time.monotonic()
        waited_s = time.monotonic() - self._since
        if waited_s > self._wait_s:
            raise VicoError(
                f"For {self._wait_s:g} s the cluster has lacked {self.needs}. Add machines and run "
                f"the same command, which resumes from any checkpoint. {WAIT_VARIABLE} is the wait."
            )
        if waited_s >= self._quiet_s and not self._is_announced:
            log.info(f"The cluster lacks {self.needs}. Waiting up to {self._wait_s:g} s.")
            self._is_announced = True
