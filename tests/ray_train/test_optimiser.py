"""The update rules, against torch's own optimiser classes."""

import copy

import torch

from ray_train.cluster.worker import Worker
from ray_train.fitting import optimiser
from ray_train.model import LogBilinear
from ray_train.settings import Schedule


def loss_of(model):
    return sum((parameter - 1).square().sum() for parameter in model.parameters())


def small_model():
    random = torch.Generator().manual_seed(0)
    vectors, biases, heads = (torch.randn(5, 4, generator=random) / 10 for _ in range(3))
    return LogBilinear(vectors, biases, heads.requires_grad_(), [5])


def step_with(rule, model, step):
    model.zero_grad()
    loss_of(model).backward()
    for name, parameter in model.named_parameters():
        rule.update(name, parameter.grad, step)


def test_the_papers_rule_is_adam_and_then_a_fresh_adagrad():
    model = small_model()
    plain = copy.deepcopy(model)
    rule = optimiser.AdamThenAdagrad(model, Schedule(8, 0.01), Worker())
    phases = [kind(plain.parameters(), lr=0.01) for kind in (torch.optim.Adam, torch.optim.Adagrad)]
    for step in range(8):
        step_with(rule, model, step)
        plain.zero_grad()
        loss_of(plain).backward()
        phases[step // 4].step()
    torch.testing.assert_close(model.state_dict(), plain.state_dict())


def test_the_anchor_holds_vectors_where_its_pull_equals_the_losss():
    model = small_model()
    start = model.vectors.detach().clone()
    rule = optimiser.AnchoredAdam(model, Schedule(300, 0.05), Worker(), optimiser.ANCHOR_PAIRS)
    for step in range(300):
        step_with(rule, model, step)
    torch.testing.assert_close(model.vectors, (start + 1) / 2, atol=2e-3, rtol=0)
    torch.testing.assert_close(model.biases, torch.ones_like(model.biases), atol=2e-3, rtol=0)
