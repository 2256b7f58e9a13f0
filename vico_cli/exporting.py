"""Commands that write vectors for others: export and join."""

import logging
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

import vico
from vico.formats.vector_files import AUTHORS_VISUAL_WORDS, PARTS_SUFFIX, Format
from vico.lexicon.words import shown
from vico_cli.flags import Overwrite
from vico_cli.querying import Source, Space

if TYPE_CHECKING:
    from vico.text.routes import Route

app = typer.Typer()
log = logging.getLogger("vico")

MOST_ROUTES_SHOWN = 40
TEXT = typer.Option(
    metavar="NAME",
    help="Join with a text encoder, by Hugging Face name or folder, or with a file like GloVe's.",
)
KeepLengths = Annotated[
    bool, typer.Option("--keep-lengths", help="Join the two parts unchanged, as in the paper.")
]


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
    labels: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write exactly these, in order: a label on each line."),
    ] = None,
    with_text: Annotated[str | None, TEXT] = None,
    keep_lengths: KeepLengths = False,
    space: Space = None,
    overwrite: Overwrite = False,
) -> None:
    """Write vectors for gensim, NumPy and other programs, alone or joined with text vectors."""
    from vico._runtime.progress import progress
    from vico.formats import exporting
    from vico.text.class_lists import read_class_list

    inputs = model, with_text, labels
    format = exporting.checked_format(out, format, overwrite=overwrite, inputs=inputs)
    wanted = None if labels is None else read_class_list(labels)
    with progress("Exporting"):
        vectors = visual = vico.load(model).space(space)
        if with_text is not None:
            vectors = vico.join(with_text, visual, keep_lengths=keep_lengths)
        exporting.export(vectors, out, format, labels=wanted, overwrite=overwrite)
    count = len(wanted or vectors)
    log.info(f"Wrote {count:,} words of {vectors.dim} dimensions to {out} ({format}).")
    if isinstance(vectors, vico.Joined) and wanted:
        _log_routes(vectors.coverage(wanted), None if format == "authors" else out + PARTS_SUFFIX)
    elif with_text is not None and vectors.words != visual.words:
        record = AUTHORS_VISUAL_WORDS if format == "authors" else out + PARTS_SUFFIX
        left_out = sum(word not in vectors for word in visual)
        log.info(
            f"{len(vectors.visual_words):,} have a visual vector, their own or their lemma's "
            f"(listed in {record}); the rest have {'the mean' if keep_lengths else 'an estimate'}."
            f"\nLeft out, for lack of a text vector: {left_out:,} of {len(visual):,} visual words."
        )


@app.command()
def join(
    model: Source,
    with_text: Annotated[str, TEXT],
    out: Annotated[str, typer.Option(metavar="DIR", help="Folder for the joined model.")],
    keep_lengths: KeepLengths = False,
    overwrite: Overwrite = False,
) -> None:
    """Join a model with a text encoder, into a model that has a vector for any label."""
    from vico.io import outputs

    outputs.require_apart([out], [model, with_text])
    joined = vico.join(with_text, model, keep_lengths=keep_lengths)
    joined.save(out, overwrite=overwrite)
    log.info(f"Wrote {len(joined):,} words of {joined.dim} dimensions to {out}.")


def _log_routes(routes: "list[Route]", record: str | None) -> None:
    counts = Counter(route.route for route in routes).most_common()
    lines = ["Visual parts by route: " + ", ".join(f"{name} {n:,}" for name, n in counts) + "."]
    indirect = [route for route in routes if route.route != "word"]
    for label, route, word in indirect[:MOST_ROUTES_SHOWN] if record else indirect:
        lines.append(f"  {route:<9}  {shown(label)}" + (f" <- {shown(word)}" if word else ""))
    log.info("\n".join([*lines, *([f"{record} has every label's route."] if record else [])]))
