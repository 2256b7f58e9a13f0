import math

import pytest
import torch

from ray_train.model import Batch, Examples, LogBilinear


def pairs(*rows):
    return Examples(*map(torch.tensor, zip(*rows, strict=True)))


def test_loss_matches_a_case_worked_by_hand():
    model = LogBilinear(words=3, dim=2, widths=[1], select=False, seed=0)
    model.load_state_dict(
        {
            "vectors": torch.tensor([[1.0, 0], [0, 2], [-1, -1]]),
            "heads": torch.tensor([[2.0, 1]]),  # projects the words to 2, 2 and -3
            "biases": torch.tensor([[0.5, 1, 0]]),
        }
    )
    nonzero = pairs((0, 1, math.log(100), 1.0))  # 2·2 + 0.5 + 1 = 5.5
    zero = pairs((0, 2, 0.0, 0.5), (2, 2, 0.0, 0.5))  # -5.5 costs nothing; 9 costs 9
    error, hinge = model([Batch(nonzero, zero)])[0].tolist()
    assert (error, hinge) == pytest.approx(((5.5 - math.log(100)) ** 2, 4.5))


def test_select_gives_each_type_its_own_fixed_slice():
    model = LogBilinear(words=4, dim=5, widths=[2, 3], select=True, seed=0)
    first, second = model.heads.split(model.widths)
    assert torch.equal(model.vectors @ first.T, model.vectors[:, :2])
    assert torch.equal(model.vectors @ second.T, model.vectors[:, 2:])
    assert not model.heads.requires_grad
