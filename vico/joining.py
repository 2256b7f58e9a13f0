"""Joining text vectors with visual ones, as the paper's GloVe+ViCo."""

import numpy as np

from vico.nearest import unit_length
from vico.vectors import Vectors


def join(text: Vectors, visual: Vectors) -> Vectors:
    """Text part, then visual part, each of unit length so that neither drowns the other.

    Every text word is kept. Its visual part is its own, else its lemma's, else the mean of all.
    A visual word that `text` lacks is left out, unless it is a phrase whose words `text` has.
    """
    phrases = [word for word in visual if word not in text and text.rows_of(word)]
    words = text.words + phrases
    rows = np.array([_visual_row(visual, word) for word in words], np.intp)

    joined = np.empty((len(words), text.dim + visual.dim), np.float32)
    joined[: len(text), : text.dim] = unit_length(text.vectors)
    joined[len(text) :, : text.dim] = unit_length(text[phrases])
    # The mean stays short: at unit length it would make all words without images look alike.
    choices = np.vstack([visual.unit_vectors, visual.unit_vectors.mean(axis=0)])
    joined[:, text.dim :] = choices[rows]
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
