"""A counts folder in words: the paper's Table 2, what was dropped, and a word's partners."""

import difflib
from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from vico.counts import Counts
from vico.errors import VicoError
from vico.formats.counts_files import CountsManifest
from vico.lexicon.inflections import other_forms
from vico.lexicon.words import normalize

_EXAMPLES_SHOWN = 4
_HEADINGS_SHOWN = 8
_READ_AS = {
    "image": "image ids",
    "object": "objects",
    "attribute": "attributes",
    "object flag": "objects, present or not",
    "attribute flag": "attributes, present or not",
    "caption": "captions",
    "spare id": "ids where those are blank",
    "subset": "the sets that each number their images",
    "checked subset": "sets, which must not share an image",
    "display name": "names of class ids",
    "region": "region ids",
    "confidence": "confidence",
    "presence": "yes or no",
}
_WHY_LEFT_OUT = {
    "object_attribute": "no region has both an object and an attribute",
    "attribute_attribute": "the sources have no attributes",
    "context": "the sources have no objects in scenes",
    "object_hypernym": "it needs --imagenet, or your own labels with WordNet or --taxonomy",
}


def summary(manifest: CountsManifest) -> str:
    statistics = manifest.statistics
    sources = statistics.get("sources", {})
    images = ", ".join(f"{entry['images']:,} from {name}" for name, entry in sources.items())
    lines = [f"{statistics['words']:,} words" + (images and f". Images: {images}."), ""]
    lines.append(f"{'type':<20} {'words':>9} {'non-zero entries':>17} {'sum':>18}")
    for name, entry in statistics["types"].items():
        lines.append(f"{name:<20} {entry['words']:>9,} {entry['entries']:>17,} {entry['sum']:>18,}")
    remarks = list(_column_lines(statistics.get("columns", [])))
    context = statistics["types"].get("context")
    if remarks and context and context["entries"] == context["words"]:
        remarks.append(
            "No image has two objects. If some should, see --image-column and --separator."
        )
    remarks += [
        f"Left out {name}: {why}."
        for name, why in _WHY_LEFT_OUT.items()
        if name not in statistics["types"]
    ]
    remarks += [f"Dropped {line}." for line in reason_lines(statistics.get("dropped", {}))]
    remarks += [f"Kept {line}." for line in reason_lines(statistics.get("notes", {}))]
    return "\n".join([*lines, "", *remarks] if remarks else lines)


def _column_lines(columns: list[tuple[str, str]]) -> Iterator[str]:
    listed = {
        use: _some([heading for _, heading in group])
        for use, group in groupby(columns, itemgetter(0))
    }
    if read := [f"{listed[use]} as {what}" for use, what in _READ_AS.items() if use in listed]:
        yield f"Read the columns {'; '.join(read)}."
    if "row per image" in listed:
        yield "Each row is an image. If a column holds image ids, name it with --image-column."
    for use, headings in listed.items():
        if use.startswith("split at"):
            yield f"Split {headings}{use.removeprefix('split')}."
    if "printed lists" in listed:
        yield f"Parsed the lists in {listed['printed lists']}."
    if "commas kept" in listed:
        yield f"Kept the commas in {listed['commas kept']} as parts of labels. See --separator."
    if "unread" in listed:
        yield f"Not read: {listed['unread']}. See --object-column and --attribute-column."


def _some(headings: list[str]) -> str:
    """Of many, the shortest: `Type` says more than `Google Shopping / Custom Label 0`."""
    if (more := len(headings) - _HEADINGS_SHOWN) > 0:
        headings = sorted(headings, key=len)
    return ", ".join(map(repr, headings[:_HEADINGS_SHOWN])) + (
        f" and {more:,} more" if more > 0 else ""
    )


def reason_lines(reasons: Mapping[str, Any]) -> Iterator[str]:
    for reason, entry in reasons.items():
        examples = ", ".join(map(repr, list(entry["examples"])[:_EXAMPLES_SHOWN]))
        yield f"{reason}: {entry['count']:,}" + (examples and f" (most often {examples})")


def commonest_labels(counts: Counts) -> list[str]:
    """Three objects and an attribute, as far as there are any."""
    objects, attributes = (
        np.argsort(-times, kind="stable")[: np.count_nonzero(times)] for times in counts.roles.T
    )
    return list(dict.fromkeys(counts.words[i] for i in [*objects[:3], *attributes[:1]]))


def partners(counts: Counts, label: str, topn: int) -> dict[str, list[tuple[str, int]]]:
    """Per type, the other words that are seen most often with a word."""
    word = normalize(label)
    if word not in counts.words:
        known, sense = set(counts.words), counts.senses.get(word.replace(" ", "_"))
        word = sense or next(filter(known.__contains__, other_forms(word)), word)
    if word not in counts.words:
        close = ", ".join(map(repr, difflib.get_close_matches(word, counts.words)))
        raise VicoError(f"These counts have no word {word!r}." + (close and f" Close: {close}."))
    word_id, strongest = counts.words.index(word), {}
    for name in counts.types:
        row = counts.row(name, word_id)
        row[word_id] = 0
        order = np.argsort(-row, kind="stable")[:topn]
        strongest[name] = [(counts.words[i], int(row[i])) for i in order if row[i]]
    return strongest
