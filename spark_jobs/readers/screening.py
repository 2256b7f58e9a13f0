"""What is done to every reader's labels: confidence, aliases, exclusions, a limit on length."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers.mentions import NO_REGION, SCHEMA, SENSE_MARK, Role
from spark_jobs.settings import MIN_CONFIDENCE
from vico.errors import VicoError
from vico.io.tables import read_columns
from vico.lexicon.words import normalize

MAX_LABEL_CHARACTERS = 256  # an exported .npz pads every word to the longest


class Screen:
    def __init__(
        self, aliases: Mapping[str, str], exclude: Sequence[str], min_confidence: float
    ) -> None:
        self.aliases, self.min_confidence = aliases, min_confidence
        self.exclude = sorted(set(map(normalize, exclude)))
        patterns = (".*".join(map(re.escape, label.split("*"))) for label in self.exclude)
        self.exclusion = re.compile("|".join(patterns)) if exclude else None

    def description(self) -> dict[str, Any]:
        """What must agree between counts that are merged. Defaults are left out."""
        aliases = json.dumps(sorted(self.aliases.items())).encode()
        described = {
            "aliases": self.aliases and hashlib.sha256(aliases).hexdigest()[:16],
            "exclude": self.exclude,
            "min_confidence": self.min_confidence != MIN_CONFIDENCE and str(self.min_confidence),
        }
        return {name: value for name, value in described.items() if value}

    def is_absent(self, confidence: np.ndarray) -> np.ndarray:
        """Zero says no, whatever the least confidence."""
        return (confidence.astype(np.float32) < np.float32(self.min_confidence)) | (confidence <= 0)

    def excludes(self, term: str) -> bool:
        return bool(self.exclusion and self.exclusion.fullmatch(term.partition(SENSE_MARK)[0]))

    def renamed(self, term: str) -> str:
        """An excluded alias keeps its name, by which it is then dropped."""
        label = self.aliases.get(term.partition(SENSE_MARK)[0])
        return term if label is None or self.excludes(term) else label

    def with_aliases(self, labels: pa.DictionaryArray) -> pa.DictionaryArray:
        if not self.aliases:
            return labels
        names = pa.array(map(self.renamed, labels.dictionary.to_pylist()), pa.string())
        return pa.DictionaryArray.from_arrays(labels.indices, names, safe=False)

    def screened(self, table: pa.Table, place: str) -> pa.Table:
        """Takes what `mentions` made. A label that is not to count gets the role that says why."""
        first = Role(table["role"][0].as_py())
        columns = {name: table[name].chunk(0) for name in SCHEMA.names}
        if first not in (Role.OBJECT, Role.SPARE_OBJECT, Role.ATTRIBUTE):
            return pa.table(columns, SCHEMA)
        columns["label"] = label = self.with_aliases(columns["label"])
        role = columns["role"].to_numpy().copy()
        if self.exclusion:
            is_excluded = np.array([*map(self.excludes, label.dictionary.to_pylist())])
            role[is_excluded[label.indices.to_numpy()]] = Role.EXCLUDED
        if "confidence" in table.column_names:
            role[self.is_absent(table["confidence"].to_numpy())] = Role.ABSENT
        if first == Role.ATTRIBUTE:  # Only a dropped object takes its region's attributes along.
            columns["region"] = np.where(role == first, columns["region"], NO_REGION)
        lengths = pc.utf8_length(label.dictionary).to_numpy()
        if lengths.max() > MAX_LABEL_CHARACTERS:
            row = int((lengths[label.indices.to_numpy()] * (role == first)).argmax())
            word = label[row].as_py().partition(SENSE_MARK)[0] * bool(role[row] == first)
            require_short(word, f"{place}, image {table['image'][row].as_py()!r}")
        return pa.table(columns | {"role": role}, SCHEMA)


def require_short(label: str, place: str) -> None:
    if len(label) > MAX_LABEL_CHARACTERS:
        raise VicoError(
            f"{place}: the label that starts {label[:60]!r} has {len(label):,} characters, and the "
            f"limit is {MAX_LABEL_CHARACTERS}."
        )


def read_aliases(uris: Iterable[str]) -> dict[str, str]:
    """Each alias's label, at the end of its chain."""
    step: dict[str, str] = {}
    columns, advice = {"alias": ["alias"], "label": ["label"]}, "Its header should be alias,label."
    for uri in uris:
        for batch in read_columns(uri, columns, advice=advice):
            for alias, label in zip(*(map(_unguarded, batch[key]) for key in columns), strict=True):
                if not (alias and label):
                    raise VicoError(f"{uri}: the row of {alias or label!r} has an empty cell.")
                if alias != label and step.setdefault(alias, label) != label:
                    raise VicoError(
                        f"{uri}: {alias!r} is an alias of both {step[alias]!r} and {label!r}. "
                        "Keep one of those rows."
                    )
    resolved: dict[str, str] = {}
    for word in step:
        chain: dict[str, None] = {}
        while word in step and word not in resolved:
            if word in chain:
                raise VicoError(f"{uri}: the aliases of {word!r} lead in a circle. Delete one row.")
            chain[word] = None
            word = step[word]
        resolved |= dict.fromkeys(chain, resolved.get(word, word))
    return resolved


def _unguarded(cell: str) -> str:
    """Less the apostrophe that keeps a spreadsheet from taking a label for a formula."""
    return normalize(re.sub(r"^'(?='*[=+@-])", "", cell))
