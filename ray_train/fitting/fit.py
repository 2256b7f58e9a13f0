"""What each worker does, from stored counts to a fitted model's arrays."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ray_train.data.entries import LEVEL_VALUES, reduce_rows
from ray_train.data.prepared import Prepared
from ray_train.data.shard import Shard
from ray_train.fitting.calibration import calibrated
from ray_train.fitting.checkpoints import Checkpoints
from ray_train.fitting.large_steps import LargeSteps
from ray_train.fitting.loop import Loop, Progress
from ray_train.fitting.memory import require_room
from ray_train.fitting.small_steps import SmallSteps
from ray_train.fitting.start import random_model, start_from
from ray_train.fitting.warm_start import movement, start_warm, unknown_to
from ray_train.model import LogBilinear
from ray_train.plan import Plan
from ray_train.plurals import pull_rare_plurals
from vico.formats.model_files import ModelArrays, TypeArrays, WarmStartRecord, read_arrays


class Fitted(NamedTuple):
    arrays: ModelArrays
    progress: Progress
    pairs_per_worker: list[int]
    images_are_alike: bool
    warm_start: WarmStartRecord | None


def fit(
    plan: Plan,
    prepared: Prepared,
    checkpoints: Checkpoints | None = None,
    report: Callable[[Progress], None] = lambda _: None,
) -> Fitted | None:
    """The first worker returns the whole model, and the others nothing."""
    earlier = read_arrays(plan.earlier_model) if plan.earlier_model else None
    with _flushed_denormals():
        loop = make_loop(plan, prepared, earlier)
        loop.run(checkpoints, report)
    model, progress = loop.model, loop.progress
    del loop  # Frees the optimiser's state before the vectors are gathered.
    # The paper's words are held to the loss of the paper's recipe, which a pull would raise.
    pulls_plurals = plan.settings.recipe == "default" and not prepared.shard.has_paper_words
    if (arrays := _gathered(model, prepared.shard, pulls_plurals, earlier)) is None:
        return None
    moved = earlier and movement(earlier, arrays)
    arrays = unknown_to(earlier, arrays) if earlier else arrays
    return Fitted(arrays, progress, prepared.pairs_per_worker, prepared.images_are_alike, moved)


def make_loop(plan: Plan, prepared: Prepared, earlier: ModelArrays | None = None) -> Loop:
    settings, shard = plan.settings, prepared.shard
    if shard.worker.device.type == "cpu":  # Other workers may be on other machines.
        require_room(settings, shard.own_words, sum(len(data.entries) for data in shard.types))
    spectral = prepared.start(settings) if settings.recipe == "default" else None
    model = random_model(shard, settings)
    if spectral is not None:
        start_from(model, spectral, shard)
    del spectral
    if earlier:
        start_warm(model, shard, settings, earlier)
    steps = (LargeSteps if settings.recipe == "default" else SmallSteps)(model, shard, settings)
    return Loop(model, steps, settings.schedule, shard.worker)


def _gathered(
    model: LogBilinear, shard: Shard, pulls_plurals: bool, earlier: ModelArrays | None
) -> ModelArrays | None:
    """With the words back in the sorted order of the counts."""
    worker, order = shard.worker, shard.stored_ids.argsort()
    final_id = order.argsort()

    def whole(own_rows: Tensor) -> NDArray[Any]:
        parts = worker.gather_rows(own_rows)
        rows = np.empty((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
        for rank, part in enumerate(parts if worker.rank == 0 else ()):
            rows[final_id[rank :: worker.world_size]] = part
        return rows

    vectors, biases = whole(model.vectors), whole(model.biases)
    log_largest = [
        whole(shard.own(reduce_rows(np.maximum, data.entries, LEVEL_VALUES, len(order))).float())
        for data in shard.types
    ]
    if worker.rank:
        return None
    words = [shard.stored_words[index] for index in shard.stored_ids[order].tolist()]
    if pulls_plurals:  # A warm start's earlier words have had their pull.
        pull_rare_plurals(
            words, vectors, shard.roles[order], {*earlier.words} if earlier else set()
        )
    types = {}
    heads = (head.cpu().numpy() for head in model.heads.detach().split(model.widths))
    for data, head, bias, largest in zip(shard.types, heads, biases.T, log_largest, strict=True):
        test, validation, sample = (
            np.column_stack([final_id[pairs[:, :2]], pairs[:, 2]]) for pairs in data.held_out
        )
        arrays = TypeArrays(head, bias, data.frequency[order], test, largest)
        types[data.name] = calibrated(vectors, arrays, validation, sample)
    return ModelArrays(words, vectors, types)


@contextmanager
def _flushed_denormals() -> Iterator[None]:
    # Adam's moments for rarely drawn words decay into denormals, which some CPUs handle slowly.
    was_flushing = sys.float_info.min / 2 == 0
    torch.ones(1 << 20)  # Starts the pool now: a new thread would inherit the mode and keep it.
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
