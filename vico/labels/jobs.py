"""The jobs on a label set, as methods of a model. Each loads and fits its part on first use."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from vico.errors import VicoError
from vico.formats.label_files import LabelFiles
from vico.vectors import Floats, UnknownWordError, Vectors, listed

if TYPE_CHECKING:
    import pyarrow as pa

    from vico.labels.attributes import AttributeSuggester
    from vico.labels.counts import Ids, LabelCounts
    from vico.labels.duplicates import Duplicate
    from vico.labels.ease import Ease
    from vico.labels.images import Images
    from vico.labels.suggestions import Suggester, Suggestion

log = logging.getLogger("vico")


class LabelJobs(ABC):
    @property
    @abstractmethod
    def _visual(self) -> Vectors: ...

    @property
    @abstractmethod
    def _found_label_files(self) -> LabelFiles | None: ...

    def _meanings(self, labels: list[str]) -> Floats | None:
        """Text vectors, centred, where the model has a text part."""
        return None

    def suggest(
        self, labels: str | Iterable[str], topn: int = 5, *, attributes: bool = False
    ) -> list[tuple[str, float]]:
        """The objects likeliest to be missing from an image with these, or else their attributes.

        A label that was never counted is passed over with a warning, unless none is left.
        """
        return [
            found[:2] for found in self.explain_suggestions(labels, topn, attributes=attributes)
        ]

    def explain_suggestions(
        self, labels: str | Iterable[str], topn: int = 5, *, attributes: bool = False
    ) -> list["Suggestion"]:
        """As `suggest`, with the given label that led to each."""
        _require_positive(topn)
        suggester = self._attribute_suggester if attributes else self.suggester
        return suggester.for_labels(self._ids(listed(labels)), topn)

    def suggest_all(
        self, annotations: Any, topn: int = 5, *, attributes: bool = False, **reading: Any
    ) -> "pa.Table":
        """A table of image, label, score and because, for all images or else all their objects.

        `annotations` and the other keywords are as for `vico.count`.
        """
        _require_positive(topn)
        suggester = self._attribute_suggester if attributes else self.suggester
        return suggester.for_images(self._images(annotations, reading), topn)

    def audit(self, annotations: Any, **reading: Any) -> "pa.Table":
        """A table of image, label, score, reason and kind, with the likeliest faults first.

        `annotations` and the keywords are as for `vico.count`. They need not have been counted.
        """
        from vico.labels.audit import audit

        return audit(self._ease, self._images(annotations, reading))

    def duplicates(self, topn: int = 100) -> list["Duplicate"]:
        """Pairs of labels that may stand for one thing, the likeliest first."""
        from vico.labels.duplicates import duplicates

        _require_positive(topn)
        return duplicates(self.label_counts, topn, self._meanings)

    @property
    def has_label_set(self) -> bool:
        """Whether it can suggest, audit and find duplicates."""
        try:
            return bool(self.label_counts)
        except VicoError:
            return False

    @property
    def label_files(self) -> LabelFiles:
        if self._found_label_files is None:
            raise VicoError(
                "This model does not carry the counts of its labels (none from ViCo 0.2.0 does), "
                "and its counts folder was not found. Put that folder beside the model under the "
                "name counts, or count and train again."
            )
        return self._found_label_files

    @cached_property
    def label_counts(self) -> "LabelCounts":
        from vico.labels.counts import LabelCounts

        files = self.label_files
        counts = LabelCounts.of(files.words, files.record["images"], files.upper_triangles())
        if not counts.objects:
            raise VicoError(
                "This model has counted no images with objects, so it has no label set."
            )
        return counts

    @cached_property
    def suggester(self) -> "Suggester":
        from vico.labels.suggestions import Suggester

        return Suggester(self._ease)

    @cached_property
    def _ease(self) -> "Ease":
        from vico.labels.ease import Ease

        return Ease(self.label_counts)

    @cached_property
    def _attribute_suggester(self) -> "AttributeSuggester":
        from vico.labels.attributes import AttributeSuggester

        if not self.label_counts.object_attribute.nnz:
            raise VicoError(
                "This model has counted no attributes of objects, so it can suggest none."
            )
        visual = self._visual
        rows = [visual.index[label] for label in self.label_counts.labels]
        return AttributeSuggester(
            self.label_counts, visual.vectors[rows[: self.label_counts.objects]]
        )

    def _ids(self, labels: list[Any]) -> "Ids":
        import numpy as np

        if not labels or not all(isinstance(label, str) for label in labels):
            raise VicoError("Give one image's labels, as strings. For many, use suggest_all.")
        ids = self.label_counts.ids(labels)
        for at in np.flatnonzero(ids < 0):
            if (row := self._visual.row_of_any_form(labels[at])) is not None:
                ids[at] = self.label_counts.index.get(self._visual.words[row], -1)
        if not ((ids >= 0) & (ids < self.label_counts.objects)).any():
            close = self._visual.suggestions(labels[0])
            close = [
                word for word in close if word in self.label_counts.index and word != labels[0]
            ]
            raise UnknownWordError(
                f"The model never counted {' or '.join(map(repr, labels[:5]))} as an object."
                + (f" Did you mean {' or '.join(map(repr, close))}?" if close else "")
            )
        if unknown := [label for label, number in zip(labels, ids, strict=True) if number < 0]:
            log.warning(f"Never counted, and so passed over: {', '.join(map(repr, unknown))}.")
        return np.unique(ids[ids >= 0])

    def _images(self, annotations: Any, reading: dict[str, Any]) -> "Images":
        from vico.pipeline.labelling import read_as_counted

        return read_as_counted(annotations, reading, self.label_files.record["settings"])


def _require_positive(topn: int) -> None:
    if topn < 1:
        raise VicoError(f"topn must be at least 1, not {topn}.")
