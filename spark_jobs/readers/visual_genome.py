"""Visual Genome's objects.json, attributes.json and scene_graphs.json, of any version."""

import functools
import re
from collections.abc import Callable, Iterator
from itertools import chain, repeat

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.readers.mentions import SENSE_MARK, SYNSET_MARK, Role, as_ids, flatten, mentions
from spark_jobs.readers.splits import FileSplit, Lookups, blocks, json_error
from vico.errors import VicoError
from vico.io import storage
from vico.lexicon.words import lemma_of, normalize

# The comma before an image: an object whose first list holds objects, as no region's does.
# Its quotes are unescaped, so it cannot lie within a string.
_BEFORE_IMAGE = re.compile(
    rb""",(?=\s*\{\s*
        (?:"\w+"\s*:\s*(?:"[^"]*"|[\w.-]+)\s*,\s*)*+
        (?:"(?:objects|relationships)"\s*:\s*\[ | "attributes"\s*:\s*\[\s*\{))""",
    re.VERBOSE,
)


class _Region(msgspec.Struct, gc=False):
    """Its lists of labels stay JSON text, since only the few distinct ones need decoding."""

    object_id: int = -1
    id: int = -1  # v1.0
    names: msgspec.Raw = msgspec.Raw()
    object_names: tuple[str, ...] = ()  # v1.0
    name: str = ""
    synsets: msgspec.Raw = msgspec.Raw(b"null")  # v1.0 has none
    attributes: msgspec.Raw = msgspec.Raw()
    merged_object_ids: tuple[int, ...] = ()  # v1.4


class _Image(msgspec.Struct, gc=False):
    image_id: int | str | None = None
    id: int | str | None = None  # v1.0
    objects: list[_Region] | None = None
    attributes: list[_Region] | None = None


_DECODER = msgspec.json.Decoder(list[_Image], strict=False)
_Labels = tuple[str, ...]
_NAMING = msgspec.json.Decoder(tuple[_Labels, _Labels | None])
_ATTRIBUTES = msgspec.json.Decoder(_Labels | None)


def read(split: FileSplit, lookups: Lookups) -> Iterator[pa.Table]:
    vocabulary = lookups.memo.setdefault(__name__, _Vocabulary(lookups))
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
                try:
                    yield from _mentions(split, names, regions, role, vocabulary)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    place = f"{split.name}, after byte {offset:,}"
                    raise VicoError(f"{place}: a region's list is malformed: {error}.") from None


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

    def __init__(self, lookups: Lookups) -> None:
        self.lookups = lookups
        self.objects = functools.cache(self._objects)
        self.attributes = functools.cache(self._attributes)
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
                f"{self.lookups.settings.visual_genome} needs {map_name}.json. Add that file "
                "(`vico fetch visual-genome` gets it), or count plain words with --no-wordnet."
            )
        synset = synset_of.get(word, "")
        if self.lookups.settings.counts_synsets:
            return self.synset(synset) or word
        # A stray attribute `plates` would hide the object `plate` from queries. `on wheels` stays.
        may_be_plural = map_name == "object_synsets" or " " not in word
        return self._named(word, synset) if may_be_plural else _sensed(word, synset)

    def _named(self, name: str, synset: str) -> str:
        assert self.lookups.nouns
        word = normalize(name)
        bare = word.strip(' .,"')  # A name that was cut from a sentence may keep its full stop.
        return _sensed(self.lookups.nouns.singular(word if "." in bare else bare or word), synset)

    def _attributes(self, text: bytes) -> tuple[str, ...]:
        return tuple(map(self.attribute, _ATTRIBUTES.decode(text or b"[]") or ()))

    def _objects(self, naming: bytes) -> tuple[str, ...]:
        """A region's terms. Its two lists need not match, so a name may get another's synset."""
        names, synsets = _NAMING.decode(b"[%s]" % naming)
        if synsets is None:
            return tuple(map(self.object, names))
        if not self.lookups.nouns:
            counts_synsets = synsets and self.lookups.settings.counts_synsets
            return tuple(map(self.synset, synsets) if counts_synsets else map(normalize, names))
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
    if not regions:
        return
    image = np.repeat(np.arange(len(per_image)), list(map(len, per_image)))
    key = np.array([region.object_id for region in regions])
    if key.min() < 0:
        key = np.maximum(key, [region.id for region in regions])
        key = np.where(key < 0, split.new_regions(len(key)), key)

    names = _texts([region.names for region in regions])
    is_unnamed = pc.invert(pc.match_substring(names, '"'))
    if unnamed := [regions[at] for at in np.flatnonzero(np.asarray(is_unnamed)).tolist()]:
        old_names = [msgspec.json.encode(old.object_names or [old.name]) for old in unnamed]
        names = pc.replace_with_mask(names, is_unnamed, pa.array(old_names))
    synsets = _texts([region.synsets for region in regions])
    owner, labels = _terms(pc.binary_join_element_wise(names, synsets, b","), vocabulary.objects)
    yield mentions(ids, image[owner], role, key[owner], labels)
    if any(attributes := [region.attributes for region in regions]):
        owner, labels = _terms(_texts(attributes), vocabulary.attributes)
        yield mentions(ids, image[owner], Role.ATTRIBUTE, key[owner], labels)
    if any(merged := [region.merged_object_ids for region in regions]):
        owner = np.repeat(np.arange(len(regions)), list(map(len, merged)))
        parts = list(chain.from_iterable(merged))
        yield mentions(ids, image[owner], Role.MERGED, parts, detail=key[owner])


def _texts(lists: list[msgspec.Raw]) -> pa.Array:
    joined = b"\0".join(lists)  # JSON holds no such byte
    return pc.split_pattern(pa.array([joined]), b"\0").flatten()


def _terms(
    texts: pa.Array, terms_of: Callable[[bytes], tuple[str, ...]]
) -> tuple[np.ndarray, pa.DictionaryArray]:
    """The terms of each text, and which text each is from."""
    encoded = texts.dictionary_encode()
    distinct = pa.array(list(map(terms_of, encoded.dictionary.to_pylist())), pa.list_(pa.string()))
    places = pa.ListArray.from_arrays(
        distinct.offsets, np.arange(len(distinct.values), dtype=np.int32)
    )
    owner, codes = flatten(places.take(encoded.indices))
    return owner, pa.DictionaryArray.from_arrays(codes, distinct.values, safe=False)
