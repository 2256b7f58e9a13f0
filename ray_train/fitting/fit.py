"""What each worker does, from stored counts to a fitted model's arrays."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch

from ray_train.data.held_out import unknown_to
from ray_train.data.objective import loss_terms, whole_batch
from ray_train.data.pair_keys import unpack
from ray_train.data.prepared import Prepared
from ray_train.fitting.checkpoints import Checkpoints
from ray_train.fitting.large_steps import LargeSteps, TypeStream, kernel_for
from ray_train.fitting.loop import Loop, Progress
from ray_train.fitting.optimiser import AdamThenAdagrad, AnchoredAdam
from ray_train.fitting.small_steps import SmallSteps
from ray_train.fitting.start import start_from
from ray_train.fitting.warm_start import start_warm
from ray_train.model import LogBilinear
from ray_train.plan import Plan
from ray_train.settings import TrainSettings
from vico.formats.model_files import ModelArrays, TypeArrays, read_arrays


class Fitted(NamedTuple):
    arrays: ModelArrays
    progress: Progress
    pairs_per_worker: list[int]


def fit(
    plan: Plan,
    prepared: Prepared,
    checkpoints: Checkpoints | None = None,
    report: Callable[[Progress], None] = lambda _: None,
) -> Fitted:
    """`report` hears first where the run starts or resumes, and then each record of losses."""
    with _flushed_denormals():
        trainer = Trainer(plan, prepared)
        if checkpoints:
            checkpoints.restore(trainer.loop.state)
        report(trainer.loop.progress)
        trainer.loop.run(checkpoints, report)
        return trainer.result()


class Trainer:
    def __init__(self, plan: Plan, prepared: Prepared) -> None:
        settings, worker = plan.settings, prepared.shard.worker
        self.shard, self.types = prepared.shard, prepared.types
        self.pairs_per_worker = prepared.pairs_per_worker
        assert settings.dim is not None
        is_select = settings.transform == "select"
        self.model = LogBilinear(
            len(self.shard.words), settings.dim, settings.widths(), is_select, settings.seed
        ).to(worker.device)
        if settings.recipe == "default":
            start_from(self.model, prepared.start(settings), self.types)
        self.earlier = read_arrays(plan.earlier_model) if plan.earlier_model else None
        if self.earlier:
            start_warm(self.model, self.shard.words, settings, self.earlier)
        for values in self.model.state_dict().values():
            # Each worker must start from the very same numbers, whatever its hardware rounded.
            worker.all_reduce(values.mul_(worker.rank == 0))
        self.loop = _loop_of_recipe(self.model, prepared, settings)

    def result(self) -> Fitted:
        order = self.shard.stored_ids.argsort()  # back to the sorted order of the counts
        final_id = order.argsort()
        vectors, biases = self.model.vectors.detach(), self.model.biases.detach()
        heads = self.model.heads.detach().split(self.model.widths)
        types = {}
        for data, head, bias in zip(self.types, heads, biases, strict=True):
            words = [final_id[ids] for ids in unpack(data.held_out.keys)]
            held_out = torch.stack([*words, data.held_out.counts], dim=1)
            tensors = head, bias[order], data.frequency[order], held_out
            types[data.name] = TypeArrays(*(tensor.cpu().numpy() for tensor in tensors))
        sorted_words = [self.shard.words[index] for index in order.tolist()]
        arrays = ModelArrays(sorted_words, vectors[order].cpu().numpy(), types)
        if self.earlier:
            arrays = unknown_to(self.earlier, arrays)
        return Fitted(arrays, self.loop.progress, self.pairs_per_worker)


def _loop_of_recipe(model: LogBilinear, prepared: Prepared, settings: TrainSettings) -> Loop:
    shard, worker, weights = prepared.shard, prepared.shard.worker, settings.weights()
    if settings.recipe == "paper":
        batches = [whole_batch(shard, data, settings) for data in prepared.types]
        small_steps = SmallSteps(model, batches, weights, settings.seed, worker)
        return Loop(model, small_steps, AdamThenAdagrad(model, settings.schedule), worker)
    streams = (
        TypeStream(loss_terms(shard, data, settings), data.frequency > 0, settings.seed, worker)
        for data in prepared.types
    )
    large_steps = LargeSteps(model, streams, weights, kernel_for(worker.device))
    optimiser = AnchoredAdam(model, settings.schedule, sum(prepared.pairs_per_worker))
    return Loop(model, large_steps, optimiser, worker)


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
