"""A caption's noun phrases as a tree: from the user's parses, or else by chunking."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import count
from typing import NamedTuple

from nltk import RegexpParser, Tree

from vico.errors import VicoError
from vico.io.storage import Uri
from vico.io.tables import open_text
from vico.lexicon.wordnet import WordNet, read_wordnet
from vico_eval.harness.reading import find_files, not_here
from vico_eval.images.multimodal.sentences import MOST_WORDS, Sentence, words_of

log = logging.getLogger("vico")

NO_PARENT = -1
MOST_PHRASES = 12

GRAMMAR = "NP: {<DT>*<JJ|NN>*<NN>}"
# WordNet lacks most of these, and has the rest as other words: "a" is a vitamin, "in" an inch.
DETERMINERS = """
    a an the this that these those some any each every no another other several many few both all
    its his her their my your our 's one two three four five six seven eight nine ten
""".split()  # noqa: SIM905
OTHER_FUNCTION_WORDS = """
    about above across after against along alongside among and are around as at atop be been before
    behind being below beneath beside between but by can down during for from has have he here him
    i in inside into is it like near next not n't of off on onto or out outside over past she so
    them there they through to together toward towards under underneath up very was we were what
    where which while who will with within without you
""".split()  # noqa: SIM905
FUNCTION_TAGS = dict.fromkeys(DETERMINERS, "DT") | dict.fromkeys(OTHER_FUNCTION_WORDS, "IN")


class Phrase(NamedTuple):
    start: int
    end: int
    parent: int  # among its caption's phrases


class Parsed(NamedTuple):
    words: Sentence
    phrases: list[Phrase]  # The first is the whole caption, and each comes after its parent.


def parse(captions: Sequence[Sentence], parses: str | None, data_dir: Uri | None) -> list[Parsed]:
    given = {_letters(one.words): one for one in read_parses(parses)} if parses else {}
    if missing := {words for words in captions if _letters(words) not in given}:
        example = " ".join(min(missing))
        if parses and missing.issuperset(captions):
            raise VicoError(f"No tree in {parses} has the words of a caption, such as {example!r}.")
        if parses:
            log.info("Chunking %s captions with no tree, such as %r.", f"{len(missing):,}", example)
        if not (files := find_files("wordnet", data_dir)):
            raise not_here("WordNet, which finds the captions' nouns,", "wordnet")
        chunker = Chunker(read_wordnet(files[0]))
        given |= {_letters(words): phrases_of(chunker.tree_of(words)) for words in sorted(missing)}
    return [given[_letters(words)] for words in captions]


def read_parses(uri: str) -> Iterator[Parsed]:
    """Each tree opens at the start of a line, and any further lines of it are indented."""
    with open_text(uri) as file:
        text, line = "\n".join(file.read().splitlines()), 1
    for part in re.split(r"^(?=\()", text, flags=re.MULTILINE):
        try:
            if part.strip():
                yield phrases_of(Tree.fromstring(part))
        except (ValueError, RecursionError) as error:
            raise VicoError(
                f"Line {line} of {uri} does not open one whole bracketed tree: {part[:60]!r}"
            ) from error
        line += part.count("\n")


def phrases_of(tree: Tree) -> Parsed:
    words: list[str] = []
    spans: list[tuple[int, int]] = []

    def visit(node: Tree | str) -> None:
        if isinstance(node, str):
            words.extend(() if re.fullmatch("-[LR][RSC]B-", node) else words_of(node))
        elif node.label() != "-NONE-":
            start = len(words)
            for child in node:
                visit(child)
            if node.label().startswith("NP") and set(words[start:]) - FUNCTION_TAGS.keys():
                spans.append((start, len(words)))

    visit(tree)
    read = {span for span in spans if span[1] <= MOST_WORDS} | {(0, min(len(words), MOST_WORDS))}
    phrases: list[Phrase] = []
    for start, end in sorted(read, key=lambda span: (span[0], -span[1]))[:MOST_PHRASES]:
        around = (at for at, other in enumerate(phrases) if other.end >= end)
        phrases.append(Phrase(start, end, max(around, default=NO_PARENT)))
    return Parsed(tuple(words), phrases)


class Chunker:
    def __init__(self, wordnet: WordNet) -> None:
        self.parser, self.tag_of = RegexpParser(GRAMMAR), cache(partial(_likeliest_tag, wordnet))

    def tree_of(self, words: Sentence) -> Tree:
        tagged: list[tuple[str, str]] = []
        for word in words:
            tag, can_be_noun = self.tag_of(word)
            if tag == "VB" and tagged and tagged[-1][1] in ("DT", "JJ"):  # a building, a parked car
                tag = "NN" if can_be_noun else "JJ"
            tagged.append((word, tag))
        nodes = (
            Tree("NP", [word for word, _ in node]) if isinstance(node, Tree) else node[0]
            for node in self.parser.parse(tagged)
        )
        return Tree("S", list(nodes))


def _likeliest_tag(wordnet: WordNet, word: str) -> tuple[str, bool]:
    """And whether it can be a noun. Captions seldom have a verb without an ending."""
    if word in FUNCTION_TAGS:
        return FUNCTION_TAGS[word], False

    def senses(part: str, endings: str = "") -> int:
        stem = re.sub(f"({endings})$", "", word)
        # rid-ing, carri-es, ly-ing, sitt-ing
        respelled = {f"{stem}e", f"{stem[:-1]}y", f"{stem[:-1]}ie", stem[:-1]}
        stems = {stem, *respelled} if stem != word else set()
        lemmas = {word, wordnet.singular_of.get(word, word), *stems}
        return max(
            next(n for n in count() if not wordnet.canonical(f"{lemma}.{part}.{n + 1:02}"))
            for lemma in lemmas
        )

    noun, verb, adjective = senses("n", "e?s"), senses("v", "e?s|ing|ed"), senses("a")
    if verb and ((word.endswith(("ing", "ed")) and len(word) > 4) or not (noun or adjective)):
        return "VB", noun > 0
    if word.endswith("s") and not word.endswith("ss") and verb > noun:
        return "VB", noun > 0
    if adjective > noun:
        return "JJ", noun > 0
    return ("RB", False) if not noun and senses("r") else ("NN", True)


def _letters(words: Sentence) -> str:
    """What matches a tree with its caption, however the parser split the words."""
    return re.sub(r"\W", "", "".join(words))
