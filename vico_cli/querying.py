"""Commands that use finished vectors: neighbors, similarity, analogy, explain and export."""

import json
import logging
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

import vico
from vico.formats.vector_files import AUTHORS_VISUAL_WORDS, PARTS_SUFFIX, Format
from vico.lexicon.words import shown
from vico_cli.flags import Overwrite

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
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def neighbors(
    model: Source, word: Word, topn: Topn = 10, space: Space = None, as_json: AsJson = False
) -> None:
    """Show the words nearest to a word."""
    vectors = vico.load(model)
    _mention_phrases(vectors, word)
    _print_neighbors(vectors.most_similar(word, topn=topn, space=space), as_json)


@app.command()
def similarity(
    model: Source, first: Word, second: Word, space: Space = None, as_json: AsJson = False
) -> None:
    """Show the cosine similarity of two words."""
    vectors = vico.load(model, words=[first, second])
    if not (vectors.rows_of(first) and vectors.rows_of(second)):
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
    as_json: AsJson = False,
) -> None:
    """A is to B as C is to what?"""
    vectors = vico.load(model)
    _mention_phrases(vectors, a, b, c)
    _print_neighbors(vectors.analogy(a, b, c, topn, space), as_json)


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


@app.command()
def export(
    model: Source,
    out: Annotated[
        str, typer.Option(metavar="FILE", help="Where to write; a folder for --format authors.")
    ],
    format: Annotated[
        Format | None,
        typer.Option(help="Default: word2vec text, unless FILE ends in .bin, .npz or .parquet."),
    ] = None,
    with_text: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Join with text vectors, such as GloVe's; text first."),
    ] = None,
    keep_lengths: Annotated[
        bool, typer.Option("--keep-lengths", help="Join the two parts unscaled, as in the paper.")
    ] = False,
    space: Space = None,
    overwrite: Overwrite = False,
) -> None:
    """Write vectors for gensim, NumPy and other programs, alone or joined with text vectors."""
    from vico._runtime.progress import progress
    from vico.formats import exporting

    format = exporting.checked_format(out, format, overwrite=overwrite, inputs=[model, with_text])
    with progress("Exporting"):
        vectors = visual = vico.load(model).space(space)
        if with_text is not None:
            vectors = vico.join(vico.load(with_text), visual, keep_lengths=keep_lengths)
        exporting.export(vectors, out, format, overwrite=overwrite)
    log.info(f"Wrote {len(vectors):,} words of {vectors.dim} dimensions to {out} ({format}).")
    if with_text is not None:
        record = AUTHORS_VISUAL_WORDS if format == "authors" else out + PARTS_SUFFIX
        left_out = sum(word not in vectors for word in visual)
        log.info(
            f"{len(vectors.visual_words):,} have a visual vector, their own or their lemma's "
            f"(listed in {record}); the rest have the mean.\n"
            f"Left out, for lack of a text vector: {left_out:,} of {len(visual):,} visual words."
        )


def _mention_phrases(vectors: "vico.Vectors", *words: str) -> None:
    for word in words:
        if len(vectors.known_rows_of(word)) > 1:
            log.info(f"{word!r} has no vector of its own; using the mean of its words.")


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
