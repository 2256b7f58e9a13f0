"""Section 3.3 of the paper as plain loops, and random annotations to compare on."""

import json
import re
from collections import Counter, defaultdict
from itertools import product

from tests.tiny_wordnet import SYNSETS

TAXONOMY = [("dog", "pet"), ("dog", "canine"), ("pet", "animal"), ("canine", "animal"),
            ("red car", "vehicle"), ("null", "007"), ("007", "null")]  # fmt: skip
LABELS = ["dog", "pet", "red car", "red", "null", "007", "café", "犬", "nan", "true"]
ATTRIBUTE_SYNSETS = {"red": "red.s.01", "snowy": "white.s.02", "pale": "white.s.03",
                     "white": "white.a.01", "wan": "white.s.03", "doggy": "dog.n.01"}  # fmt: skip


def synset_words(name):
    lemmas = [lemma.lower().removesuffix("(a)") for lemma in SYNSETS[name][0]]
    return {re.sub("'s$", "", part) for lemma in lemmas for part in lemma.split("_")}


def lineage(name, edges):
    found = {name}
    for _ in edges:
        found |= {parent for child, parent in edges if child in found}
    return found


def synset_lineage(name):
    return lineage(name, [(child, up) for child, (*_, ups) in SYNSETS.items() for up in ups])


def naive_counts(images, words=lambda label: {label}, lineages=(), into=None):
    """`images` are lists of (objects, attributes); `lineages` are sets, one for each occurrence."""
    counts = defaultdict(Counter, into or {})

    def word_pairs(firsts, seconds):
        for first, second in product(set(firsts), set(seconds)):
            yield from product(words(first), words(second))

    for regions in images:
        for objects, attributes in regions:
            for i, j in word_pairs(objects, attributes):
                counts["object_attribute"][i, j] += 1
                if i != j:
                    counts["object_attribute"][j, i] += 1
            counts["attribute_attribute"].update(word_pairs(attributes, attributes))
        scene = {name for objects, _ in regions for name in objects}
        counts["context"].update(word_pairs(scene, scene))
    for members in lineages:
        counts["object_hypernym"].update(word_pairs(members, members))
    return {name: pairs for name, pairs in counts.items() if pairs}


def naive_label_counts(images):
    objects = [{name for names, _ in regions for name in names} for regions in images]
    lineages = [lineage(name, TAXONOMY) for names in objects for name in names]
    return naive_counts(images, lineages=lineages)


def stored_counts(counts):
    """Loaded counts in the shape of `naive_counts`."""
    return {
        name: {(counts.words[i], counts.words[j]): n for (i, j), n in matrix.todok().items()}
        for name in counts.types
        for matrix in [counts.matrix(name)]
    }


def random_images(rng, objects, attributes, count=40):
    def region():
        return rng.choices(objects, k=rng.randint(1, 3)), rng.choices(
            attributes, k=rng.randrange(4)
        )

    return [[region() for _ in range(rng.randrange(6))] for _ in range(count)]


def json_lines(images, first_id=0):
    records = (
        {"image_id": number, "regions": [{"names": o, "attributes": a} for o, a in regions]}
        for number, regions in enumerate(images, first_id)
    )
    return "".join(json.dumps(record) + "\n" for record in records)
