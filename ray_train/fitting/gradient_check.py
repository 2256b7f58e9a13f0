"""How far the default recipe's gradient is from autograd's, through the plain model in double
precision. It holds all the entries in one process, so it is for small counts."""

import math

import torch
from torch import Tensor

from ray_train.cluster.worker import Worker
from ray_train.data.objective import loss_terms
from ray_train.data.shard import load_shard
from ray_train.fitting.large_steps import LargeSteps
from ray_train.fitting.small_steps import as_examples
from ray_train.fitting.start import random_model
from ray_train.model import Batch, Examples, LogBilinear
from ray_train.plan import Plan
from vico.counts import Counts


def relative_errors(plan: Plan, worker: Worker, dtype: torch.dtype) -> dict[str, float]:
    """At random parameters, of the mean over the steps after which all blocks and turns repeat."""
    settings, own = plan.settings, slice(worker.rank, None, worker.world_size)
    plain, expected_losses = _by_autograd(plan)
    vectors, biases, heads = (p.detach().float().to(worker.device) for p in plain.parameters())
    heads.requires_grad_(plain.heads.requires_grad)
    model = LogBilinear(vectors[own].clone(), biases[own].clone(), heads, plain.widths)
    steps = LargeSteps(model, load_shard(Counts(plan.counts), settings, worker), settings, dtype)
    cycle = math.lcm(
        *(
            group.period * len(blocks.entries)
            for group, parts in steps.groups.items()
            for part in parts
            for blocks in part.terms
        )
    )
    sums = {name: torch.zeros_like(p) for name, p in model.named_parameters()}
    losses = worker.zeros(*expected_losses.shape)
    for step in range(cycle):
        for group, vector_gradient, bias_gradient in steps.gradients(step, losses):
            sums["vectors"][worker.own_rows(group.ids)] += group.period * vector_gradient
            sums["biases"][worker.own_rows(group.ids)] += group.period * bias_gradient
        sums["heads"] += worker.all_reduce(steps.head_gradient)
    compared = {"loss": (worker.all_reduce(losses), expected_losses)} | {
        name: (sums[name], p.grad if name == "heads" else p.grad[own])
        for name, p in plain.named_parameters()
        if p.grad is not None
    }
    return {
        name: float((total.cpu() / cycle - exact).norm() / exact.norm())
        for name, (total, exact) in compared.items()
    }


def _by_autograd(plan: Plan) -> tuple[LogBilinear, Tensor]:
    shard = load_shard(Counts(plan.counts), plan.settings, Worker())
    model = random_model(shard, plan.settings).double()
    model.vectors.data *= 50  # large enough for the dot products to matter
    model.biases.data *= 50

    def examples(entries: object, weights: object) -> Examples:
        return as_examples(torch.as_tensor(entries), torch.as_tensor(weights).double())

    terms = loss_terms(shard, plan.settings)
    losses = model([Batch(examples(*nonzero), examples(*zero)) for nonzero, zero in terms])
    (losses.sum(1) @ losses.new_tensor(plan.settings.weights())).backward()
    return model, losses.detach()
