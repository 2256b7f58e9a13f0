"""Changing the state of the process, which is put back if it may be a user's program."""

import logging
import os
import random
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

# torch reads these as it is imported. By default its idle threads spin for milliseconds, which
# makes training ten times slower as soon as another program takes one of the cores.
BRIEF_SPINNING = {"GOMP_SPINCOUNT": "3000", "KMP_BLOCKTIME": "0"}
# Set by the `vico` command on SIGTERM, which Python raises in the main thread only.
terminating = threading.Event()


@contextmanager
def left_as_found() -> Iterator[None]:
    """Around each public call: undoes what libraries do to the process as they load and start."""
    import multiprocessing

    import numpy as np

    with environment(BRIEF_SPINNING | dict(os.environ)), signals_kept(), ExitStack() as undo:
        undo.callback(setattr, sys, "excepthook", sys.excepthook)
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        if multiprocessing.get_start_method(allow_none=True) is None:  # Its first use fixes it.
            undo.callback(multiprocessing.set_start_method, None, force=True)
        yield


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set `variables`. Afterwards, undo that and any other change to the environment."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def signals_kept() -> Iterator[None]:
    """Spark takes over Ctrl-C as it starts, Ray SIGTERM, and Ray Tune SIGUSR1."""
    before = {number: signal.getsignal(number) for number in signal.valid_signals()}
    try:
        yield
    finally:
        for number, handler in before.items():
            if handler is not None and signal.getsignal(number) != handler:
                with suppress(ValueError):  # Only the main thread may, and then it made the change.
                    signal.signal(number, handler)


@contextmanager
def stops_deferred() -> Iterator[None]:
    """Ctrl-C or SIGTERM acts only after the block. A second one acts at once, lest it hang."""
    received: list[int] = []

    def defer(number: int, _: object) -> None:
        received.append(number)
        restore.close()

    try:
        with ExitStack() as restore:
            restore.enter_context(signals_kept())
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) is not None:  # None, from C, could not be put back.
                    with suppress(ValueError):  # Only the main thread gets signals.
                        signal.signal(number, defer)
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def quiet(logger_name: str) -> Iterator[None]:
    """Keep to a library's errors. Import it first, since it may set its own level as it loads."""
    logger = logging.getLogger(logger_name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def quiet_transformers() -> Iterator[None]:
    from transformers.utils import logging as library

    with quiet("transformers"), ExitStack() as undo:
        if library.is_progress_bar_enabled():
            library.disable_progress_bar()
            undo.callback(library.enable_progress_bar)
        yield


def hide_pandas() -> None:
    """For a process of our own that needs none. Arrow would import it, only to see that a list
    is no DataFrame, and that takes a fifth of a small count's time."""
    sys.meta_path.insert(0, _NoPandas())


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("This process does without pandas.", name=name)
