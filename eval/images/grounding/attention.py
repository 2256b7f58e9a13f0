"""After Xiao et al. 2017: a phrase's mask picks out what tells its image from others, and the
masks of a caption's phrases fit together as its parse tree does."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from vico_eval.images.grounding.phrases import NO_PARENT
from vico_eval.images.multimodal.benchmark import Array
from vico_eval.images.multimodal.grids import Grids
from vico_eval.images.multimodal.sentences import PADDING
from vico_eval.images.multimodal.text_encoder import TextEncoder
from vico_eval.images.multimodal.training import TEST_BATCH, Network, for_each_sentence, predicting

WIDTH = 256
RIVALS = 16  # other images that a phrase must tell its own from
MASK_SHARPNESS = 8
MATCH_SHARPNESS = 10
STRUCTURE_WEIGHT = 3.0  # of each of the two losses
TINY = 1e-6


class PhraseArrays(NamedTuple):
    """A row for each caption."""

    tokens: Array
    image_of: Array
    phrases: Array  # (captions, phrases, 3): start, end and parent; padded with empty phrases


class PhraseAttention(Network[PhraseArrays]):
    learning_rate, epochs, fewest_steps = 0.003, 5, 300

    def __init__(self, table: Tensor, grids: Grids, losses: str) -> None:
        super().__init__()
        self.grids = grids
        self.parent_child_weight = STRUCTURE_WEIGHT * (losses in ("both", "parent-child"))
        self.sibling_weight = STRUCTURE_WEIGHT * (losses in ("both", "sibling"))
        self.text = TextEncoder(table, WIDTH)
        self.phrase = nn.Linear(WIDTH, WIDTH)
        self.cell = nn.Sequential(nn.Linear(grids.width, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))

    def loss(self, arrays: PhraseArrays, batch: Tensor, progress: float) -> Tensor:
        errors, masks = self.discriminate(arrays, batch)
        parents = arrays.phrases[batch, :, 2]
        return (
            errors.mean()
            + self.parent_child_weight * parent_child_loss(masks, parents)
            + self.sibling_weight * sibling_loss(masks, parents)
        )

    def validation_score(self, arrays: PhraseArrays) -> float:
        """From captions alone: no true mask takes part in training."""
        errors = for_each_sentence(lambda at: self.discriminate(arrays, at)[0], arrays.tokens)
        return -float(errors.mean())

    def ground(self, tokens: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
        """For each image and phrase: its mask on the grid, and how well they match."""
        with predicting(self):
            phrases = self._phrases(tokens)
            cosines = [phrases @ self._cells(some).mT for some in images.split(TEST_BATCH)]
        masks, matches = _attend(torch.cat(cosines))
        return masks.unflatten(2, (self.grids.side, -1)), matches

    def discriminate(self, arrays: PhraseArrays, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Each caption's mean loss in picking its image by a phrase, and its phrases' masks."""
        images, (starts, ends, _) = arrays.image_of[batch], arrays.phrases[batch].unbind(2)
        exists = ends > starts
        phrases = self._phrases(_words_between(arrays.tokens[batch], starts, ends)[exists])
        phrases = phrases.new_zeros(*exists.shape, WIDTH).index_put((exists,), phrases)
        cells = self._cells(images)
        masks, own = _attend(phrases @ cells.mT)

        rivals = slice(None, None, max(1, len(batch) // RIVALS))
        _, others = _attend(torch.einsum("pw,icw->pic", phrases[exists], cells[rivals]))
        is_other = images[:, None].expand_as(exists)[exists][:, None] != images[rivals]
        logits = torch.cat([own[exists][:, None], others.where(is_other, -torch.inf)], dim=1)
        firsts = torch.zeros(len(logits), dtype=torch.long, device=logits.device)
        errors = cross_entropy(MATCH_SHARPNESS * logits, firsts, reduction="none")
        return torch.zeros_like(own).index_put((exists,), errors).sum(1) / exists.sum(1), masks

    def _phrases(self, tokens: Tensor) -> Tensor:
        return normalize(self.phrase(self.text.summary(tokens)))

    def _cells(self, images: Tensor) -> Tensor:
        return normalize(self.cell(self.grids[images]), dim=2)


def parent_child_loss(masks: Tensor, parents: Tensor) -> Tensor:
    """A phrase's mask should be the union of its children's."""
    union, _, children = _over_children(masks, parents)
    return _mean_where((masks - union).square().mean(dim=2), children > 0)


def sibling_loss(masks: Tensor, parents: Tensor) -> Tensor:
    """One sibling should have each cell to itself, the more so the more they attend to it."""
    union, total, children = _over_children(masks, parents)
    sharing = (total + TINY).log() - (union + TINY).log()
    return _mean_where((total * sharing).mean(dim=2) / children.clamp(min=1), children > 1)


def _over_children(masks: Tensor, parents: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each phrase: the maximum and the sum of its children's masks, and their number."""
    is_child = parents != NO_PARENT
    targets, children = parents.clamp(min=0), masks * is_child[..., None]
    spread, empty = targets[..., None].expand_as(masks), torch.zeros_like(masks)
    return (
        empty.scatter_reduce(1, spread, children, "amax"),
        empty.scatter_add(1, spread, children),
        torch.zeros_like(targets).scatter_add(1, targets, is_child.long()),
    )


def _mean_where(values: Tensor, kept: Tensor) -> Tensor:
    return (values * kept).sum() / kept.sum().clamp(min=1)


def _attend(cosines: Tensor) -> tuple[Tensor, Tensor]:
    """From a phrase's cosine with each cell: its mask, and the mean cosine within that."""
    masks = (MASK_SHARPNESS * cosines.float()).sigmoid()
    return masks, (masks * cosines).sum(dim=-1) / masks.sum(dim=-1)


def _words_between(tokens: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    places = starts[..., None] + torch.arange(tokens.shape[1], device=tokens.device)
    words = tokens.gather(1, places.flatten(1).clamp(max=tokens.shape[1] - 1)).view_as(places)
    return words.where(places < ends[..., None], PADDING)
