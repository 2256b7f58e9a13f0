"""The pointing game: is the strongest spot of a phrase's mask inside the phrase's box?"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d

from vico_eval.images.grounding.masks import SIDE, Mask
from vico_eval.images.multimodal.entities import BoxedPhrase
from vico_eval.images.multimodal.sentences import Tokens, as_tokens
from vico_eval.task import Score

METRIC, BASELINE = "pointing accuracy", "centre"
CENTRE_PULL = 1.0  # what the middle of an edge loses, in standard deviations of the cosines


class Targets(NamedTuple):
    """A row for each phrase."""

    tokens: Tokens
    image_of: NDArray[np.int64]
    corners: NDArray[np.float64]
    kinds: list[str]

    @classmethod
    def of(cls, by_image: Mapping[int, Sequence[BoxedPhrase]], vocabulary: Sequence[str]) -> Self:
        rows = [(image, *phrase) for image, phrases in by_image.items() for phrase in phrases]
        images, words, kinds, corners = zip(*rows, strict=True)
        return cls(as_tokens(words, vocabulary), np.array(images), np.array(corners), list(kinds))

    def are_hit(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        is_between = (self.corners[:, :2] <= points) & (points <= self.corners[:, 2:])
        return np.asarray(is_between.all(axis=1))

    def mask(self, number: int) -> Mask:
        left, top, right, bottom = (SIDE * self.corners[number].clip(0, 1)).round().astype(int)
        mask = np.zeros((SIDE, SIDE), bool)
        mask[top:bottom, left:right] = True
        return mask

    def scores(self, points: NDArray[np.float64], title: str, by_kind: bool) -> Iterator[Score]:
        ours, central = self.are_hit(points), self.are_hit(np.array([0.5, 0.5]))
        subsets = {title: np.full(len(ours), True)}
        if by_kind:
            subsets |= {kind: np.array(self.kinds) == kind for kind in sorted(set(self.kinds))}
        for subset, kept in subsets.items():
            yield Score.mean(
                METRIC,
                ours[kept],
                self.image_of[kept],
                subset=subset,
                subset_size=int(kept.sum()),
                headline=subset == title,
                reference=(BASELINE, float(central[kept].mean())),
            )


def strongest_points(cosines: Tensor) -> NDArray[np.float64]:
    """From (phrases, rows, columns): how far across and down, as shares of the image.

    A cell counts with its neighbours, or a stray one at a thing's edge would often win. Captions
    cannot teach that photographs are framed around their subjects, so the centre gets a head start.
    """
    side = cosines.shape[1]
    centres = (np.arange(side) + 0.5) / side
    across = (2 * centres - 1) ** 2
    smooth = cosines + avg_pool2d(cosines, 3, 1, 1, count_include_pad=False)
    spread = cosines.std(dim=(1, 2), keepdim=True, correction=0)
    strength = smooth.cpu().numpy() - CENTRE_PULL * spread.cpu().numpy() * (
        across + across[:, None]
    )
    rows, columns = np.divmod(strength.reshape(len(cosines), -1).argmax(axis=1), side)
    return np.column_stack([centres[columns], centres[rows]])
