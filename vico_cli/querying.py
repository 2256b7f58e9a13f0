"""Commands that use finished vectors: neighbors, similarity, analogy and explain."""

import json
import logging
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

import vico
from vico.lexicon.words import shown

if TYPE_CHECKING:
    from vico.queries.explaining import Explanation
    from vico.vectors import Neighbors

app = typer.Typer()
log = logging.getLogger("vico")

Source = Annotated[str, typer.Argument(metavar="MODEL", help="A model folder or a vector file.")]
Word = Annotated[str, typer.Argument(metavar="WORD", help="A word, or a phrase in quotes.")]
Space = Annotated[
    str | None, typer.Option(metavar="TYPE", help="Use one type's space, such as context.")
]
Topn = Annotated[int, typer.Option("--topn", "-n", min=1, help="How many words to show.")]
AllWords = Annotated[
    bool, typer.Option("--all-words", help="Also offer ancestors, synonyms and other spellings.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def neighbors(
    model: Source,
    word: Word,
    topn: Topn = 10,
    space: Space = None,
    all_words: AllWords = False,
    as_json: AsJson = False,
) -> None:
    """Show the words nearest to a word."""
    vectors = vico.load(model)
    _mention_phrases(vectors, word)
    _print_neighbors(
        vectors.most_similar(word, topn=topn, space=space, all_words=all_words), as_json
    )


@app.command()
def similarity(
    model: Source, first: Word, second: Word, space: Space = None, as_json: AsJson = False
) -> None:
    """Show the cosine similarity of two words."""
    vectors = vico.load(model, words=[first, second])
    if not (vectors.has_vector(first) and vectors.has_vector(second)):
        vectors = vico.load(model)  # Suggestions need the whole vocabulary.
    _mention_phrases(vectors, first, second)
    cosine = vectors.similarity(first, second, space)
    print(json.dumps({"similarity": cosine}) if as_json else f"{cosine:.3f}")


@app.command()
def analogy(
    model: Source,
    a: Annotated[str, typer.Argument(metavar="A")],
    b: Annotated[str, typer.Argument(metavar="B")],
    c: Annotated[str, typer.Argument(metavar="C")],
    topn: Topn = 10,
    space: Space = None,
    all_words: AllWords = False,
    as_json: AsJson = False,
) -> None:
    """A is to B as C is to what?"""
    vectors = vico.load(model)
    _mention_phrases(vectors, a, b, c)
    _print_neighbors(vectors.analogy(a, b, c, topn, space, all_words=all_words), as_json)


@app.command()
def explain(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model folder.")],
    first: Word,
    second: Word,
    topn: Topn = 5,
    counts: Annotated[
        str | None, typer.Option(metavar="URI", help="The model's counts, if they have moved.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how alike two words are in each type, and the partners that they share."""
    from vico.queries import explaining

    loaded = vico.load(model, words=[first, second])
    explanation = explaining.explain(loaded, first, second, topn, counts)
    _mention_phrases(loaded, first, second)
    if as_json:
        print(json.dumps(asdict(explanation), indent=2))
    else:
        _print_explanation(explanation, first, second)


def _mention_phrases(vectors: "vico.Vectors", *words: str) -> None:
    for word in words:
        if isinstance(vectors, vico.Joined):
            (found,) = vectors.coverage([word])
            if found.route not in ("word", "none"):
                source = repr(found.word) if found.word else f"the {found.route}"
                log.info(f"{word!r} takes its visual part from {source}.")
        elif len(vectors.known_rows_of(word)) > 1:
            log.info(f"{word!r} has no vector of its own; using the mean of its words.")
        elif word not in vectors:
            found_as = vectors.words[vectors.rows_of(word)[0]]
            log.info(f"{word!r} has no vector of its own; using that of {found_as!r}.")


def _print_neighbors(found: "Neighbors", as_json: bool) -> None:
    if as_json:
        print(
            json.dumps([{"word": word, "similarity": cosine} for word, cosine in found], indent=2)
        )
        return
    for word, cosine in found:
        print(f"{cosine:6.3f}  {shown(word)}")


def _print_explanation(explanation: "Explanation", first: str, second: str) -> None:
    first, second = shown(first), shown(second)
    width = max(map(len, ["all types", *explanation.types]))
    heading = f"shared partners ({explanation.partner_counts} count with {first}, with {second})"
    print(f"{'space':<{width}}  cosine  {heading}")
    print(f"{'all types':<{width}}  {explanation.similarity:6.3f}")
    for name, found in explanation.types.items():
        if found.absent:
            absent = " or ".join(map(shown, found.absent))
            print(f"{name:<{width}}  absent  no pairs of this type for {absent}")
            continue
        partners = ", ".join(
            f"{shown(partner.word)} ({partner.counts[0]}, {partner.counts[1]})"
            for partner in found.partners
        )
        print(f"{name:<{width}}  {found.similarity:6.3f}  {partners or 'none'}")
