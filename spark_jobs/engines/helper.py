"""Another Python process that reads splits, since parsing JSON or XML holds the interpreter's lock.

It is not from `multiprocessing`, which would fork a program that has threads, or run the caller's
script again. It exits when its standard input closes, and so cannot outlive a killed job for long.
"""

import gc
import os
import pickle
import subprocess
import sys
import traceback
from contextlib import suppress
from typing import Any

from spark_jobs.engines.pieces import Stored, stored_in
from vico._runtime.host import hide_pandas
from vico.errors import VicoError


class Helper:
    def __init__(self, path: str) -> None:
        """It leaves its pieces in the file at `path`."""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ
            | {
                "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
                "OPENBLAS_NUM_THREADS": "1",
            },
            start_new_session=True,  # Ctrl-C is the job's to handle
        )

    def prepare(self, deal: bytes) -> None:
        """With the pickled function that reads a split."""
        self._ask(deal)

    def deal(self, item: Any) -> list[tuple[int, Stored]]:
        if isinstance(answer := self._ask(item), BaseException):
            raise answer
        return list(answer)

    def close(self) -> None:
        with suppress(OSError, ValueError), self._process:
            self._process.kill()

    def _ask(self, question: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(question, self._process.stdin, protocol=5)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise VicoError(
                "A process that was counting stopped, perhaps for lack of memory."
            ) from None


def _serve(path: str) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing printed is taken for an answer
    gc.disable()
    hide_pandas()
    deal = pickle.loads(pickle.load(sys.stdin.buffer))
    answer: object = True
    with open(path, "wb") as file, suppress(EOFError):
        while True:
            pickle.dump(answer, answers)
            answers.flush()
            item = pickle.load(sys.stdin.buffer)
            try:
                answer = [(part, stored_in(file, piece)) for part, piece in deal(item)]
            except (VicoError, OSError, MemoryError, ImportError) as error:
                answer = error
            except Exception:
                answer = RuntimeError(traceback.format_exc())
            gc.collect(0)


if __name__ == "__main__":
    _serve(sys.argv[1])
