"""`vico.join`: what a text encoder knows, and what is seen together, in one vector."""

from functools import cache

import numpy as np

from vico.formats.joined_files import Maps
from vico.formats.label_files import SCENE_TYPES
from vico.formats.loading import load
from vico.io.storage import Uri
from vico.model import Model
from vico.queries.nearest import unit_length
from vico.text.joined import Joined
from vico.text.partners import partner_weights
from vico.text.text_vectors import EncodedVectors, centred, is_from_tower, open_text
from vico.vectors import Floats, Vectors, pieces

# Chosen on MEN, on Tate's categories, and on AP and Battig less the paper's words.
VISUAL_LENGTH = 0.5  # beside a text part of length 1
LOOK_ALIKE_PULL = 0.4
TOWER_SHARE = 0.65  # of that length and of all pulls, for an encoder that has itself seen images
RIDGE = 2.0

# A join encodes only these, so even SigLIP is ready in about a minute.
CENTRE_LABELS = 1500
OTHER_EXAMPLES = 500


def join(text: Uri | Vectors, visual: Uri | Vectors, *, keep_lengths: bool = False) -> Joined:
    """A text part, then a visual part, for any string.

    `text` is an encoder's Hugging Face name or folder, a vector file, or vectors. Its vectors are
    centred on the model's labels and pulled towards those of a word's look-alikes and partners.
    `keep_lengths` is the paper's join instead, which changes neither part.
    """
    visual = visual if isinstance(visual, Vectors) else load(visual)
    text = open_text(text)
    if isinstance(text, EncodedVectors):
        words = visual.words
        text.compute([] if keep_lengths else examples(visual))  # into the cache, under one bar
    else:
        phrases = (word for word in visual if len(pieces(word)) > 1 and word not in text)
        is_known = cache(text.has_vector)
        words = text.words + [one for one in phrases if all(map(is_known, pieces(one)))]
    if keep_lengths:
        return Joined(words, text, visual, maps=None)
    share, text = visual_share(text), centred(text, main_labels(visual))
    return Joined(words, text, visual, _fit_maps(text, visual, share))


def main_labels(visual: Vectors) -> list[str]:
    """The most used. Where use is unknown, as in a vector file, an even sample of the words."""
    visual = visual.visual if isinstance(visual, Joined) else visual
    uses = visual.uses
    if uses is None and isinstance(visual, Model):  # An early model tells only what was in scenes.
        in_scenes = (visual.type_arrays[name] for name in SCENE_TYPES if name in visual.types)
        uses = sum((arrays.frequency for arrays in in_scenes), np.zeros(len(visual)))
    if uses is None or not uses.any():
        return _spread(visual.words, CENTRE_LABELS)
    order = np.argsort(-uses, kind="stable")[: min(CENTRE_LABELS, np.count_nonzero(uses))]
    return [visual.words[row] for row in order]


def examples(visual: Vectors) -> list[str]:
    """The words whose text vectors a join needs. The others teach the maps about rare things."""
    return list(dict.fromkeys([*main_labels(visual), *_spread(visual.words, OTHER_EXAMPLES)]))


def visual_share(text: Vectors) -> float:
    return TOWER_SHARE if is_from_tower(text) else 1.0


def _fit_maps(text: Vectors, visual: Vectors, share: float) -> Maps:
    words = [word for word in examples(visual) if text.has_vector(word)]
    rows = [visual.index[word] for word in words]
    texts, visuals = unit_length(text[words]), visual.unit_vectors[rows]
    counts = visual._found_label_files if isinstance(visual, Model) else None
    return Maps(
        to_text=share * LOOK_ALIKE_PULL * _ridge(visuals, texts),
        to_visual=_ridge(texts, visuals),
        examples=texts,
        partners=share * partner_weights(counts, len(visual), rows),
        visual_length=share * VISUAL_LENGTH,
    )


def _ridge(inputs: Floats, targets: Floats) -> Floats:
    gram = inputs.T @ inputs + RIDGE * np.eye(inputs.shape[1], dtype=np.float32)
    return np.linalg.solve(gram, inputs.T @ targets).astype(np.float32)


def _spread(words: list[str], count: int) -> list[str]:
    count = min(count, len(words))
    return [words[at * len(words) // count] for at in range(count)]
