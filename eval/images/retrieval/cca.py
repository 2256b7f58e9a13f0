"""Ridge CCA between a caption's mean word vector and its image's features."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from vico_eval.images.multimodal.corpus import CaptionArrays
from vico_eval.images.multimodal.sentences import PADDING
from vico_eval.images.retrieval.recall import mean_recall

RIDGES = (0.01, 0.1, 1.0)  # times a side's mean variance
POWERS = (1, 2, 4)  # Each direction is weighted by this power of its correlation.


class Directions(NamedTuple):
    text: Tensor
    image: Tensor
    correlations: Tensor


def matches(
    table: Tensor, training: CaptionArrays, validation: CaptionArrays, test: CaptionArrays
) -> Tensor:
    """Cosines of the test pairs, under the ridge and the power that do best on `validation`."""
    texts, validation_texts, test_texts = (
        embedding_bag(pairs.tokens, table, padding_idx=PADDING)
        for pairs in (training, validation, test)
    )
    images = training.images[training.image_of]
    text_centre, image_centre = texts.mean(dim=0), images.mean(dim=0)

    def cosines(texts: Tensor, pairs: CaptionArrays, found: Directions, power: int) -> Tensor:
        weights = found.correlations**power
        captions = normalize((texts - text_centre) @ found.text * weights)
        return captions @ normalize((pairs.images - image_centre) @ found.image * weights).T

    covariance = torch.cat([texts, images], dim=1).T.cov().double()
    fits = [directions(covariance, texts.shape[1], ridge) for ridge in RIDGES]
    best = max(
        product(fits, POWERS),
        key=lambda how: mean_recall(
            cosines(validation_texts, validation, *how), validation.image_of
        ),
    )
    return cosines(test_texts, test, *best)


def directions(covariance: Tensor, text_dim: int, ridge: float) -> Directions:
    """`covariance` is of the text's columns followed by the image's."""
    text = _whitening(covariance[:text_dim, :text_dim], ridge)
    image = _whitening(covariance[text_dim:, text_dim:], ridge)
    between = text.T @ covariance[:text_dim, text_dim:] @ image
    left, correlations, right = torch.linalg.svd(between, full_matrices=False)
    return Directions((text @ left).float(), (image @ right.T).float(), correlations.float())


def _whitening(covariance: Tensor, ridge: float) -> Tensor:
    variances, axes = torch.linalg.eigh(covariance)
    return axes / (variances + ridge * variances.mean() + 1e-12).sqrt()
