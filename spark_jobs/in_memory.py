"""Annotations that a Python caller passes as objects rather than paths."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

from vico.errors import VicoError

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, eq=False)
class InMemory:
    name: str  # what messages and the manifest call it
    rows: Any  # an Arrow table, a list of ViCo's records, or a Spark DataFrame
    scope: str = ""  # goes before its image ids, since each split may number its own

    @property
    def is_on_spark(self) -> bool:
        return hasattr(self.rows, "mapInArrow")


def as_annotations(given: Any) -> tuple[str | InMemory, ...]:
    """From a path, a table, an iterable of label lists or records, or several paths or tables."""
    if isinstance(given, Mapping) and hasattr(given, "with_format"):  # a DatasetDict
        given = [
            InMemory(f"split {split}", _rows(rows, split), f"{split}/" * (len(given) > 1))
            for split, rows in given.items()
        ]
    if hasattr(type(given), "to_frame"):  # A Series is a table, but in a list, one image's labels.
        return (_source(given, "table 1"),)
    if _is_source(given):
        given = [given]
    elif isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise VicoError(
            "Annotations are a path, a table, a list of those, or an iterable of label lists or "
            f"of records, not a {type(given).__name__}."
        )
    if not (items := list(given)) and not isinstance(given, tuple):  # `()` means none were given.
        raise VicoError("The annotations are empty. An iterator can be read only once.")
    sources = items if all(map(_is_source, items)) else [items]
    return tuple(_source(item, f"table {number}") for number, item in enumerate(sources, 1))


def _is_source(item: Any) -> bool:
    # Asked of the class, so that no library is imported. Each kind of table has one of these.
    marks = ("__fspath__", "read_all", "columns", "with_format")
    return isinstance(item, str | InMemory) or any(hasattr(type(item), mark) for mark in marks)


def _source(item: Any, name: str) -> str | InMemory:
    if isinstance(item, str | os.PathLike):
        return os.fspath(item)
    try:
        return item if isinstance(item, InMemory) else InMemory(name, _rows(item, name))
    except UnicodeEncodeError as error:
        raise VicoError(f"{name} holds {error.object[:60]!r}, which is not valid text.") from None


def _rows(item: Any, name: str) -> Any:
    import pyarrow as pa

    kind = type(item)
    if hasattr(kind, "mapInArrow"):
        return item
    if hasattr(kind, "to_frame"):  # a Series
        item = item.to_frame(
            "labels" if not item.name or any(map(_is_list, item.head(99))) else item.name
        )
    if hasattr(kind, "iloc"):  # pandas
        return _from_pandas(item)
    if hasattr(kind, "with_format"):  # Hugging Face's
        return (
            item.with_format("arrow")[:] if hasattr(kind, "num_rows") else _from_stream(item, name)
        )
    if hasattr(kind, "collect"):  # Polars' LazyFrame
        item = item.collect()
    return pa.table(item) if hasattr(item, "__arrow_c_stream__") else _from_list(list(item), name)


def _from_pandas(frame: Any) -> "pa.Table":
    """Column by column, since Arrow refuses a whole frame for one column of mixed types."""
    import pyarrow as pa

    index = {
        f"__index_level_{level}__" if key is None else str(key): frame.index.get_level_values(level)
        for level, key in enumerate(frame.index.names)
        if key not in frame.columns and (key is not None or not hasattr(frame.index, "step"))
    }
    columns = [*index.items(), *frame.items()]
    metadata = {"pandas": json.dumps({"index_columns": list(index)})}  # as Parquet has it
    return pa.table(
        [_column(c) for _, c in columns], [str(key) for key, _ in columns], metadata=metadata
    )


def _from_stream(dataset: Any, name: str) -> Any:
    """An IterableDataset, less its pictures. Its features hold the names of its classes."""
    if not (features := dataset.features):
        return _from_list(list(dataset), name)
    pictures = [key for key, feature in features.items() if hasattr(feature, "decode")]
    rows = _from_list(list(dataset.remove_columns(pictures)), name)
    metadata = features.arrow_schema.metadata
    return rows if isinstance(rows, list) else rows.replace_schema_metadata(metadata)


def _from_list(rows: list[Any], name: str) -> Any:
    import pyarrow as pa

    from spark_jobs.readers.records import as_records

    for method in ("_asdict", "asDict"):  # named tuples, and Spark's rows
        if rows and hasattr(rows[0], method):
            rows = [getattr(row, method)() for row in rows]
    if rows and all(map(_is_image_and_labels, rows)):
        if hasattr(rows[0][1], "columns"):  # Iterating over a table gives only its headings.
            raise VicoError(f"{name} holds groups of a table's rows. Pass the table itself.")
        rows = [{"image": image, "label": labels} for image, labels in rows]
    if not any(isinstance(row, Mapping) for row in rows):
        return pa.table({"labels": _column(rows)})
    if not all(isinstance(row, Mapping) for row in rows):
        raise VicoError(f"{name} mixes records with other things.")
    if "regions" in rows[0]:
        return as_records(rows, name)
    keys = dict.fromkeys(key for row in rows for key in row)
    return pa.table({str(key): _column([row.get(key) for row in rows]) for key in keys})


def _is_image_and_labels(row: Any) -> bool:
    """Such as (17, "cup") or ("a.jpg", ["cup"]), which two labels would not be."""
    if not (isinstance(row, tuple) and len(row) == 2):
        return False
    is_id = isinstance(row[0], Integral) or re.search(r"(?i)\.(jpe?g|png|webp)$", str(row[0]))
    return _is_list(row[1]) or (bool(is_id) and isinstance(row[1], str))


def _is_list(cell: Any) -> bool:
    return isinstance(cell, Iterable) and not isinstance(cell, str | bytes | Mapping)


def _column(cells: Any) -> "pa.Array":
    """NaN and None are nulls. Mixed types become text, and a label among lists a list of one."""
    import numpy as np
    import pyarrow as pa

    def text(cell: Any) -> str | None:
        if isinstance(cell, dict):
            return json.dumps(cell, default=str, skipkeys=True) if "bytes" not in cell else None
        is_plain = isinstance(cell, str | int | float | np.generic | os.PathLike)
        return str(cell) if is_plain and cell == cell else None

    with suppress(pa.ArrowException, TypeError, OverflowError):
        column = pa.array(cells, from_pandas=True)
        # Arrow would take a string among lists for a list of its letters.
        if not (pa.types.is_list(column.type) and str in map(type, cells)):
            return column
    if not any(map(_is_list, cells)):
        return pa.array(map(text, cells), pa.string())
    lists = [[*map(text, cell if _is_list(cell) else [cell])] for cell in cells]
    return pa.array(lists, pa.list_(pa.string()))
