"""The multi-task log-bilinear model and its loss (Equation 2 of the paper), in plain PyTorch."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Examples(NamedTuple):
    rows: Tensor
    columns: Tensor
    targets: Tensor  # log counts, or 0 for zero pairs
    weights: Tensor

    def take(self, places: Tensor | slice) -> "Examples":
        return Examples(*(values[places] for values in self))


class Batch(NamedTuple):
    """One type's pairs: those seen together, and those that never were."""

    nonzero: Examples
    zero: Examples


class LogBilinear(nn.Module):
    """One vector per word, seen by each type through its own head and with its own biases."""

    def __init__(self, vectors: Tensor, biases: Tensor, heads: Tensor, widths: Sequence[int]):
        super().__init__()
        self.vectors = nn.Parameter(vectors)  # (words, dim)
        self.biases = nn.Parameter(biases)  # (words, types)
        # The types' heads, one below the other. Under select they are fixed.
        self.heads = nn.Parameter(heads, requires_grad=heads.requires_grad)
        self.widths = list(widths)

    def forward(self, batches: Sequence[Batch]) -> Tensor:
        """The weighted squared error and hinge of each type, as a (types, 2) tensor."""
        ids = [
            torch.cat([nonzero.rows, zero.rows, nonzero.columns, zero.columns])
            for nonzero, zero in batches
        ]
        # One lookup for all types: each lookup costs a table-sized gradient.
        looked_up = self.vectors.index_select(0, torch.cat(ids)).split([len(i) for i in ids])
        losses = []
        for (nonzero, zero), words, vectors, head, bias in zip(
            batches, ids, looked_up, self.heads.split(self.widths), self.biases.T, strict=True
        ):
            left, right = (vectors @ head.T).chunk(2)
            scores = (left * right).sum(1) + bias.index_select(0, words).view(2, -1).sum(0)
            seen, unseen = scores.split([len(nonzero.rows), len(zero.rows)])
            error = nonzero.weights @ (seen - nonzero.targets).square()
            hinge = zero.weights @ unseen.relu()
            losses.append(torch.stack([error, hinge]))
        return torch.stack(losses)
