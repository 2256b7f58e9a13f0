"""A list as a program printed it into a cell: JSON, Python, NumPy, Postgres or Spark."""

import ast
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from spark_jobs.readers.label_tables.cells.numbers import number_in
from spark_jobs.readers.label_tables.headings import RANKS, key_of

Scored = tuple[str, float]  # a label and its confidence, or NaN

# These are for Arrow's regular expressions as well as Python's.
_MAKERS = "array|tensor|frozenset|set|list|dict_keys|c|List|WrappedArray|ArrayBuffer|ArraySeq"
QUOTED_LIST = (
    r"""^\s*(array\(|ARRAY|")?[\[({][\s\[({]*((np\.str_\(|[bu]|\\)?['"]|[\])}]"?\s*$)"""
    rf"|^\s*({_MAKERS})\((?s:.*)\)\s*$"
)
BRACKETED = r"(?s)^\s*(\[.*\]|\{.*\}|\([^()]*\)|'.*')\s*$"

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_WRAPPED = re.compile(rf"(?:{_MAKERS})\((.*?)(?:,\s*(?:dtype|device)=[^()]*)?\)", re.DOTALL)
_WHOLE = re.compile(r"[\[({].*[\])}]", re.DOTALL)
_RECORDS = re.compile(rf"[\[\s]*\{{\s*({_STRING})\s*:|[\[(]\s*[\[(]\s*({_STRING})\s*,\s*(\d|np\.f)")
_NUMPY_NUMBER = re.compile(r"np\.(?:float|int)\d+\(([^()]*)\)")
_ITEM = re.compile(
    rf"""[\s,\[\]{{}}]*(?:(?:np\.str_\(|[bu])?({_STRING})\)?|np\.\w+\(([^()]*)\)|([^,\[\]{{}}]+))""",
    re.DOTALL,
)
_NUMBERS = re.compile(r"[\d\s.eE+-]+")
NULLS = {"None", "null", "NULL", "nan", "NaN", "<NA>", "\\N", ""}
_LABEL_KEYS = [*RANKS["object"], {"choices", "value", "text", "description"}]
_CONFIDENCE_KEYS = [*RANKS["confidence"], {"value"}]  # Clarifai's


def items_of(cell: str) -> list[Scored] | None:
    """None if the cell is no list after all. A broken one raises ValueError with the cause."""
    text = cell.replace("\0", "").strip().removeprefix("ARRAY")
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1] if _WHOLE.fullmatch(wrapped[1]) else f"[{wrapped[1]}]"
    elif text.startswith("'"):  # Python's list, less its brackets
        text = f"[{text}]"
    with suppress(json.JSONDecodeError, RecursionError):
        value = json.loads(text)  # It is text if the list was turned into JSON twice.
        return items_of(value) if isinstance(value, str) else list(_labels_in(value))
    if not _WHOLE.fullmatch(text):
        if re.match(rf"[\[(]({_STRING})[\])].", text):  # as in ("I am") a title
            return None
        raise ValueError("is cut off, or has more after it")
    if _RECORDS.match(text):
        return list(_labels_in(_literal(_NUMPY_NUMBER.sub(r"\1", text))))
    items = []
    for quoted, number, bare in _ITEM.findall(text[1:-1]):
        if quoted:
            items.append(_unquoted(quoted))
        elif bare.strip() == "..." or re.search(r"(^|\s)\.\.\.\s+['\"\d]", bare):
            raise ValueError("was shortened with '...' when it was printed")
        elif (bare := (number or bare).strip()) not in NULLS:
            if re.match(r"""(None|nan)\s+(['"]|None|nan)""", bare):  # NumPy's, with no commas
                return items_of(re.sub(rf"({_STRING})|None|nan", r"\1", text))
            items += bare.split() if _NUMBERS.fullmatch(bare) else [bare]
    return [(item, math.nan) for item in items]


def _unquoted(string: str) -> str:
    return str(_literal(string)) if "\\" in string else string[1:-1]


def _literal(text: str) -> Any:
    if re.search(r"""\\[^\\'"abfnrtvxuU0]""", text.replace("\\\\", "")):  # Python would warn
        raise ValueError("has an unknown escape")
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ValueError("is malformed") from None


def _labels_in(value: Any, confidence: float = math.nan) -> Iterator[Scored]:
    if isinstance(value, list | tuple):
        for item in value:
            match item:
                case [str(label), float(score) | int(score)]:
                    yield from _labels_in(label, score)
                case _:
                    yield from _labels_in(item, confidence)
    elif isinstance(value, dict):
        yield from _labels_of_record(value)
    elif value is not None and value == value:
        # Half of a surrogate pair, which JSON allows, is no text that Arrow can hold.
        yield str(value).encode(errors="replace").decode(), confidence


def _labels_of_record(record: dict[Any, Any]) -> Iterator[Scored]:
    """Such as {"name": "cup", "score": 0.9}, {"choices": ["cup"]} or {"cup": 0.9, "fork": true}."""
    fields = {key_of(str(key)): value for key, value in record.items()}
    numbers = {key: value for key, value in fields.items() if isinstance(value, int | float)}
    tools = {key for key in fields if key.endswith("labels")}  # as in Label Studio's polygonlabels
    keys = next(
        (sorted(fields.keys() & rank) for rank in (*_LABEL_KEYS, tools) if fields.keys() & rank), []
    )
    if keys:
        key = min(keys, key=numbers.__contains__)  # a name before an id
        names = (
            name for rank in _CONFIDENCE_KEYS for name in sorted((fields.keys() & rank) - {key})
        )
        scores = [score for name in names if (score := number_in(str(fields[name]))) is not None]
        yield from _labels_in(fields[key], scores[0] if scores else math.nan)
    elif len(numbers) == len(fields):
        for label, score in record.items():
            yield from _labels_in(label, score)
    else:
        raise ValueError("has no key such as 'label' or 'name'")
