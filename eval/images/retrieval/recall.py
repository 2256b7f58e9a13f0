"""Recall@k both ways, from a table with a row per caption and a column per image.

A tie counts against the right answer, so a model that scores everything alike gets nothing.
"""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.stats import hypergeom
from torch import Tensor

from vico_eval.task import Score

KS = (1, 5, 10)


def ranks(matches: Tensor, image_of: Tensor) -> tuple[Tensor, Tensor]:
    """Wrong images ahead of each caption's own, and wrong captions ahead of each image's best."""
    is_own = image_of[:, None] == torch.arange(matches.shape[1], device=image_of.device)
    own = matches.where(is_own, -torch.inf)
    return (
        (~is_own & ~(matches < own.amax(dim=1, keepdim=True))).sum(dim=1),
        (~is_own & ~(matches < own.amax(dim=0, keepdim=True))).sum(dim=0),
    )


def mean_recall(matches: Tensor, image_of: Tensor) -> float:
    sides = ranks(matches, image_of)
    return float(np.mean([float((side < k).float().mean()) for side in sides for k in KS]))


def scores(matches: Tensor, image_of: Tensor) -> Iterator[Score]:
    """Intervals come from halves of the images as queries, each with its captions."""
    of_images, of_captions = (side.cpu().numpy() for side in ranks(matches, image_of))
    owners = image_of.cpu().numpy()
    counts = np.bincount(owners)
    images, captions = len(counts), len(owners)
    for k in KS:
        misses = hypergeom.pmf(0, captions, counts, min(k, captions))
        for subset, hits, groups, chance in (
            ("caption to image", of_images < k, owners, min(1, k / images)),
            ("image to caption", of_captions < k, np.arange(images), 1 - misses.mean()),
        ):
            baseline = "chance", float(chance)
            yield Score.mean(
                f"Recall@{k}", hits, groups, subset=subset, headline=k != 5, reference=baseline
            )
