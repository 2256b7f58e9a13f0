"""The counts that a model carries, so that label jobs and joins need no counts folder."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from vico.formats.manifest import Attempt, Manifest
from vico.io import storage

if TYPE_CHECKING:  # Opening a model should wait for neither SciPy nor Parquet.
    from scipy import sparse

    from vico.formats.counts_files import CountsManifest

TYPES = ("context", "object_attribute", "attribute_attribute", "object_hypernym")
SCENE_TYPES = TYPES[:3]
MOST_ENTRIES = 200_000_000  # more are left in the counts folder


class LabelRecord(TypedDict):
    images: int
    types: dict[str, list[str]]  # each one's files
    settings: dict[str, Any]  # with which the annotations were read


class LabelFiles(NamedTuple):
    """Files of pairs, as in a counts folder. Copying them costs training next to nothing."""

    words: Sequence[str]
    record: LabelRecord
    contents: Mapping[str, bytes]

    @classmethod
    def of(cls, counts: "CountsManifest") -> Self:
        from vico.formats.counts_files import read_words

        found, sources = counts.statistics["types"], counts.statistics["sources"]
        record: LabelRecord = {
            "images": sum(one["images"] for name, one in sources.items() if name != "imagenet"),
            "types": {name: found[name]["files"] if name in found else [] for name in TYPES},
            "settings": {k: value for k, value in counts.settings.items() if k != "annotations"},
        }
        return cls.read(counts, read_words(counts)[0], record)

    @classmethod
    def read(cls, manifest: Manifest, words: Sequence[str], record: LabelRecord) -> Self:
        names = (name for files in record["types"].values() for name in files)
        return cls(words, record, {name: manifest.read(name) for name in names})

    def write(self, attempt: Attempt[Any]) -> LabelRecord:
        for name, content in self.contents.items():
            storage.write_bytes(attempt.file(name), content)
        return self.record

    def pruned_to(self, words: Sequence[str]) -> Self:
        """With the ids of `words`, which are some of its own, in order."""
        if len(words) == len(self.words):
            return self
        from scipy import sparse

        from vico.formats.counts_files import pairs_as_parquet

        row_of = {word: row for row, word in enumerate(words)}
        new_id = np.array([row_of.get(word, -1) for word in self.words], np.int32)
        contents = {}
        for name in self.contents:
            pairs = self._pairs(name)
            ends = new_id[pairs[:2]]
            kept = (ends >= 0).all(axis=0)
            upper = sparse.coo_matrix((pairs[2, kept], tuple(ends[:, kept])), (len(words),) * 2)
            contents[name] = pairs_as_parquet(upper)
        return self._replace(words=words, contents=contents)

    def upper_triangles(self, types: Iterable[str] = SCENE_TYPES) -> dict[str, "sparse.coo_array"]:
        from scipy import sparse

        triangles = {}
        for name in types:
            files = self.record["types"].get(name, [])
            rows, columns, counts = np.hstack(
                [np.empty((3, 0), np.int32), *map(self._pairs, files)]
            )
            triangles[name] = sparse.coo_array((counts, (rows, columns)), (len(self.words),) * 2)
        return triangles

    def _pairs(self, name: str) -> NDArray[np.int32]:
        import pyarrow.parquet as pq

        from vico.io.arrow_memory import reader_of_copy

        table = pq.ParquetFile(reader_of_copy(self.contents[name])).read()
        rows, columns, counts = (table[key].to_numpy() for key in ("row", "column", "count"))
        # Only the most general hypernyms of a vast set could reach the cap.
        return np.stack([rows, columns, counts.clip(max=2**31 - 1)], dtype=np.int32)


def fit_in_a_model(counts: "CountsManifest") -> bool:
    types = counts.statistics["types"]
    return sum(types[name]["entries"] for name in TYPES if name in types) <= MOST_ENTRIES
