"""Running the `vico` command or the spark-submit script: messages, signals and exit codes."""

import atexit
import gc
import io
import logging
import os
import signal
import sys

import typer

from vico._runtime.host import BRIEF_SPINNING, terminating
from vico.errors import explanation


class _StandardErrorHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar swaps the stream to keep lines above itself.
        print(record.getMessage(), file=sys.stderr)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which would print each uncollected object as a leak
        gc.freeze()


def _terminate(number: int, _: object) -> None:
    terminating.set()
    sys.exit(128 + number)


def run_app(app: typer.Typer) -> None:
    """Show the "vico" logger's messages, and end a mistake or a fault with one line."""
    log = logging.getLogger("vico")
    log.handlers, log.propagate = [_StandardErrorHandler()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A word may not fit the locale. By lines, a failure to print is raised where it happens.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    # As an exception, a scheduler's request to stop still removes the unfinished files.
    signal.signal(signal.SIGTERM, _terminate)
    os.environ.update(BRIEF_SPINNING | dict(os.environ))
    # Imports and WordNet make millions of lasting objects, which each collection would walk.
    gc.set_threshold(100_000, 50, 100)
    atexit.register(_skip_last_collection)
    try:
        app()
    except Exception as error:
        message = explanation(error)
        if message is None or os.environ.get("VICO_DEBUG"):
            raise
        try:
            sys.stdout.flush()
        except OSError:
            sys.stdout = None  # Or Python tries again as it exits, and reports that too.
        sys.exit(f"error: {message}")
    finally:
        if terminating.is_set():  # Inside one of its waits, Ray changes the status to 1.
            sys.exit(128 + signal.SIGTERM)
