import math

import pytest
import torch

from ray_train.model import Batch, Examples, LogBilinear


def pairs(*rows):
    return Examples(*map(torch.tensor, zip(*rows, strict=True)))


def test_loss_matches_a_case_worked_by_hand():
    vectors = torch.tensor([[1.0, 0], [0, 2], [-1, -1]])
    heads = torch.tensor([[2.0, 1]])  # projects the words to 2, 2 and -3
    model = LogBilinear(vectors, torch.tensor([[0.5], [1], [0]]), heads, widths=[1])
    nonzero = pairs((0, 1, math.log(100), 1.0))  # 2·2 + 0.5 + 1 = 5.5
    zero = pairs((0, 2, 0.0, 0.5), (2, 2, 0.0, 0.5))  # -5.5 costs nothing; 9 costs 9
    error, hinge = model([Batch(nonzero, zero)])[0].tolist()
    assert (error, hinge) == pytest.approx(((5.5 - math.log(100)) ** 2, 4.5))
