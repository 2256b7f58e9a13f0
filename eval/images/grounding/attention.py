"""After Xiao et al. 2017: a phrase's mask picks out what tells its image from others, and the
masks of a caption's phrases fit together as its parse tree does."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, nll_loss, normalize

from vico_eval.images.grounding.phrases import NO_PARENT
from vico_eval.images.multimodal.benchmark import Array
from vico_eval.images.multimodal.grids import Grids
from vico_eval.images.multimodal.sentences import PADDING
from vico_eval.images.multimodal.text_encoder import trimmed
from vico_eval.images.multimodal.training import (
    BATCH,
    TEST_BATCH,
    Network,
    batches_by_image,
    in_order,
    predicting,
)

WIDTH = 128
MASK_SHARPNESS = 8
ATTENTION_SHARPNESS = 20
MATCH_SHARPNESS = 10
STRUCTURE_WEIGHT = 3.0  # of each of the two losses
TINY = 1e-6


class PhraseArrays(NamedTuple):
    """A row for each caption."""

    tokens: Array
    image_of: Array
    phrases: Array  # (captions, phrases, 3): start, end and parent; padded with empty phrases


class PhraseAttention(Network[PhraseArrays]):
    learning_rate, epochs, fewest_steps = 0.005, 2, 250
    usual_phrase: Tensor  # a running mean

    def __init__(self, table: Tensor, grids: Grids, losses: str) -> None:
        super().__init__()
        self.grids = grids
        self.parent_child_weight = STRUCTURE_WEIGHT * (losses in ("both", "parent-child"))
        self.sibling_weight = STRUCTURE_WEIGHT * (losses in ("both", "sibling"))
        self.word = nn.Sequential(
            nn.Embedding.from_pretrained(table), nn.Linear(table.shape[1], 2 * WIDTH), nn.ReLU()
        )
        self.register_buffer("usual_phrase", torch.zeros(WIDTH))
        self.phrase = nn.Linear(2 * WIDTH, WIDTH)
        # With a hidden layer, it learns to tell the whole image from any one cell.
        self.cell = nn.Linear(grids.width, WIDTH)

    def batches(self, arrays: PhraseArrays) -> Sequence[Tensor]:
        return batches_by_image(arrays.image_of, BATCH)

    def loss(self, arrays: PhraseArrays, batch: Tensor, progress: float) -> Tensor:
        error, masks = self.discriminate(arrays, batch)
        parents = arrays.phrases[batch, :, 2]
        if self.parent_child_weight:
            error = error + self.parent_child_weight * parent_child_loss(masks, parents)
        if self.sibling_weight:
            error = error + self.sibling_weight * sibling_loss(masks, parents)
        return error

    def validation_score(self, arrays: PhraseArrays) -> float:
        """From captions alone: no true box or mask takes part in training."""
        batches = in_order(arrays.tokens)
        return -sum(len(at) * float(self.discriminate(arrays, at)[0]) for at in batches)

    def ground(self, tokens: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
        """For each image and phrase: its mask on the grid, and how well they match."""
        with predicting(self):
            phrases = self._whole(tokens)
            cosines = [phrases @ self._cells(some).mT for some in images.split(TEST_BATCH)]
        masks, matches = _attend(torch.cat(cosines))
        return masks.unflatten(2, (self.grids.side, -1)), matches

    def locate(self, tokens: Tensor, image_of: Tensor) -> Tensor:
        """Each phrase's cosine with the cells of its own image, as (phrases, rows, columns).

        The usual phrase's is added, which favours the things that captions speak of."""
        cosines = []
        with predicting(self):
            for some, its in zip(tokens.split(TEST_BATCH), image_of.split(TEST_BATCH), strict=True):
                images, own = its.unique(return_inverse=True)
                phrases = self._whole(some) + self.usual_phrase
                cosines.append((self._cells(images)[own] @ phrases[..., None]).float())
        return torch.cat(cosines).view(len(tokens), self.grids.side, -1)

    def discriminate(self, arrays: PhraseArrays, batch: Tensor) -> tuple[Tensor, Tensor]:
        """The loss in picking each phrase's image and each image's phrases, and the masks."""
        tokens, (starts, ends, _) = trimmed(arrays.tokens[batch]), arrays.phrases[batch].unbind(2)
        places, exists = torch.arange(tokens.shape[1], device=tokens.device), ends > starts
        holds = (starts[..., None] <= places) & (places < ends[..., None])
        phrases = self._phrases(tokens, holds)[exists]
        images, own = arrays.image_of[batch].unique(return_inverse=True)
        own = own[:, None].expand_as(exists)[exists]
        masks, matches = _attend(torch.einsum("pw,icw->pic", phrases, self._cells(images)))
        masks = masks[torch.arange(len(own), device=own.device), own]
        by_caption = masks.new_zeros(*exists.shape, masks.shape[1]).index_put((exists,), masks)
        if self.training:
            self.usual_phrase.lerp_(phrases.detach().float().mean(dim=0), 0.05)
        logits = MATCH_SHARPNESS * matches
        return cross_entropy(logits, own) + nll_loss(logits.log_softmax(dim=0), own), by_caption

    def _phrases(self, tokens: Tensor, holds: Tensor) -> Tensor:
        """`holds` says which of each sentence's words are in each of its phrases."""
        shares = holds / holds.sum(dim=2, keepdim=True).clamp(min=1)
        return normalize(self.phrase(shares @ self.word(tokens)), dim=2)

    def _whole(self, tokens: Tensor) -> Tensor:
        return self._phrases(tokens, tokens[:, None] != PADDING)[:, 0]

    def _cells(self, images: Tensor) -> Tensor:
        cells = self.cell(self.grids[images])
        # Every cell is told the scene, so that none is picked only for hinting at it.
        return normalize(cells + cells.mean(dim=1, keepdim=True), dim=2)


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
    """From a phrase's cosine with each cell: its mask, and its cosine with the best cells."""
    cosines = cosines.float()
    attention = (ATTENTION_SHARPNESS * cosines).softmax(dim=-1)
    return (MASK_SHARPNESS * cosines).sigmoid(), (attention * cosines).sum(dim=-1)
