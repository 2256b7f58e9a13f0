"""The update rules, against torch's own optimiser classes."""

import copy

import torch

from ray_train.fitting import optimiser
from ray_train.model import LogBilinear
from ray_train.settings import Schedule


def loss_of(model):
    return sum((parameter - 1).square().sum() for parameter in model.parameters())


def step_with(rule, model, step):
    model.zero_grad()
    loss_of(model).backward()
    rule.update(step)


def test_the_papers_rule_is_adam_and_then_a_fresh_adagrad():
    model = LogBilinear(words=5, dim=4, widths=[2, 2], select=False, seed=0)
    plain, rule = copy.deepcopy(model), optimiser.AdamThenAdagrad(model, Schedule(8, 0.01))
    phases = [kind(plain.parameters(), lr=0.01) for kind in (torch.optim.Adam, torch.optim.Adagrad)]
    for step in range(8):
        step_with(rule, model, step)
        plain.zero_grad()
        loss_of(plain).backward()
        phases[step // 4].step()
    torch.testing.assert_close(model.state_dict(), plain.state_dict())


def test_the_anchor_holds_vectors_where_its_pull_equals_the_losss():
    model = LogBilinear(words=5, dim=4, widths=[2], select=False, seed=0)
    start = model.vectors.detach().clone()
    rule = optimiser.AnchoredAdam(model, Schedule(300, 0.05), pairs=optimiser.ANCHOR_PAIRS)
    for step in range(300):
        step_with(rule, model, step)
    torch.testing.assert_close(model.vectors, (start + 1) / 2, atol=2e-3, rtol=0)
    torch.testing.assert_close(model.biases, torch.ones_like(model.biases), atol=2e-3, rtol=0)
