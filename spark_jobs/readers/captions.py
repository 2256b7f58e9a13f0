"""Captions and alt text: each noun phrase is a region, with an object and its attributes."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers.hashing import as_region_ids, hashed
from spark_jobs.readers.mentions import Description, Role, flatten, mentions, terms
from spark_jobs.readers.splits import FileSplit

MAX_CAPTION_CHARACTERS = 10_000
_CAPTIONS_PER_BATCH = 10_000


def mentions_in(
    split: FileSplit, ids: pa.Array, image: np.ndarray, texts: pa.Array
) -> Iterator[pa.Table]:
    """`texts` holds a caption, or a list of them, for each position in `ids` that `image` has."""
    from vico.lexicon.english.captions import objects_in  # takes a second to import

    if pa.types.is_nested(texts.type):
        row, texts = flatten(texts)
        image = image[row]
    texts = texts.fill_null("")
    fits = pc.less_equal(pc.utf8_length(texts), MAX_CAPTION_CHARACTERS)
    too_long = f"captions of over {MAX_CAPTION_CHARACTERS:,} characters"
    split.diagnostics.drop(too_long, count=fits.false_count)
    texts = pc.if_else(fits, texts, "")
    for start in range(0, len(texts), _CAPTIONS_PER_BATCH):
        batch = texts[start : start + _CAPTIONS_PER_BATCH].to_pylist()
        found = list(objects_in(batch))
        captions, heads, attributes = zip(*found, strict=True) if found else ((), (), ())
        split.diagnostics.drop("captions with no noun", count=len(batch) - len(set(captions)))
        # A phrase that several captions of an image repeat is one region.
        # No word holds a tab, so a table's region, which is known by its word, is never met.
        phrases = ["\t".join([*sorted(described), head, ""]) for _, head, described in found]
        region = as_region_ids(hashed(pa.array(phrases, pa.string())))
        owner = image[start + np.array(captions, np.int64)]
        yield mentions(ids, owner, Role.OBJECT, region, terms(heads, str), Description.CAPTIONS)
        phrase, labels = flatten(pa.array(attributes, pa.list_(pa.string())))
        words = terms(labels, str)
        yield mentions(
            ids, owner[phrase], Role.ATTRIBUTE, region[phrase], words, Description.CAPTIONS
        )
