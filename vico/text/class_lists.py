"""A user's list of classes, whose order is that of their model's outputs."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable

from vico.errors import VicoError
from vico.io import storage, tables
from vico.io.storage import Uri
from vico.io.tables import workbooks
from vico.text.joined import Joined
from vico.text.routes import OWN_ROUTES, Route
from vico.vectors import Vectors

HEADINGS = ["label", "class", "name", "class name", "word", "category"]
TITLE_ROWS = 5  # how far down a heading may be
_IMAGENET_ID = re.compile(r"n\d{8}")


def read_class_list(uri: Uri) -> list[str]:
    """A text file with a label a line, a JSON list, or a table with a column of labels."""
    if not storage.file_info(uri).is_file:
        raise VicoError(f"The list of labels {uri} does not exist.")
    name = storage.plain_name(uri)
    if name.endswith((".yaml", ".yml")):
        raise VicoError(f"{uri} is YAML. Give a text file with a label on each line.")
    if name.endswith(workbooks.SUFFIXES):
        return _cleaned(_column(uri))
    with tables.open_text(uri) as text:
        lines = [line.strip() for line in tables.lines_of(text, uri) if line.strip()]
    if name.endswith(".json"):
        return _cleaned(_json_list(uri, "\n".join(lines)))
    if name.endswith((".csv", ".tsv")):
        return _cleaned(_csv_labels(uri, lines))
    if tabbed := next((line for line in lines if "\t" in line), None):
        raise VicoError(f"{uri} has a line of several cells, {tabbed!r}. Keep only the labels.")
    return _cleaned(lines)


def restricted(vectors: Vectors, labels: list[str]) -> tuple[Vectors, list[Route]]:
    """Exactly these labels in this order, since one left out would shift every later class.

    Joined vectors also give each label's route.
    """
    if not labels:
        raise VicoError("The list of labels is empty.")
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise VicoError(
            f"{repeated[0]!r} is listed twice. Tell two classes apart by a qualifier, "
            "as in 'crane (bird)' and 'crane (machine)'."
        )
    if missing := [label for label in labels if not vectors.has_vector(label)]:
        raise VicoError(
            f"{len(missing):,} of {len(labels):,} labels have no vector, such as "
            f"{', '.join(map(repr, missing[:5]))}. Joined with an encoder, every label has one: "
            "--with-text sentence-transformers/all-MiniLM-L6-v2."
        )
    if ids := [one for one in labels if _IMAGENET_ID.fullmatch(one) and one not in vectors]:
        raise VicoError(  # An encoder would answer, but for a string of digits.
            f"{len(ids):,} of {len(labels):,} labels are ImageNet ids that the model did not "
            f"count, such as {ids[0]!r}. Give those classes' names, or count with --imagenet."
        )
    if isinstance(vectors, Joined):
        routes = vectors.coverage(labels)
        seen = [route.label for route in routes if route.route in OWN_ROUTES]
    else:
        routes, rows = [], {vectors.index[word] for word in vectors.visual_words}
        seen = [label for label in labels if vectors.row_of(label) in rows]
    return Vectors(labels, vectors[labels], parts=vectors.parts, visual_words=seen), routes


def _csv_labels(uri: Uri, lines: list[str]) -> list[str]:
    rows = list(csv.reader(line + "\n" for line in lines))
    if any(len(row) > 1 for row in rows) or any(set(line) & set("\t;|") for line in lines[:1]):
        return _column(uri)
    cells = [row[0] for row in rows]
    headings = [
        at for at in range(TITLE_ROWS) if tables.columns_called(cells[at : at + 1], HEADINGS)
    ]
    if headings and headings[0] > 0:
        raise VicoError(
            f"{uri}: {cells[headings[0]]!r} could be a heading or a label. Delete any rows above "
            "the heading, or add the heading 'label' as the first row."
        )
    return cells[bool(headings) :]


def _column(uri: Uri) -> list[str]:
    advice = "Or give a .txt file with a label on each line."
    batches = tables.read_columns(uri, {"label": HEADINGS}, advice=advice)
    return [label for batch in batches for label in batch["label"]]


def _json_list(uri: Uri, content: str) -> list[str]:
    try:
        labels = json.loads(content)
    except ValueError as error:
        raise VicoError(f"{uri} is not JSON: {error}.") from None
    if not isinstance(labels, list) or not all(isinstance(label, str) for label in labels):
        raise VicoError(f'{uri} must be a list of labels, such as ["cat", "wine glass"].')
    return labels


def _cleaned(cells: Iterable[str]) -> list[str]:
    return [" ".join(cell.split()) for cell in cells if cell.strip()]
