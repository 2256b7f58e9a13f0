"""How far the fused gradient is from autograd through the plain model, in double precision."""

import copy

import torch

from ray_train.fitting.large_steps import LargeSteps
from ray_train.model import Batch, Examples


def relative_errors(steps: LargeSteps, step: int) -> dict[str, float]:
    model = steps.model
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    plain = copy.deepcopy(model).double()
    plain.zero_grad()
    batches = []
    for stream in steps.streams:
        ids, terms = stream.members, stream.batch(step)
        batches.append(Batch(*(Examples(ids[r], ids[c], t, w.double()) for r, c, t, w in terms)))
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
