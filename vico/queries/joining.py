"""Joining text vectors with visual ones, as the paper's GloVe+ViCo."""

import numpy as np

from vico.queries.nearest import unit_length
from vico.vectors import Vectors

# Beside a text part of length 1, this gives the visual part a third of each cosine.
# Chosen on MEN, and on AP and Battig less the paper's words, where it beat 0.5 and 1.
VISUAL_LENGTH = 0.7


def join(text: Vectors, visual: Vectors, *, keep_lengths: bool = False) -> Vectors:
    """Text part, then visual part, each scaled to a set length unless `keep_lengths`.

    Every text word is kept. Its visual part is its own, else its lemma's, else the mean of all.
    A visual word that `text` lacks is left out, unless it is a phrase whose words `text` has.
    """
    phrases = [word for word in visual if word not in text and text.rows_of(word)]
    words = text.words + phrases
    rows = np.array([_visual_row(visual, word) for word in words], np.intp)

    joined = np.empty((len(words), text.dim + visual.dim), np.float32)
    text_part, choices = joined[:, : text.dim], visual.vectors
    text_part[: len(text)], text_part[len(text) :] = text.vectors, text[phrases]
    if not keep_lengths:
        text_part[:] = unit_length(text_part)
        choices = VISUAL_LENGTH * visual.unit_vectors
    # The mean stays short: at full length it would make all words without images look alike.
    joined[:, text.dim :] = np.vstack([choices, choices.mean(axis=0)])[rows]
    return Vectors(
        words,
        joined,
        parts={"text": text.dim, "visual": visual.dim},
        visual_words=(words[position] for position in np.flatnonzero(rows < len(visual))),
    )


def _visual_row(visual: Vectors, word: str) -> int:
    """The row of the word or of its lemma; failing both, the row after the last."""
    from simplemma import lemmatize

    row = visual.row_of(word)
    if row is None and word:
        row = visual.row_of(lemmatize(word, lang="en"))
    return len(visual) if row is None else row
