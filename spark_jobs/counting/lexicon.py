"""What terms mean under the job's settings: their words, and the groups that they occur in."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from spark_jobs.counting.hypernyms import Taxonomy, wordnet_ancestors
from spark_jobs.counting.tally import Dropped, Totals
from spark_jobs.inputs import InputKind
from spark_jobs.readers.imagenet import ClassCount
from spark_jobs.readers.mentions import SENSE_MARK, SYNSET_MARK
from spark_jobs.settings import CountSettings
from vico.data import downloads
from vico.lexicon.wordnet import lemma_of, read_wordnet
from vico.lexicon.words import normalize

UNKNOWN_SYNSET = "synsets that WordNet lacks, taken as the words of their names"
NO_ANCESTORS = "labels with no hypernym"


class Lexicon:
    def __init__(self, settings: CountSettings, taxonomy_uris: list[str]) -> None:
        self.settings = settings
        self.taxonomy = Taxonomy(taxonomy_uris) if taxonomy_uris else None
        self.wordnet = None
        if settings.needs_wordnet:
            uri = settings.wordnet or downloads.fetch("wordnet") / "wordnet.zip"
            self.wordnet = read_wordnet(uri)
        self.notes: Counter[tuple[str, str]] = Counter()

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

    def groups(
        self, totals: Totals, classes: Iterable[ClassCount]
    ) -> dict[str, Counter[frozenset[str]]]:
        """Per type, the sets of terms that occur together, and how often. Notes what it misses."""
        for term, count in (totals.as_object + totals.as_attribute).items():
            name = term.removeprefix(SYNSET_MARK)
            if self.wordnet and name != term and name not in self.wordnet.synsets:
                self.notes[UNKNOWN_SYNSET, name] += count
        lineages: Counter[frozenset[str]] = Counter()
        classes = [row for row in classes if row.images]
        totals.images[InputKind.IMAGENET] += sum(row.images for row in classes)
        for (source, label), images in totals.images_of_label.items():
            if source == InputKind.IMAGENET:
                classes.append(ClassCount(label, "", images))
            elif self.taxonomy or self.wordnet:
                lineages[self._lineage(label, images)] += images
        for synset_id, name, images in classes:
            if self.wordnet and (synset := self.wordnet.noun_of_id.get(synset_id)):
                lineages[_marked({synset} | self.wordnet.ancestors(synset))] += images
            elif not self.wordnet and self.taxonomy and normalize(name):
                lineages[self._lineage(normalize(name), images)] += images
            else:
                reason = Dropped.UNKNOWN_CLASS if self.wordnet else Dropped.NO_HYPERNYM_SOURCE
                totals.dropped[reason, synset_id] += images
                totals.images[InputKind.IMAGENET] -= images
        groups = {"object_hypernym": lineages}
        if self.wordnet and self.settings.synonyms:
            groups["synonym"] = Counter(_marked([name]) for name in self.wordnet.synsets)
        return groups

    def _lineage(self, label: str, images: int) -> frozenset[str]:
        word, _, sense = label.partition(SENSE_MARK)
        ancestors: frozenset[str] = frozenset()
        if self.taxonomy:
            ancestors = frozenset(self.taxonomy.ancestors(word))
        elif self.wordnet and (known := self.wordnet.canonical(sense)):
            ancestors = _marked(self.wordnet.ancestors(known))
        elif self.wordnet:
            if sense:
                self.notes[UNKNOWN_SYNSET, sense] += images
            ancestors = _marked(wordnet_ancestors(self.wordnet, normalize(lemma_of(sense)) or word))
        if not ancestors:
            self.notes[NO_ANCESTORS, word] += images
        return ancestors | {word}


def _marked(synsets: Iterable[str]) -> frozenset[str]:
    return frozenset(SYNSET_MARK + name for name in synsets)
