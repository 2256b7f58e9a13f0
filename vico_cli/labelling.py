"""The jobs on a label set: `vico suggest`, `vico audit` and `vico duplicates`."""

import json
import logging
from typing import TYPE_CHECKING, Annotated, Any

import typer

import vico
from spark_jobs.settings import ReadingSettings
from vico.errors import VicoError
from vico.lexicon.words import shown
from vico_cli.flags import Overwrite, settings_as_flags
from vico_cli.querying import AsJson

if TYPE_CHECKING:
    import pyarrow as pa

    from vico.labels.jobs import LabelJobs

app = typer.Typer()
log = logging.getLogger("vico")

ModelFolder = Annotated[str, typer.Argument(metavar="MODEL", help="A model folder.")]
Out = Annotated[str | None, typer.Option(metavar="FILE", help="Write every row, as CSV.")]
Topn = Annotated[int, typer.Option("--topn", "-n", min=1, help="How many to list.")]

_HEADINGS = {
    "misfit": "labels that may not fit their image",
    "missing": "labels that may be missing",
    "unknown": "labels that no other counted image has",
}


@app.command()
@settings_as_flags
def suggest(
    context: typer.Context,
    model: ModelFolder,
    reading: ReadingSettings,
    labels: Annotated[
        list[str] | None, typer.Argument(metavar="LABEL...", help="The labels of one image.")
    ] = None,
    attributes: Annotated[
        bool, typer.Option("--attributes", help="Suggest the objects' attributes instead.")
    ] = False,
    topn: Topn = 5,
    out: Out = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Suggest the labels that an image lacks, or those of every image in --annotations."""
    import pyarrow as pa

    if bool(labels) == bool(reading.annotations):
        raise VicoError("Give either the labels of one image, or --annotations.")
    if reading.annotations and not (out or as_json):
        raise VicoError("Add --out FILE for the suggestions, or --json to print them.")
    loaded = _opened(model, out, overwrite, reading)
    if labels:
        found = loaded.explain_suggestions(labels, topn, attributes=attributes)
        schema = pa.schema({"label": pa.string(), "score": pa.float32(), "because": pa.string()})
        table = pa.Table.from_pylist([one._asdict() for one in found], schema)
    else:
        table = loaded.suggest_all(topn=topn, attributes=attributes, **_given(reading, context))
    if as_json:
        print(json.dumps(table.to_pylist(), indent=2))
    elif labels:
        causes = [f"from {shown(one.because)}" if one.because else "common" for one in found]
        _print([(one.score, one.label, cause) for one, cause in zip(found, causes, strict=True)])
    _write(table, out, overwrite)


@app.command()
@settings_as_flags
def audit(
    context: typer.Context,
    model: ModelFolder,
    reading: ReadingSettings,
    topn: Annotated[
        int, typer.Option("--topn", "-n", min=1, help="How many of each kind to print.")
    ] = 10,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Rank the labels that do not fit their image, and those that seem to be missing."""
    import pyarrow.compute as pc

    if not reading.annotations:
        raise VicoError("Name what to audit with --annotations.")
    table = _opened(model, out, overwrite, reading).audit(**_given(reading, context))
    for kind, heading in _HEADINGS.items():
        rows = table.filter(pc.field("kind") == kind)
        print(f"{heading.capitalize()}: {len(rows):,}")
        worst: dict[tuple[str, str], tuple[Any, ...]] = {}  # One fault can be on many images.
        for row in rows[: 100 * topn].select(["score", "image", "label", "reason"]).to_pylist():
            worst.setdefault((row["label"], row["reason"]), tuple(row.values()))
        if worst:
            _print(list(worst.values())[:topn])
        print()
    _write(table, out, overwrite)


@app.command()
def duplicates(
    model: ModelFolder,
    topn: Topn = 100,
    out: Out = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """List labels that may stand for one thing. Once reviewed, the CSV is valid as --aliases."""
    import pyarrow as pa

    found = _opened(model, out, overwrite, ReadingSettings()).duplicates(topn)
    if as_json:
        print(json.dumps([pair._asdict() for pair in found], indent=2))
    else:
        _print([(pair.score, pair.alias, pair.label, pair.reason) for pair in found])
    types = {
        "alias": pa.string(),
        "label": pa.string(),
        "score": pa.float32(),
        "reason": pa.string(),
    }
    _write(
        pa.Table.from_pylist([pair._asdict() for pair in found], pa.schema(types)), out, overwrite
    )


def _opened(model: str, out: str | None, overwrite: bool, reading: ReadingSettings) -> "LabelJobs":
    from vico.labels.jobs import LabelJobs

    loaded = vico.load(model)
    if not isinstance(loaded, LabelJobs):
        raise VicoError(f"{model} holds only vectors. This needs a model folder, with its counts.")
    if out is not None:
        from vico.pipeline.labelling import check_output

        check_output(out, overwrite, reading, loaded.label_files.record["settings"])
    return loaded


def _given(reading: ReadingSettings, context: typer.Context) -> dict[str, Any]:
    """A flag that was not typed is to be as the model's counts had it."""
    return {
        name: value
        for name, value in vars(reading).items()
        if (source := context.get_parameter_source(name)) and source.name != "DEFAULT"
    }


def _print(rows: list[tuple[Any, ...]]) -> None:
    """Each row is a score and then texts."""
    cells = [[f"{score:6.2f}", *map(shown, texts)] for score, *texts in rows]
    widths = [min(max(map(len, column)), 30) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    print("\n".join(lines) or "Nothing found.")


def _write(table: "pa.Table", out: str | None, overwrite: bool) -> None:
    if out is not None:
        from vico.io.tables.spreadsheets import write_csv

        write_csv(table, out, overwrite=overwrite)
        log.info(f"Wrote {len(table):,} rows to {out}")
