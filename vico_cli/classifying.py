"""`vico train-head` and `vico classify`."""

import json
import logging
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from vico.errors import VicoError
from vico_cli.flags import Overwrite, settings_as_flags
from vico_eval.settings import ClassifierSettings

if TYPE_CHECKING:
    from vico_eval.images.classify.classifier import Ranking

app = typer.Typer()
log = logging.getLogger("vico")


class _WordsCommand(TyperCommand):
    """`--words` takes every argument up to the next option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        option = ""
        for argument in args:
            if argument.startswith("-"):
                option = argument.partition("=")[0]
            elif option == "--words" and spread[-1] != option:
                spread.append(option)
            spread.append(argument)
        return super().parse_args(ctx, spread)


@app.command()
@settings_as_flags
def train_head(
    vectors: Annotated[
        str, typer.Argument(metavar="VECTORS", help="A model folder or a vector file.")
    ],
    out: Annotated[str, typer.Option(metavar="FILE", help="The head, as a safetensors file.")],
    images: ClassifierSettings,
    head: Annotated[
        Literal["prototypes", "cosine", "devise", "ss-voc"] | None,
        typer.Option(help="How images meet words. Default: prototypes; from scratch, ss-voc."),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Where the data sets are. Default: the download cache."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn to match images with word vectors, for vico classify."""
    from vico_eval.images.classify.classifier import Classifier, check_output

    check_output(out, overwrite)
    classifier = Classifier.fit(vectors, head, images, data, out)
    classifier.save(out, overwrite)
    print(f"Wrote {out}, trained on {len(classifier.description.classes):,} classes.")


@app.command(cls=_WordsCommand)
def classify(
    head: Annotated[str, typer.Argument(metavar="HEAD", help="A file from vico train-head.")],
    images: Annotated[
        list[str],
        typer.Argument(metavar="IMAGE...", help="Image files, or folders or zips of them."),
    ],
    words: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORD...",
            help="Candidates, apart by spaces or commas; a phrase in quotes. "
            "Default: the classes that the head was trained on.",
        ),
    ] = None,
    with_classes: Annotated[
        bool, typer.Option("--with-classes", help="Add the trained classes to --words.")
    ] = False,
    topn: Annotated[int, typer.Option("--topn", "-n", min=1, help="Words to show an image.")] = 10,
    vectors: Annotated[
        str | None, typer.Option(metavar="PATH", help="The head's vectors, if they have moved.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME|DIR", help="The head's backbone, if it has moved.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write CSV: image, rank, word and score.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Rank any words for new images."""
    candidates = [word.strip() for text in words or [] for word in text.split(",") if word.strip()]
    if words and not candidates:
        raise VicoError("--words needs at least one word.")

    from vico.io.outputs import require_apart
    from vico.lexicon.words import normalize
    from vico_eval.images.classify.classifier import Classifier, check_output
    from vico_eval.images.vision.pictures import pictures_at

    classifier = Classifier.load(head)
    pictures = [picture for uri in images for picture in pictures_at(uri)]
    if out is not None:
        if not out.lower().endswith(".csv"):
            raise VicoError(
                f"--out is written as CSV, so its name should end in .csv, unlike {out}."
            )
        require_apart([out], [head, vectors or classifier.description.vectors, *images])
        check_output(out, overwrite)
    if with_classes:
        given = set(map(normalize, candidates))
        candidates += [name for name in classifier.description.classes if name not in given]
    results = classifier.rank(pictures, candidates, topn=topn, vectors=vectors, backbone=backbone)
    if out is not None:
        _write_csv(results, out, overwrite)
        log.info("Wrote the words for %s images to %s.", f"{len(results):,}", out)
    if as_json:
        records = [
            {"image": image, "words": [{"word": word, "score": score} for word, score in ranking]}
            for image, ranking in results
        ]
        print(json.dumps(records))
    elif out is None:
        for image, ranking in results:
            print(image, *(f"{score:8.3f}  {word}" for word, score in ranking), sep="\n")


def _write_csv(results: list[tuple[str, "Ranking"]], out: str, overwrite: bool) -> None:
    import pyarrow as pa

    from vico.io.tables.spreadsheets import write_csv

    rows = [
        {"image": image, "rank": str(rank), "word": word, "score": score}
        for image, ranking in results
        for rank, (word, score) in enumerate(ranking, 1)
    ]
    write_csv(pa.Table.from_pylist(rows), out, overwrite=overwrite)
