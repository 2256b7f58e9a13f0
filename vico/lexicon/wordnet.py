"""WordNet 3.0 as a plain table: synsets by name, with their lemmas and parents.

The database files are parsed here because NLTK's reader numbers adjective senses differently
from Visual Genome, and takes several times as long.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from vico._runtime.garbage import collector_paused
from vico.errors import VicoError
from vico.io import storage
from vico.io.storage import Uri
from vico.lexicon.inflections import Nouns, singulars

VERSION = "3.0"
MAX_FILE_BYTES = 64 << 20  # four times its largest
FILE_SUFFIX_OF_PART = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}

_PARENT = re.compile(r" @i? (\d{8}) ")
_HEAD_ADJECTIVE = re.compile(r" & (\d{8}) ")
_DESCRIBED_NOUN = re.compile(r" [=\\] (\d{8}) n ")  # an attribute, or a pertainym
# WordNet's lexicographer files for things that can be seen.
ANIMAL, ARTIFACT, FOOD, PERSON, PLANT, SUBSTANCE = 5, 6, 13, 18, 20, 27
VISIBLE_TOPICS = {3, ANIMAL, ARTIFACT, 8, FOOD, 17, PERSON, PLANT, SUBSTANCE}


class Synset(NamedTuple):
    lemmas: tuple[str, ...]  # lower case, with underscores
    parents: tuple[str, ...]  # hypernyms, those of an instance too
    topic: int  # the number of its lexicographer file, such as 5 for animals
    is_instance: bool
    gloss: str = ""
    # Adjectives have no hypernyms. But `huge` is a way to be large, and `large` tells a size.
    describes: tuple[str, ...] = ()


@dataclass(frozen=True)
class WordNet:
    synsets: dict[str, Synset]  # by canonical name, such as "dog.n.01"
    aliases: dict[str, str]  # other names, such as "domestic_dog.n.01", to the canonical one
    noun_of_id: dict[str, str]  # "n02084071" to "dog.n.01"
    times_tagged: dict[tuple[str, str, int], int]  # in its corpus, by lemma, part and sense number
    singular_of: dict[str, str]  # irregular nouns

    def canonical(self, name: str) -> str | None:
        return name if name in self.synsets else self.aliases.get(name)

    def senses(self, lemma: str, part: str = "n") -> list[str]:
        """Most frequent first."""
        senses: list[str] = []
        while sense := self.canonical(f"{lemma}.{part}.{len(senses) + 1:02}"):
            senses.append(sense)
        return senses

    def ancestors(self, name: str) -> set[str]:
        return all_ancestors(name, lambda child: self.synsets[child].parents)

    def spellings(self, phrase: str) -> Iterator[str]:
        """The noun lemmas that a label could be, as it stands or as a plural."""
        for joint in ("_", "-", "") if " " in phrase else ("",):
            yield (lemma := phrase.replace(" ", joint))
            yield from singulars(lemma, self.singular_of)

    def nouns(self) -> Nouns:
        nouns = [self.synsets[name] for name in self.noun_of_id.values()]
        things = [noun for noun in nouns if noun.topic in VISIBLE_TOPICS and not noun.is_instance]
        known = {lemma for noun in nouns for lemma in noun.lemmas if "_" not in lemma}
        kept = {name.replace("_", " ") for one in things for name in one.lemmas if name[-1] == "s"}
        return Nouns(known, kept, self.singular_of)

    def words(self, name: str) -> set[str]:
        """The paper's words of a synset. One that WordNet lacks has the words of its name."""
        known = self.synsets.get(name)
        lemmas = known.lemmas if known else [lemma_of(name)]
        return {part.removesuffix("'s") for lemma in lemmas for part in lemma.split("_")} - {""}


def all_ancestors(name: str, parents_of: Callable[[str], Iterable[str]]) -> set[str]:
    """Each once, through every parent, and even if the links form a cycle."""
    found, waiting = {name}, [name]
    while waiting:
        unseen = set(parents_of(waiting.pop())) - found
        found |= unseen
        waiting += unseen
    return found - {name}


def lemma_of(synset_name: str) -> str:
    return re.sub(r"\.[nvasr]\.\d+$", "", synset_name).replace(" ", "_")


def choose_sense(wordnet: WordNet, phrase: str) -> str | None:
    """The most frequent noun sense that is a kind of visible thing, or else the most frequent.

    For a label that comes alone. senses.py does better for labels that have company.
    """
    candidates: list[tuple[bool, bool, bool, int, int, str]] = []
    for lemma in wordnet.spellings(phrase):
        for number, name in enumerate(wordnet.senses(lemma), 1):
            synset = wordnet.synsets[name]
            tagged = wordnet.times_tagged.get((lemma, "n", number), 0)
            is_unseen = synset.topic not in VISIBLE_TOPICS
            is_figure = synset.topic == PERSON and not tagged  # a show-off is a "hot dog"
            order = len(candidates)
            candidates.append((synset.is_instance, is_unseen, is_figure, order, tagged, name))
    if not candidates:
        return None
    *_, tagged, best = min(candidates)
    # An animal lends its name to people and to its fur, and WordNet often lists those first.
    if wordnet.synsets[best].topic in (PERSON, SUBSTANCE) and tagged < 2:
        return next((c[-1] for c in candidates if wordnet.synsets[c[-1]].topic == ANIMAL), best)
    return best


@collector_paused()
def read_wordnet(uri: Uri) -> WordNet:
    """Read a zip archive or a folder that holds the database files, such as data.noun."""
    wordnet = WordNet({}, {}, {}, {}, {})
    try:
        for part in FILE_SUFFIX_OF_PART:
            _add_part(wordnet, uri, part)
        for line in _lines(uri, "noun.exc"):
            plural, singular, *_ = line.split()
            wordnet.singular_of[plural] = singular
        for key, number, times in map(str.split, _lines(uri, "cntlist.rev")):
            lemma, _, sense = key.partition("%")
            wordnet.times_tagged[lemma, "nvara"[int(sense[0]) - 1], int(number)] = int(times)
    except (ValueError, KeyError, IndexError) as error:
        raise VicoError(f"The WordNet at {uri} is damaged: {error!r}") from error
    return wordnet


def _add_part(wordnet: WordNet, uri: Uri, part: str) -> None:
    suffix = FILE_SUFFIX_OF_PART[part]
    entries, glosses = {}, {}
    for line in _lines(uri, f"data.{suffix}"):
        entries[line[:8]], _, glosses[line[:8]] = line.partition("|")
    lemmas_at = {}
    for offset, entry in entries.items():
        lemmas = entry[17:].lower().split(" ", 2 * int(entry[14:16], 16))[:-1:2]
        # An adjective may carry its position, as in "galore(ip)".
        lemmas_at[offset] = tuple(
            [lemma.partition("(")[0] for lemma in lemmas] if part == "a" else lemmas
        )
    name_at, named_senses = {}, []
    for line in _lines(uri, f"index.{suffix}"):
        lemma, _, count, *fields = line.split()
        # Heads and satellites of adjectives are numbered together.
        for number, offset in enumerate(fields[-int(count) :], 1):
            for letter in "as" if part == "a" else part:
                name = f"{lemma}.{letter}.{number:02}"
                if lemma == lemmas_at[offset][0] and letter == entries[offset][12]:
                    name_at[offset] = name
                else:
                    named_senses.append((name, offset))
    wordnet.aliases.update((name, name_at[offset]) for name, offset in named_senses)
    for offset, entry in entries.items():
        parents = tuple([name_at[parent] for parent in _PARENT.findall(entry)])
        describes = []
        if part == "a":
            describes = [wordnet.noun_of_id[f"n{noun}"] for noun in _DESCRIBED_NOUN.findall(entry)]
        if entry[12] == "s":
            describes += [name_at[head] for head in _HEAD_ADJECTIVE.findall(entry)]
        topic, is_instance = int(entry[9:11]), " @i " in entry
        wordnet.synsets[name_at[offset]] = Synset(
            lemmas_at[offset], parents, topic, is_instance, glosses[offset], tuple(describes)
        )
    if part == "n":
        wordnet.noun_of_id.update((f"n{offset}", name) for offset, name in name_at.items())


def _lines(uri: Uri, name: str) -> Iterator[str]:
    in_archive = storage.is_compressed(uri)
    if not in_archive and not storage.exists(storage.join(uri, name)):
        raise VicoError(f"{uri} is neither a WordNet zip archive nor a folder that holds {name}.")
    with storage.open_stream(uri if in_archive else storage.join(uri, name), name) as stream:
        text = stream.read(MAX_FILE_BYTES).decode()
        if stream.read(1):
            raise VicoError(f"{uri} is not WordNet: its {name} is over {MAX_FILE_BYTES >> 20} MB.")
    stated = re.search(r"WordNet (\d\S*) Copyright", text[:4000])
    if stated and stated[1] != VERSION:
        raise VicoError(
            f"{uri} is WordNet {stated[1]}, but Visual Genome and ImageNet name the synsets of "
            f"WordNet {VERSION}. Leave out --wordnet to download that version."
        )
    return (line for line in text.splitlines() if line and not line.startswith(" "))
