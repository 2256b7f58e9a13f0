"""The state of an unfinished run, kept under its output folder."""

import hashlib
import json
import time
from collections.abc import Mapping

from safetensors import SafetensorError
from safetensors import torch as safetensors
from torch import Tensor

from vico.errors import VicoError
from vico.io import storage

FOLDER = "checkpoints"
SHORTEST_INTERVAL_S = 1.0
MOST_TIME_SAVING = 0.03
MOST_WORK_LOST = 0.1


class Checkpoints:
    """Its folder is named after all that decides the result, so no other run can resume from it."""

    def __init__(self, out: str, identity: object) -> None:
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        self.folder = storage.join(out, FOLDER)
        self.name = f"run-{digest[:16]}"
        self.own_folder = storage.join(self.folder, self.name)
        self.uri = storage.join(self.own_folder, "state.safetensors")
        self._started = self._next_due = 0.0

    def of_other_runs(self) -> list[str]:
        return [name for name in storage.list_names(self.folder) if name != self.name]

    def remove(self) -> None:
        storage.remove_folder(self.own_folder if self.of_other_runs() else self.folder)

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Fill `state` from this run's checkpoint, if it has one, and start the clock."""
        self._started = time.monotonic()
        self._next_due = self._started + SHORTEST_INTERVAL_S
        if not storage.exists(self.uri):
            return
        try:
            saved = safetensors.load(storage.read_bytes(self.uri))
            for name, tensor in state.items():
                tensor.copy_(saved[name])
        except (SafetensorError, KeyError, RuntimeError) as error:
            raise VicoError(
                f"{self.uri} is damaged ({error}). Delete it to start again."
            ) from error

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_due

    def save(self, state: Mapping[str, Tensor]) -> None:
        before = time.monotonic()
        copies = {name: tensor.cpu() for name, tensor in state.items()}
        storage.write_bytes(self.uri, safetensors.save(copies))
        now = time.monotonic()
        self._next_due = now + max(
            SHORTEST_INTERVAL_S,
            (now - before) / MOST_TIME_SAVING,
            (now - self._started) * MOST_WORK_LOST,
        )
