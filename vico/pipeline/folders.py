"""Where a call writes when it is given no `out`."""

import os
import shutil
import tempfile
import weakref
from typing import TypeVar

from vico.io.storage import Uri

T = TypeVar("T")


class OutputFolder:
    """`out`, or else a temporary folder that lasts as long as the results in it."""

    def __init__(self, out: Uri | None) -> None:
        self.uri = tempfile.mkdtemp(prefix="vico-") if out is None else os.fspath(out)
        if out is None:
            weakref.finalize(self, _remove, self.uri, os.getpid())

    def kept_for(self, result: T) -> T:
        # Not as an attribute of the result, which may be pickled or copied.
        weakref.finalize(result, lambda folder: None, self)
        return result


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child inherits the finalizer.
        shutil.rmtree(folder, ignore_errors=True)
