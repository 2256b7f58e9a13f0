"""Parsing WordNet 3.0's database files into columns, with no Python object for each entry.

NLTK's reader numbers adjective senses differently from Visual Genome, and is many times slower.
"""

import re
from codecs import BOM_UTF8
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from vico.errors import VicoError
from vico.io import storage
from vico.io.storage import Uri

VERSION = "3.0"
MAX_FILE_BYTES = 64 << 20  # four times its largest
FILE_SUFFIX_OF_PART = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
NOUN, VERB, ADJECTIVE, ADVERB = range(4)
QUALITY = 7  # the topic of nouns such as colour, whiteness and size

# In the order in which sense keys number them.
_PART_OF_LETTER = {"n": NOUN, "v": VERB, "a": ADJECTIVE, "r": ADVERB, "s": ADJECTIVE}
_POINTERS = ["@", "@i", "&", "=", "\\", "+"]
_HYPERNYM, _INSTANCE_OF, _SIMILAR, _ATTRIBUTE, _PERTAINYM, _DERIVED = range(len(_POINTERS))
_OFFSETS_PER_PART = 10**8
_SENSE_KEY = "(?P<lemma>.+)%(?P<part>[1-5])"

Integers = NDArray[np.integer]


class Synsets(NamedTuple):
    """A row for each, in the files' order: nouns, verbs, adjectives, adverbs."""

    lines: pa.Array
    offsets: pa.Array
    letters: pa.Array  # n, v, a, r, or s for an adjective's satellite
    parts: Integers  # such as NOUN
    first_lemmas: pa.Array
    topics: Integers  # the number of its lexicographer file, such as 5 for animals
    is_instance: NDArray[np.bool_]
    parents: sparse.csr_matrix  # hypernyms, those of an instance too
    # Adjectives have no hypernyms. But `huge` is a way to be large, `large` tells a size, and
    # `white` has whiteness, which is a colour.
    describes: sparse.csr_matrix


class Senses(NamedTuple):
    """A row for each lemma in each of its synsets. Those of a lemma and part are adjacent."""

    lemmas: pa.Array  # lower case, with underscores
    synsets: Integers
    numbers: Integers  # From 1. Heads and satellites of adjectives are numbered together.
    times_tagged: Integers  # in WordNet's corpus
    is_first_lemma: NDArray[np.bool_]


class _Fields:
    """Lines, cut at their spaces."""

    def __init__(self, lines: pa.Array) -> None:
        lists = pc.split_pattern(lines, " ")
        self.all, edges = lists.values, lists.offsets.to_numpy()
        self.starts, self.ends = edges[:-1], edges[1:]

    def column(self, place: int) -> pa.Array:
        return self.all.take(self.starts + place)


def read_tables(uri: Uri) -> tuple[Synsets, Senses, dict[str, str]]:
    """Also the singulars of irregular nouns."""
    data, index = (
        [f"{kind}.{suffix}" for suffix in FILE_SUFFIX_OF_PART.values()]
        for kind in ("data", "index")
    )
    try:
        with ThreadPoolExecutor(1) as beside:  # Unzipping and Arrow let go of the interpreter.
            parsing = beside.submit(lambda: _synsets(*_lines(uri, data)))
            try:
                listed = _listed_senses(uri, *_lines(uri, index))
            finally:
                synsets, keys = parsing.result()
        lemmas, sense_keys, numbers, times_tagged = listed
        rows = _rows(keys, sense_keys)
        is_first_lemma = np.asarray(pc.equal(lemmas, synsets.first_lemmas.take(rows)))
        if (np.bincount(rows[is_first_lemma], minlength=len(keys)) != 1).any():
            raise ValueError("the index lacks a synset")
        irregular = dict(line.split()[:2] for line in _lines(uri, ["noun.exc"])[0].to_pylist())
    except (ValueError, IndexError) as error:
        raise VicoError(f"The WordNet at {uri} is damaged or cut off.") from error
    return synsets, Senses(lemmas, rows, numbers, times_tagged, is_first_lemma), irregular


def _synsets(lines: pa.Array, parts: Integers) -> tuple[Synsets, Integers]:
    """Also their keys, by which pointers and the index name them."""
    fields = _Fields(pc.list_element(pc.split_pattern(lines, "|", max_splits=1), 0))
    offsets, topics, letters = fields.column(0), _integers(fields.column(1)), fields.column(2)
    keys = _keys(parts, offsets)
    kinds = pc.index_in(fields.all, pa.array(_POINTERS))
    at, kind = np.flatnonzero(np.asarray(kinds.is_valid())), kinds.drop_null().to_numpy()
    # The frames of a verb have a + too, but no part of speech.
    is_pointer = np.asarray(pc.ascii_is_alpha(fields.all.take(at + 2)))
    at, kind = at[is_pointer], kind[is_pointer]
    source = np.searchsorted(fields.ends, at, "right")
    target = _rows(keys, _keys(_parts(fields.all.take(at + 2)), fields.all.take(at + 1)))

    def links(kept: NDArray[np.bool_]) -> sparse.csr_matrix:
        starts = np.searchsorted(source[kept], np.arange(len(keys) + 1))
        return sparse.csr_matrix((kept[kept], target[kept], starts), (len(keys),) * 2)

    to_noun = (parts[source] == ADJECTIVE) & (parts[target] == NOUN) & (kind >= _ATTRIBUTE)
    to_noun &= (kind != _DERIVED) | (topics[target] == QUALITY)  # The colour orange, and no dye.
    to_head = np.asarray(pc.equal(letters, "s"))[source] & (kind == _SIMILAR)
    # An adjective may carry its position, as in "galore(ip)".
    first_lemmas = pc.list_element(pc.split_pattern(pc.ascii_lower(fields.column(4)), "("), 0)
    return Synsets(
        lines,
        offsets,
        letters,
        parts,
        first_lemmas,
        topics,
        is_instance=np.bincount(source[kind == _INSTANCE_OF], minlength=len(keys)) > 0,
        parents=links(kind <= _INSTANCE_OF),
        describes=links(to_noun | to_head),
    ), keys


def _listed_senses(
    uri: Uri, lines: pa.Array, parts: Integers
) -> tuple[pa.Array, Integers, Integers, Integers]:
    """Each sense's lemma, its synset's key, its number, and the times that it was tagged."""
    fields = _Fields(pc.ascii_rtrim_whitespace(lines))
    lemmas, counts = fields.column(0), _integers(fields.column(2))
    line, firsts = np.repeat(np.arange(len(lines)), counts), np.cumsum(counts) - counts
    numbers = np.arange(len(line)) - firsts[line] + 1
    keys = _keys(parts[line], fields.all.take((fields.ends - counts)[line] + numbers - 1))

    tagged = _Fields(pc.ascii_rtrim_whitespace(_lines(uri, ["cntlist.rev"])[0]))
    lemma, place = pc.extract_regex(tagged.column(0), _SENSE_KEY).flatten()
    part = np.array([*_PART_OF_LETTER.values()])[_integers(place) - 1]
    found = pc.index_in(_with_part(lemma, part), _with_part(lemmas, parts)).fill_null(-1).to_numpy()
    number, times_tagged = _integers(tagged.column(1)), np.zeros(len(line), np.int64)
    is_listed = (found >= 0) & (number <= counts[found])  # Some are of older versions.
    times_tagged[(firsts[found] + number - 1)[is_listed]] = _integers(tagged.column(2))[is_listed]
    return lemmas.take(line), keys, numbers, times_tagged


def _with_part(lemmas: pa.Array, parts: Integers) -> pa.Array:
    return pc.binary_join_element_wise(lemmas, pa.array([*FILE_SUFFIX_OF_PART]).take(parts), ".")


def _parts(letters: pa.Array) -> Integers:
    places = pc.index_in(letters, pa.array([*_PART_OF_LETTER])).to_numpy()
    return np.array([*_PART_OF_LETTER.values()])[places]


def _integers(texts: pa.Array) -> Integers:
    return np.asarray(texts.cast(pa.int64()))


def _keys(parts: Integers, offsets: pa.Array) -> Integers:
    return parts * _OFFSETS_PER_PART + _integers(offsets)


def _rows(keys: Integers, wanted: Integers) -> Integers:
    rows = pc.index_in(pa.array(wanted), pa.array(keys))
    if rows.null_count:
        raise ValueError("it names a synset that it lacks")
    return np.asarray(rows)


def _lines(uri: Uri, names: list[str]) -> tuple[pa.Array, Integers]:
    """Those of all the files but for their licences, and which file each is from."""
    files = pc.split_pattern(pa.array([_read(uri, name) for name in names], pa.string()), "\n")
    is_entry = np.asarray(pc.greater(files.values, "!"))  # A licence's lines start with a space.
    file = np.repeat(np.arange(len(names)), np.diff(files.offsets))
    return files.values.filter(is_entry), file[is_entry]


def _read(uri: Uri, name: str) -> bytes:
    in_archive = storage.is_compressed(uri)
    if not in_archive and not storage.exists(storage.join(uri, name)):
        raise VicoError(f"{uri} is neither a WordNet zip archive nor a folder that holds {name}.")
    with storage.open_stream(uri if in_archive else storage.join(uri, name), name) as stream:
        content = stream.read(MAX_FILE_BYTES).removeprefix(BOM_UTF8)
        if stream.read(1):
            raise VicoError(f"{uri} is not WordNet: its {name} is over {MAX_FILE_BYTES >> 20} MB.")
    stated = re.search(rb"WordNet (\d[!-~]*) Copyright", content[:4000])
    if stated and stated[1].decode() != VERSION:
        raise VicoError(
            f"{uri} is WordNet {stated[1].decode()}, but Visual Genome and ImageNet name the "
            f"synsets of WordNet {VERSION}. Leave out --wordnet to download that version."
        )
    return content
