"""`vico train-head` and `vico classify`."""

import json
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from vico.errors import VicoError
from vico_cli.flags import Overwrite, settings_as_flags
from vico_eval.settings import ClassifierSettings

app = typer.Typer()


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
        Literal["cosine", "devise", "ss-voc"], typer.Option(help="How images meet words.")
    ] = "ss-voc",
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
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Image files.")],
    words: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORD...",
            help="Candidates, apart by spaces or commas; a phrase in quotes. "
            "Default: the classes that the head was trained on.",
        ),
    ] = None,
    topn: Annotated[int, typer.Option("--topn", "-n", min=1, help="Words to show an image.")] = 10,
    vectors: Annotated[
        str | None, typer.Option(metavar="PATH", help="The head's vectors, if they have moved.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME|DIR", help="The head's backbone, if it has moved.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Rank any words for new images."""
    candidates = [word.strip() for text in words or [] for word in text.split(",") if word.strip()]
    if words and not candidates:
        raise VicoError("--words needs at least one word.")

    from vico_eval.images.classify.classifier import Classifier

    rankings = Classifier.load(head).rank(images, candidates, vectors=vectors, backbone=backbone)
    results = [(image, ranking[:topn]) for image, ranking in zip(images, rankings, strict=True)]
    if as_json:
        records = [
            {"image": image, "words": [{"word": word, "score": score} for word, score in ranking]}
            for image, ranking in results
        ]
        print(json.dumps(records))
        return
    for image, ranking in results:
        print(image, *(f"{score:8.3f}  {word}" for word, score in ranking), sep="\n")
