"""`vico count`, `vico merge` and `vico inspect`."""

from typing import Annotated

import typer

import vico
from spark_jobs.settings import CountSettings
from vico.lexicon.words import shown
from vico_cli.flags import Overwrite, Verbose, settings_as_flags

app = typer.Typer()

Out = Annotated[
    str, typer.Option("--out", metavar="URI", help="The folder or s3:// prefix for the counts.")
]


@app.command()
@settings_as_flags
def count(
    settings: CountSettings, out: Out, overwrite: Overwrite = False, verbose: Verbose = False
) -> None:
    """Count which words are seen together in annotated images."""
    from spark_jobs.summary import summary

    counts = vico.count(**vars(settings), out=out, overwrite=overwrite, verbose=verbose)
    print(f"{summary(counts.manifest)}\n\nWrote {out}")


@app.command()
def merge(
    counts: Annotated[list[str], typer.Argument(help="Two or more counts folders.")],
    out: Out,
    separate_images: Annotated[
        bool,
        typer.Option(
            "--separate-images", help="An image id that two folders share names different images."
        ),
    ] = False,
    wordnet: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="WordNet 3.0. Default: as counted, or the cache's."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Add up counts, with the same result as counting all their sources at once."""
    from spark_jobs.merge import merge_counts
    from spark_jobs.summary import summary

    merged = merge_counts(
        counts, out, separate_images=separate_images, wordnet=wordnet, overwrite=overwrite
    )
    print(summary(merged))
    print(f"\nWrote {out}")


@app.command()
def inspect(
    counts: Annotated[str, typer.Argument(help="A counts folder.")],
    word: Annotated[str | None, typer.Argument(help="Show this word's strongest partners.")] = None,
    topn: Annotated[int, typer.Option(min=1, help="Partners to show per type.")] = 10,
) -> None:
    """Show the size of each type and what was dropped, or a word's strongest partners."""
    from spark_jobs.summary import partners, summary

    loaded = vico.load_counts(counts)
    if word is None:
        print(summary(loaded.manifest))
        return
    for name, strongest in partners(loaded, word, topn).items():
        print(name)
        print(
            "\n".join(f"{count:>14,}  {shown(other)}" for other, count in strongest)
            or f"{'none':>14}"
        )
