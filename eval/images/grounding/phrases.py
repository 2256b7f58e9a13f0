"""A caption's noun phrases as a tree: from the user's parses, or else by chunking."""

import logging
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nltk import Tree

from vico.errors import VicoError
from vico.io.tables import open_text
from vico.lexicon.english.chunking import noun_phrases
from vico.lexicon.english.tagging import is_function_word
from vico_eval.images.multimodal.sentences import MOST_WORDS, Sentence, words_of

log = logging.getLogger("vico")

NO_PARENT = -1
MOST_PHRASES = 12


class Phrase(NamedTuple):
    start: int
    end: int
    parent: int  # among its caption's phrases


class Parsed(NamedTuple):
    words: Sentence
    phrases: list[Phrase]  # The first is the whole caption, and each comes after its parent.


def parse(captions: Sequence[Sentence], parses: str | None) -> list[Parsed]:
    given = {_letters(one.words): one for one in read_parses(parses)} if parses else {}
    if missing := {words for words in captions if _letters(words) not in given}:
        example = " ".join(min(missing))
        if parses and missing.issuperset(captions):
            raise VicoError(f"No tree in {parses} has the words of a caption, such as {example!r}.")
        if parses:
            log.info("Chunking %s captions with no tree, such as %r.", f"{len(missing):,}", example)
        given |= {_letters(words): _chunked(words) for words in sorted(missing)}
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
            if node.label().startswith("NP") and not all(map(is_function_word, words[start:])):
                spans.append((start, len(words)))

    visit(tree)
    return _nested(words, spans)


def _chunked(words: Sentence) -> Parsed:
    found = noun_phrases([".", *words, "."])  # The tagger's rules look for a sentence's ends.
    return _nested(words, [(start - 1, end - 1) for start, end, _ in found])


def _nested(words: Sequence[str], spans: list[tuple[int, int]]) -> Parsed:
    read = {span for span in spans if span[1] <= MOST_WORDS} | {(0, min(len(words), MOST_WORDS))}
    phrases: list[Phrase] = []
    for start, end in sorted(read, key=lambda span: (span[0], -span[1]))[:MOST_PHRASES]:
        around = (at for at, other in enumerate(phrases) if other.end >= end)
        phrases.append(Phrase(start, end, max(around, default=NO_PARENT)))
    return Parsed(tuple(words), phrases)


def _letters(words: Sentence) -> str:
    """What matches a tree with its caption, however the parser split the words."""
    return re.sub(r"\W", "", "".join(words))
