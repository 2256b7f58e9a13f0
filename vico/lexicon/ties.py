"""How strongly each word is tied to each of its senses, and which word stands for a sense."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from vico.lexicon.incidence import sorted_codes
from vico.lexicon.inflections import spelling_key
from vico.lexicon.inventory import Inventory
from vico.lexicon.wordnet_files import ADJECTIVE, NOUN, Integers

PRIOR_USES = 10  # WordNet's idea of a word weighs as much as this many uses as a label.
SOFTENING = 0.6  # A power of the ties, which gives a word's lesser senses more say.
FADING = 2  # A further power, of an adjective's ties to nouns.
SHARE_TO_STAND_FOR, SHARE_OF_USES_TO_STAND_FOR = 0.9, 0.99


class LabelUses(NamedTuple):
    """Rows to be summed."""

    labels: Sequence[str]
    synsets: Integers
    counts: Integers


class Ties(NamedTuple):
    """A row for each tie. Its strength is 1 for a word's main sense among those counted."""

    words: pa.Array
    synsets: Integers
    strengths: np.ndarray
    # By counted synset, a word that means it alone: a label, a lemma, or else the synset's name.
    word_of: dict[int, str]
    of_uses: np.ndarray  # how strongly each row of the LabelUses puts its label in its own line


def tie(inventory: Inventory, images: Integers, uses: LabelUses) -> Ties:
    """`images` counts each of WordNet's synsets with all its kinds."""
    senses, lemmas = _counted_senses(inventory, images, set(uses.labels))
    synset = inventory.wordnet.sense_table.synsets[senses]
    if not len(senses):
        return Ties(lemmas, synset, np.zeros(0), {}, np.zeros(0))
    codes, words = sorted_codes(pa.concat_arrays([lemmas, pa.array(uses.labels, pa.string())]))
    word, label = np.split(codes, [len(senses)])
    shape = (len(words), len(images))
    odds = np.exp(inventory.log_odds_of_sense[senses])
    priors = PRIOR_USES * (odds / np.bincount(word, odds)[word])
    prior = sparse.csr_array((priors, (word, synset)), shape)
    used = sparse.csr_array((uses.counts, (label, uses.synsets)), shape)
    weights = prior + used

    every = np.arange(len(words))
    main = _main_senses(weights, inventory.wordnet.names)
    most, main_uses = weights[every, main], used[every, main]
    # Else a lesser sense with many images wins: ImageNet would make `mouse` a rodent.
    damping = np.minimum(1, images[main[word]] / images[synset])
    strengths = (weights[word, synset] / most[word]) ** SOFTENING * damping

    def fading(words: Integers, synsets: Integers) -> np.ndarray:
        """A noun's line is so much longer than an adjective's that a few oranges would make the
        colour a fruit."""
        parts = inventory.wordnet.table.parts
        is_outweighed = (parts[synsets] == NOUN) & (parts[main[words]] == ADJECTIVE)
        return np.where(is_outweighed, (weights[words, synsets] / most[words]) ** FADING, 1)

    strengths *= fading(word, synset)
    is_pure = most >= SHARE_TO_STAND_FOR * weights.sum(axis=1)
    # PMI makes much of a few uses in a second sense.
    is_pure &= main_uses >= SHARE_OF_USES_TO_STAND_FOR * used.sum(axis=1)
    ranked = np.lexsort((np.diff(weights.indptr), -main_uses))
    ranked = ranked[is_pure[ranked]]
    word_of: dict[int, str] = {}
    for row, text, is_lemma in zip(
        main[ranked].tolist(),
        words.take(ranked).to_pylist(),
        (prior[every, main] > 0)[ranked].tolist(),
        strict=True,
    ):
        if row not in word_of and (is_lemma or _is_spelling_of(inventory, text, row)):
            word_of[row] = text
    counted = np.flatnonzero(images).tolist()
    names = inventory.wordnet.names
    named = {row: names[row].replace("_", " ") for row in counted if row not in word_of}
    return Ties(
        pa.concat_arrays([lemmas, pa.array(named.values(), pa.string())]),
        np.concatenate([synset, np.fromiter(named, int)]),
        np.concatenate([strengths, np.ones(len(named))]),
        word_of | named,
        fading(label, uses.synsets),
    )


def _counted_senses(
    inventory: Inventory, images: Integers, labels: set[str]
) -> tuple[Integers, pa.Array]:
    """With their lemmas as words."""
    table, nouns = inventory.wordnet.sense_table, inventory.wordnet.nouns
    senses = np.flatnonzero(images[table.synsets])
    lemmas = pc.replace_substring(table.lemmas.take(senses), "_", " ")
    # As a word of its own, the `shoes` of "in my shoes" would hide the label `shoe`.
    plurals = set(lemmas.filter(pc.ends_with(lemmas, "s")).to_pylist()) - labels
    hiding = pa.array([one for one in plurals if nouns.singular(one) in labels], pa.string())
    is_kept = ~np.asarray(pc.is_in(lemmas, hiding))
    return senses[is_kept], lemmas.filter(is_kept)


def _main_senses(weights: sparse.csr_array, names: list[str]) -> Integers:
    """Each word's heaviest synset. Of equals, the last by name."""
    word = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
    most = np.maximum.reduceat(weights.data, weights.indptr[:-1])
    heaviest = np.flatnonzero(weights.data == most[word])
    by_name, _ = sorted_codes(pa.array(names).take(weights.indices[heaviest]))
    heaviest = heaviest[np.lexsort((by_name, word[heaviest]))]
    return weights.indices[heaviest[np.diff(word[heaviest], append=-1) != 0]]


def _is_spelling_of(inventory: Inventory, label: str, synset: int) -> bool:
    bare = label.partition(" (")[0]  # LVIS has bat (animal) and bat (baseball).
    lemmas = (lemma.replace("_", " ") for lemma in inventory.lemmas(synset))
    return spelling_key(bare) in map(spelling_key, lemmas) or inventory.named(label) == synset
