"""How far the fused gradient is from autograd through the plain model, in double precision."""

import copy

import torch

from ray_train.fitting.large_steps import LargeSteps
from ray_train.model import Batch, Pairs


def relative_errors(steps: LargeSteps, step: int) -> dict[str, float]:
    model = steps.model
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    plain = copy.deepcopy(model).double()
    plain.zero_grad()
    batches = [
        Batch(
            *(
                Pairs(stream.members[rows], stream.members[columns], targets, weights.double())
                for rows, columns, targets, weights in stream.batch(step)
            )
        )
        for stream in steps.streams
    ]
    expected = plain(batches)
    (expected.sum(1) @ expected.new_tensor(steps.type_weights)).backward()

    losses = torch.zeros_like(expected, dtype=torch.float32)
    for parameter in trained.values():
        parameter.grad = torch.zeros_like(parameter)
    steps(step, losses)
    compared = {name: (p.grad, plain.get_parameter(name).grad) for name, p in trained.items()}
    return {
        name: float((ours - exact).norm() / exact.norm())  # type: ignore[operator, union-attr]
        for name, (ours, exact) in (compared | {"loss": (losses, expected.detach())}).items()
    }
