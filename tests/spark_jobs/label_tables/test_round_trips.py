"""Random labels are written in each layout and read back; damaged files give only our errors."""

import csv
import io
import json
import random
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest

from spark_jobs.counting.plan import Partitioning, read_mentions
from spark_jobs.readers.mentions import normalized
from spark_jobs.settings import CountSettings
from tests.spark_jobs.label_tables.test_cells import TABLES, counts_of
from tests.spark_jobs.label_tables.test_typed import TABLES as TYPED_TABLES
from tests.spark_jobs.naive import stored_counts
from tests.spark_jobs.test_annotations import FORMS, parquet
from vico import VicoError
from vico.io.tables import delimited, quoting
from vico.lexicon.words import normalize

LABELS = ["cup", "floor lamp", "salt, sea", "it's", 'pizza 12"', "a\\b", "猫", "null", "007", "[x]"]


def postgres(labels):
    return "{" + ",".join(json.dumps(label, ensure_ascii=False) for label in labels) + "}"


def rows_in(layout, scenes, rng):
    printers = {
        "JSON": json.dumps,
        "Python": repr,
        "NumPy": lambda labels: str(np.array(labels)),
        "Postgres": postgres,
        "escaped": lambda labels: ", ".join(label.replace(",", r"\,") for label in labels),
        "bars": "|".join,
    }
    if layout in printers:
        return [["tags"], *([at, printers[layout](scene)] for at, scene in enumerate(scenes))]
    if layout == "one-hot":
        no, yes = rng.choice([(0, 1), (-1, 1), ("", "x"), (False, True)])
        flags = (
            [at, *(yes if x in scene else no for x in LABELS)] for at, scene in enumerate(scenes)
        )
        return [LABELS, *flags]
    rows = [
        [at, x, rng.uniform(0.5, 1) if x in s else rng.uniform(0, 0.49)]
        for at, s in enumerate(scenes)
        for x in LABELS
    ]
    return [["label", "confidence"], *rng.sample(rows, len(rows))]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 900)
    monkeypatch.setattr(delimited, "WINDOW_BYTES", 400)
    monkeypatch.setattr(quoting, "MAX_CELL_CHARACTERS", 50)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "layout", ["JSON", "Python", "NumPy", "Postgres", "escaped", "bars", "one-hot", "long"]
)
def test_labels_come_back_however_the_file_is_split(counted, write, small_blocks, layout, seed):
    rng = random.Random(f"{layout} {seed}")
    scenes = [rng.sample(LABELS, rng.randint(1, 4)) for _ in range(40)]
    header, *rows = rows_in(layout, scenes, rng)
    text, delimiter = io.StringIO(), rng.choice(",;\t")
    writer = csv.writer(
        text, delimiter=delimiter, quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    )
    writer.writerows([["image", *header], *rows])
    path = write("a.tsv" if delimiter == "\t" else "a.csv", text.getvalue())
    assert stored_counts(counted(path, partitioning=Partitioning(1100, 1100))) == counts_of(scenes)


@pytest.mark.parametrize("seed", range(60))
def test_ranges_of_a_file_hold_the_rows_that_the_csv_module_wrote(write, small_blocks, seed):
    rng = random.Random(seed)
    pieces = rng.sample(
        ["a", "b c", '"', ",", "\n", "\r\n", "1,2,3\n", "é", '",'], rng.randint(1, 6)
    )
    rows = [
        [str(at), *("".join(rng.choices(pieces, k=rng.randrange(5))) for _ in "ab")]
        for at in range(200)
    ]
    csv.writer(text := io.StringIO()).writerows([["x", "y", "z"], *rows])
    sheet = delimited.TextFile(write("a.csv", text.getvalue())).sheets()[0]
    starts = [0, *sorted(rng.sample(range(1, len(text.getvalue())), 5))]
    found = [
        list(row)
        for start, end in zip(starts, [*starts[1:], float("inf")], strict=True)
        for batch in sheet.columns([0, 1, 2], 3, start, end)
        for row in zip(*(column.to_pylist() for column in batch.values()), strict=True)
    ]
    assert found == rows


def test_arrow_normalises_as_python_does():
    rng = random.Random(0)
    labels = [
        "".join(rng.choices("aZ_  \t\0\x1f~É\u200e\uff21", k=rng.randrange(5))) for _ in range(3000)
    ]
    assert normalized(pa.array(labels)).to_pylist() == list(map(normalize, labels))


FILES = (
    {f"{name}.csv": text.encode() for name, text in TABLES.items()}
    | {f"{name}.parquet": parquet(table) for name, table in TYPED_TABLES.items()}
    | {"a.jsonl": FORMS["a.jsonl"].encode(), "records.parquet": FORMS["a.parquet"]}
)


@pytest.mark.parametrize("name", FILES)
def test_a_cut_or_altered_file_gives_only_our_own_errors(write, name, tries=8):
    rng = random.Random(name)
    for _ in range(tries):
        content, at = FILES[name], rng.randrange(len(FILES[name]))
        rest = rng.choice([b"", content[at:], content[at + 1 :], content[at + 1 :]])
        path = write(name, content[:at] + bytes(rng.choices(b"\0\xff\"'[]{},\n\\ 1a", k=1)) + rest)
        with suppress(VicoError):
            for table in read_mentions(CountSettings(annotations=path, no_wordnet=True)):
                table.validate(full=True)
