"""The state of an unfinished run, kept under its output folder.

Each worker saves its own words. An index that names all the files is written last.
"""

import hashlib
import json
import math
import secrets
import time
from typing import NamedTuple

from safetensors import SafetensorError
from safetensors import torch as safetensors
from torch import Tensor

from ray_train.cluster.worker import Worker
from vico.errors import VicoError
from vico.io import storage

FOLDER = "checkpoints"
SHORTEST_INTERVAL_S = 1.0
MOST_TIME_SAVING = 0.03
MOST_WORK_LOST = 0.1
MOST_FILE_BYTES = 100e6
EXPECTED_BYTES_PER_S = 0.4e9  # until a checkpoint has been timed


class State(NamedTuple):
    per_word: dict[str, Tensor]  # a row for each of this worker's words
    shared: dict[str, Tensor]  # the same on every worker


class Checkpoints:
    """Its folder is named after all that decides the result, so no other run can resume from it."""

    def __init__(self, out: str, identity: object) -> None:
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        self.folder = storage.join(out, FOLDER)
        self.name = f"run-{digest[:16]}"
        self.own_folder = storage.join(self.folder, self.name)
        self.index_uri = storage.join(self.own_folder, "state.json")
        self._started = self._next_due = 0.0

    def of_other_runs(self) -> list[str]:
        return [name for name in storage.list_names(self.folder) if name != self.name]

    def remove(self) -> None:
        storage.remove_folder(self.own_folder if self.of_other_runs() else self.folder)

    def restore(self, state: State, worker: Worker) -> bool:
        """Fill `state` from this run's checkpoint, if it has one, and start the clock."""
        self._started = time.monotonic()
        size = sum(tensor.nbytes for tensor in state.per_word.values())
        self._plan_next(saving_s=size / EXPECTED_BYTES_PER_S)
        if not worker.total(storage.exists(self.index_uri)):
            return False
        try:
            parts = json.loads(storage.read_bytes(self.index_uri))
            for writer, names in enumerate(parts):
                uris = [storage.join(self.own_folder, name) for name in names]
                _take_own(state, worker, uris, writer, len(parts))
        except (SafetensorError, RuntimeError, TypeError, ValueError, FileNotFoundError) as error:
            raise VicoError(
                f"The checkpoint in {self.own_folder} is damaged ({error}). "
                "Delete that folder to start again."
            ) from error
        return True

    def is_due(self, worker: Worker) -> bool:
        return worker.total(time.monotonic() >= self._next_due) > 0

    def save(self, state: State, worker: Worker) -> None:
        before = time.monotonic()
        attempt = worker.total(secrets.randbits(32))
        tensors = state.per_word | state.shared
        # Writing copies a file's tensors in memory, so large ones get a file each.
        is_large = worker.total(sum(t.nbytes for t in tensors.values()) > MOST_FILE_BYTES)
        files = [[name] for name in tensors] if is_large else [list(tensors)]
        parts = [
            [f"{attempt:x}-{rank}-{index}.safetensors" for index in range(len(files))]
            for rank in range(worker.world_size)
        ]
        for file, names in zip(parts[worker.rank], files, strict=True):
            copies = {name: tensors[name].cpu().contiguous() for name in names}
            storage.write_bytes(storage.join(self.own_folder, file), safetensors.save(copies))
        worker.total(0)  # Wait until every part is written.
        if worker.rank == 0:
            storage.write_bytes(self.index_uri, json.dumps(parts).encode())
            for name in storage.list_names(self.own_folder):
                if name.endswith(".safetensors") and not name.startswith(f"{attempt:x}-"):
                    storage.remove_file(storage.join(self.own_folder, name))
        self._plan_next(saving_s=time.monotonic() - before)

    def _plan_next(self, saving_s: float) -> None:
        now = time.monotonic()
        self._next_due = now + max(
            SHORTEST_INTERVAL_S, saving_s / MOST_TIME_SAVING, (now - self._started) * MOST_WORK_LOST
        )


def _take_own(state: State, worker: Worker, uris: list[str], writer: int, writers: int) -> None:
    """Copy this worker's words from the part that `writer`, of that many workers, saved."""
    period = math.lcm(writers, worker.world_size)
    in_both = [i for i in range(writer, period, writers) if i % worker.world_size == worker.rank]
    if not in_both:
        return
    ours = slice(in_both[0] // worker.world_size, None, period // worker.world_size)
    theirs = slice(in_both[0] // writers, None, period // writers)
    missing = {*state.per_word, *state.shared}
    for uri in uris:
        for name, saved in safetensors.load(storage.read_bytes(uri)).items():
            if name in state.per_word:
                state.per_word[name][ours].copy_(saved[theirs])
            elif name in state.shared:
                state.shared[name].copy_(saved)
            missing.discard(name)
    if missing:
        raise ValueError(f"it lacks {min(missing)}")
