"""What labels mean under the job's settings: their words, and what their hypernyms rest on."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from spark_jobs.counting.groups import UNKNOWN_SYNSET
from spark_jobs.counting.hypernyms import Taxonomy
from spark_jobs.counting.tally import Dropped, Totals, summed
from spark_jobs.inputs import InputKind
from spark_jobs.readers.imagenet import ClassCount
from spark_jobs.readers.mentions import SENSE_MARK, SYNSET_MARK
from spark_jobs.settings import CountSettings
from vico.data import downloads
from vico.formats.counts_files import Use, UseKind
from vico.lexicon.wordnet import WordNet, read_wordnet
from vico.lexicon.words import normalize


class Lexicon:
    def __init__(self, settings: CountSettings, taxonomy_uris: list[str]) -> None:
        self.settings = settings
        self.taxonomy = Taxonomy(taxonomy_uris) if taxonomy_uris else None
        self.wordnet = load_wordnet(settings.wordnet) if settings.needs_wordnet else None

    def description(self) -> dict[str, Any]:
        """What must agree between counts that are merged."""
        digest = None
        if self.taxonomy:
            edges = sorted((child, sorted(up)) for child, up in self.taxonomy.parents.items())
            digest = hashlib.sha256(json.dumps(edges).encode()).hexdigest()[:16]
        settings = self.settings
        return {
            "no_wordnet": settings.no_wordnet,
            "taxonomy": digest,
            "synonyms": settings.synonyms,
        }

    def words(self, term: str) -> set[str]:
        if self.wordnet and term.startswith(SYNSET_MARK):
            return self.wordnet.words(term.removeprefix(SYNSET_MARK))
        return {term}

    def uses(self, totals: Totals, classes: Iterable[ClassCount]) -> Counter[Use]:
        """Also adds ImageNet's images to `totals`, as counted or as dropped."""
        uses: Counter[Use] = Counter()
        classes = [row for row in classes if row.images]
        totals.images[InputKind.IMAGENET] += sum(row.images for row in classes)
        for (source, label), images in totals.images_of_label.items():
            if source == InputKind.IMAGENET:
                classes.append(ClassCount(label, "", images))
            elif self.wordnet and source == InputKind.VISUAL_GENOME:
                uses[self._use(UseKind.MAPPED_OBJECT, label)] += images
            elif self.taxonomy:
                uses[self._in_taxonomy(label.partition(SENSE_MARK)[0])] += images
            elif self.wordnet:
                uses[self._use(UseKind.OBJECT, label)] += images
        if self.wordnet:
            for label, regions in totals.regions_of_mapped_attribute.items():
                uses[self._use(UseKind.MAPPED_ATTRIBUTE, label)] += regions
        for synset_id, name, images in classes:
            if self.wordnet and (synset := self.wordnet.noun_of_id.get(synset_id)):
                uses[Use(UseKind.CLASS, "", synset)] += images
            elif not self.wordnet and self.taxonomy and normalize(name):
                uses[self._in_taxonomy(normalize(name))] += images
            else:
                reason = Dropped.UNKNOWN_CLASS if self.wordnet else Dropped.NO_HYPERNYM_SOURCE
                totals.dropped[reason, synset_id] += images
                totals.images[InputKind.IMAGENET] -= images
        return uses

    def unknown_synsets(self, totals: Totals) -> Counter[tuple[str, str]]:
        notes: Counter[tuple[str, str]] = Counter()
        terms, regions = summed(totals.roles if self.settings.counts_synsets else [])
        for term, count in zip(terms.to_pylist(), regions.sum(axis=1).tolist(), strict=True):
            name = term.removeprefix(SYNSET_MARK)
            if self.wordnet and name != term and name not in self.wordnet.synsets:
                notes[UNKNOWN_SYNSET, name] += count
        return notes

    def _use(self, kind: UseKind, term: str) -> Use:
        assert self.wordnet
        label, _, sense = term.partition(SENSE_MARK)
        return Use(kind, label, self.wordnet.canonical(sense) or sense)

    def _in_taxonomy(self, label: str) -> Use:
        assert self.taxonomy
        return Use(UseKind.TAXONOMY, label, "", tuple(sorted(self.taxonomy.ancestors(label))))


def load_wordnet(uri: str | None) -> WordNet:
    return read_wordnet(uri or downloads.fetch("wordnet") / "wordnet.zip")
