"""Visual Genome's objects.json, attributes.json and scene_graphs.json, of any version."""

import functools
import re
from collections.abc import Callable, Iterator
from itertools import chain, repeat

import msgspec
import numpy as np
import pyarrow as pa

from spark_jobs.readers.mentions import SENSE_MARK, SYNSET_MARK, Role, as_ids, mentions, terms
from spark_jobs.readers.splits import FileSplit, Lookups, blocks, json_error
from vico.errors import VicoError
from vico.io import storage
from vico.lexicon.wordnet import lemma_of
from vico.lexicon.words import normalize

# The comma before an image: an object whose first list holds objects, as no region's does.
# Its quotes are unescaped, so it cannot lie within a string.
_BEFORE_IMAGE = re.compile(
    rb""",(?=\s*\{\s*
        (?:"\w+"\s*:\s*(?:"[^"]*"|[\w.-]+)\s*,\s*)*+
        (?:"(?:objects|relationships)"\s*:\s*\[ | "attributes"\s*:\s*\[\s*\{))""",
    re.VERBOSE,
)


class _Region(msgspec.Struct, gc=False):
    object_id: int = -1
    id: int = -1  # v1.0
    names: tuple[str, ...] = ()
    object_names: tuple[str, ...] = ()  # v1.0
    name: str = ""
    synsets: tuple[str, ...] | None = None  # v1.0 has none
    attributes: tuple[str, ...] | None = None
    merged_object_ids: tuple[int, ...] = ()  # v1.4


class _Image(msgspec.Struct, gc=False):
    image_id: int | str | None = None
    id: int | str | None = None  # v1.0
    objects: list[_Region] | None = None
    attributes: list[_Region] | None = None


_DECODER = msgspec.json.Decoder(list[_Image], strict=False)


def read(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    vocabulary = _Vocabulary(split, lookups)
    with storage.open_stream(split.file.uri) as stream:
        for offset, block, is_last in blocks(stream, split, _BEFORE_IMAGE):
            opening = b"[" if offset else b""
            try:
                images = _DECODER.decode(b"".join([opening, block, b"" if is_last else b"]"]))
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise json_error(split.name, error, offset - len(opening), len(block)) from None
            ids = [image.id if image.image_id is None else image.image_id for image in images]
            if None in ids:
                raise VicoError(f"{split.name}, after byte {offset:,}: an image has no image_id.")
            names = as_ids(ids)
            yield mentions(names, np.arange(len(ids)), Role.IMAGE)
            for role, regions in (
                (Role.OBJECT, [image.objects or [] for image in images]),
                (Role.SPARE_OBJECT, [image.attributes or [] for image in images]),
            ):
                if any(regions):
                    yield from _mentions(split, names, regions, role, vocabulary)


def read_synset_map(uri: str) -> dict[str, str]:
    """object_synsets.json or attribute_synsets.json, by normalised label."""
    with storage.open_stream(uri) as stream:
        content = stream.read()
    try:
        synset_of = msgspec.json.decode(content.decode("utf-8-sig"), type=dict[str, str])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise VicoError(f"{uri} is not a JSON map of labels to synsets: {error}.") from None
    return {normalize(label): synset for label, synset in synset_of.items()}


class _Vocabulary:
    """Turns labels into terms: a label with its synset or, as in the paper, the synset alone."""

    def __init__(self, split: FileSplit, lookups: Lookups) -> None:
        self.split, self.lookups = split, lookups
        self.objects = functools.cache(self._objects)
        self.word = functools.cache(normalize)
        self.synset = functools.cache(self._synset)
        self.object = functools.cache(functools.partial(self._through, "object_synsets"))
        self.attribute = functools.cache(functools.partial(self._through, "attribute_synsets"))

    def _synset(self, name: str) -> str:
        name = name.strip().lower()
        return name and SYNSET_MARK + self.lookups.synset_aliases.get(name, name)

    def _through(self, map_name: str, label: str) -> str:
        word = normalize(label)
        if self.lookups.settings.no_wordnet or not word:
            return word
        if (synset_of := getattr(self.lookups, map_name)) is None:
            raise VicoError(
                f"{self.split.name} needs {map_name}.json beside it. Add that file "
                "(`vico fetch visual-genome` gets it), or count plain words with --no-wordnet."
            )
        synset = synset_of.get(word, "")
        if self.lookups.settings.counts_synsets:
            return self.synset(synset) or word
        return self._named(word, synset) if map_name == "object_synsets" else _sensed(word, synset)

    def _named(self, name: str, synset: str) -> str:
        assert self.lookups.nouns
        return _sensed(self.lookups.nouns.singular(normalize(name)), synset)

    def _objects(self, names: tuple[str, ...], synsets: tuple[str, ...] | None) -> tuple[str, ...]:
        """A region's terms. Its two lists need not match, so a name may get another's synset."""
        if synsets is None:
            return tuple(map(self.object, names))
        paired = synsets if len(synsets) == len(names) else repeat("".join(synsets[:1]))
        if any(names) or not synsets:
            return tuple(map(self._named, names, paired))
        return tuple(self._named(lemma_of(synset), synset) for synset in synsets)


def _sensed(word: str, synset: str) -> str:
    synset = synset.strip().lower()
    return word + SENSE_MARK + synset if word and synset else word


def _mentions(
    split: FileSplit,
    ids: pa.Array,
    per_image: list[list[_Region]],
    role: Role,
    vocabulary: _Vocabulary,
) -> Iterator[pa.Table]:
    regions = list(chain.from_iterable(per_image))
    image = np.repeat(np.arange(len(per_image)), list(map(len, per_image)))
    key = np.array([region.object_id for region in regions])
    if key.min() < 0:
        key = np.maximum(key, [region.id for region in regions])
        key = np.where(key < 0, split.new_regions(len(key)), key)

    def rows(
        lists: list[tuple[str, ...]],
        role: Role,
        term_of: Callable[[str], str],
        among: np.ndarray | None = None,
    ) -> pa.Table:
        owner = np.repeat(
            np.arange(len(lists)) if among is None else among,
            np.fromiter(map(len, lists), np.int64, len(lists)),
        )
        labels = terms(list(chain.from_iterable(lists)), term_of)
        return mentions(ids, image[owner], role, key[owner], labels)

    def names(among: np.ndarray) -> list[tuple[str, ...]]:
        chosen = map(regions.__getitem__, among.tolist())
        return [region.names or region.object_names or (region.name,) for region in chosen]

    if vocabulary.lookups.nouns:
        named = zip(names(np.arange(len(regions))), regions, strict=True)
        yield rows([vocabulary.objects(own, region.synsets) for own, region in named], role, str)
    elif vocabulary.lookups.settings.counts_synsets:
        synsets = [region.synsets or () for region in regions]
        yield rows(synsets, role, vocabulary.synset)
        bare = np.flatnonzero(~np.fromiter(map(bool, synsets), bool, len(synsets)))
        is_old = np.array([regions[index].synsets is None for index in bare.tolist()], bool)
        yield rows(names(bare[is_old]), role, vocabulary.object, bare[is_old])
        yield rows(names(bare[~is_old]), role, vocabulary.word, bare[~is_old])
    else:
        yield rows(names(np.arange(len(regions))), role, vocabulary.word)
    if any(attributes := [region.attributes or () for region in regions]):
        yield rows(attributes, Role.ATTRIBUTE, vocabulary.attribute)
    if any(merged := [region.merged_object_ids for region in regions]):
        owner = np.repeat(np.arange(len(regions)), list(map(len, merged)))
        parts = list(chain.from_iterable(merged))
        yield mentions(ids, image[owner], Role.MERGED, parts, merged_into=key[owner])
