"""Heads score image features against word vectors.

A loss is replayed as a CUDA graph, so it reads no value back and no shape depends on the data.
"""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional


class Head(nn.Module):
    """Made from the seen classes' vectors and other words'. Called with features and any words,
    it scores every word for every example, from its vector alone."""

    learning_rate: ClassVar[float]  # on frozen features
    is_closed_form: ClassVar[bool] = False
    usual_offset: ClassVar[float | None] = None  # for new words, with too few images to calibrate
    words: Tensor

    def __init__(self, feature_width: int, words: Tensor, vocabulary: Tensor) -> None:
        super().__init__()
        self.register_buffer("words", words)

    def seen_scores(self, features: Tensor) -> Tensor:
        return self(features, self.words)

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(self.seen_scores(features), labels)

    def _centred(self, words: Tensor) -> Tensor:
        """What all the seen classes share says nothing about an image."""
        centre = functional.normalize(self.words).mean(dim=0)
        return functional.normalize(functional.normalize(words) - centre)


class Prototypes(Head):
    """A seen class is the mean of its images. Any other word is a blend of those means, by kernel
    ridge regression on its vector. Scores are cosines, once features are whitened."""

    is_closed_form, learning_rate, usual_offset = True, 0.0, 0.1
    shrinkage = 0.5  # of the whitening, in mean variances
    sharpness = 3.0  # of the kernel
    ridge = 3.0
    trust = 0.6  # A blend is a guess, so its cosine counts for less than a mean's.
    whitening: Tensor
    means: Tensor
    coefficients: Tensor

    def __init__(self, feature_width: int, words: Tensor, vocabulary: Tensor) -> None:
        super().__init__(feature_width, words, vocabulary)
        self.register_buffer("whitening", torch.eye(feature_width))
        for name in "means", "coefficients":
            self.register_buffer(name, torch.zeros(len(words), feature_width))

    def fit(self, features: Tensor, labels: Tensor) -> None:
        means = torch.zeros_like(self.means).index_add_(0, labels, features)
        means /= labels.bincount()[:, None]
        # The directions in which one class's images differ say little about the class.
        residuals = features - means[labels]
        variances, directions = torch.linalg.eigh(residuals.T @ residuals)
        relative = variances / variances.mean().clamp(min=1e-12)
        self.whitening = directions / (relative + self.shrinkage).sqrt()
        self.means = functional.normalize(means @ self.whitening)
        kernel = self._kernel(self.words)
        kernel.diagonal().add_(self.ridge)
        self.coefficients = torch.linalg.solve(kernel, self.means - self.means.mean(dim=0))

    def seen_scores(self, features: Tensor) -> Tensor:
        return functional.normalize(features @ self.whitening) @ self.means.T

    def forward(self, features: Tensor, words: Tensor) -> Tensor:
        blends = self.trust * functional.normalize(self._kernel(words) @ self.coefficients)
        return functional.normalize(features @ self.whitening) @ blends.T

    def _kernel(self, words: Tensor) -> Tensor:
        return (self.sharpness * self._centred(words) @ self._centred(self.words).T).expm1()


class Softmax(Head):
    """The supervised baseline. It ignores the words, so it scores the seen classes only."""

    learning_rate = 0.03

    def __init__(self, feature_width: int, words: Tensor, vocabulary: Tensor) -> None:
        super().__init__(feature_width, words, vocabulary)
        self.logits = nn.Linear(feature_width, len(words))

    def forward(self, features: Tensor, words: Tensor) -> Tensor:
        return self.logits(features)


class CosineSoftmax(Head):
    """The paper's Equation 4: a softmax over cosines, with a learned temperature."""

    learning_rate = 0.1

    def __init__(self, feature_width: int, words: Tensor, vocabulary: Tensor) -> None:
        super().__init__(feature_width, words, vocabulary)
        self.project = nn.Linear(words.shape[1], feature_width, bias=False)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(0.1)))

    def forward(self, features: Tensor, words: Tensor) -> Tensor:
        sharpened = functional.normalize(features) / self.log_temperature.exp()
        return sharpened @ functional.normalize(self.project(words)).T


class Devise(Head):
    """Frome et al. 2013: a ranking hinge on products with frozen word vectors of length 1."""

    learning_rate = 0.01
    margin = 0.1

    def __init__(self, feature_width: int, words: Tensor, vocabulary: Tensor) -> None:
        super().__init__(feature_width, words, vocabulary)
        self.project = nn.Linear(feature_width, words.shape[1], bias=False)

    def forward(self, features: Tensor, words: Tensor) -> Tensor:
        return self.project(features) @ functional.normalize(words).T

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        scores, own = self(features, self.words), labels[:, None]
        hinges = (self.margin - scores.gather(1, own) + scores).relu().scatter(1, own, 0.0)
        # DeViSE stops at the first violating label in a random order. On average, that is this.
        return (hinges.sum(dim=1) / (hinges > 0).sum(dim=1).clamp(min=1)).mean()


class SsVoc(Head):
    """Fu and Sigal 2016: regress onto the class's word, and keep clear of the words nearest it."""

    learning_rate = 0.003
    neighbours = 5  # of each kind: seen classes, and other words
    regression_weight = 0.6
    tolerance = 0.01
    margin = 0.1
    stiffness = 1.0  # holds the map of the word space near the identity
    prototypes: Tensor
    contests: Tensor

    def __init__(self, feature_width: int, words: Tensor, vocabulary: Tensor) -> None:
        super().__init__(feature_width, words, vocabulary)
        self.project = nn.Linear(feature_width, words.shape[1])
        self.warp = nn.Parameter(torch.zeros(words.shape[1], words.shape[1]))  # V less the identity

        seen, others = self._centred(words), self._centred(vocabulary)
        among_seen = (seen @ seen.T).fill_diagonal_(-math.inf)
        near_seen = among_seen.topk(min(self.neighbours, len(seen) - 1)).indices
        near_others = (seen @ others.T).topk(min(self.neighbours, len(others))).indices
        used, near_others = near_others.unique(return_inverse=True)
        # A row per class, of places in `prototypes`: its own, then its rivals'.
        contests = [torch.arange(len(seen))[:, None], near_seen, len(seen) + near_others]
        self.register_buffer("prototypes", torch.cat([seen, others[used]]), persistent=False)
        self.register_buffer("contests", torch.cat(contests, dim=1), persistent=False)

    def forward(self, features: Tensor, words: Tensor) -> Tensor:
        return _nearness(self.project(features), self._warped(self._centred(words)))

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        points, prototypes = self.project(features), self._warped(self.prototypes)
        misses = (points - prototypes.index_select(0, labels)).abs() - self.tolerance
        nearness = _nearness(points, prototypes).gather(1, self.contests.index_select(0, labels))
        intrusions = self.margin - nearness[:, :1] + nearness[:, 1:]
        regression, hinges = (terms.relu().square().sum() for terms in (misses, intrusions))
        fit = self.regression_weight * regression + (1 - self.regression_weight) * hinges / 2
        return fit / len(labels) + self.stiffness * self.warp.square().sum()

    def _warped(self, words: Tensor) -> Tensor:
        return torch.addmm(words, words, self.warp)


def _nearness(points: Tensor, prototypes: Tensor) -> Tensor:
    """Minus half the squared distance, but for a term that is the same for all prototypes."""
    return torch.addmm(prototypes.square().sum(dim=1) / -2, points, prototypes.T)


HEADS: dict[str, type[Head]] = {
    "prototypes": Prototypes,
    "cosine": CosineSoftmax,
    "devise": Devise,
    "ss-voc": SsVoc,
    "softmax": Softmax,
}
