"""Each tool's reader against only parsing the same files with their usual library.

python -m benchmarks.readers [--images 100000] [--captions flickr30k-captions.tsv.gz] [LAYOUT...]

ViCo's time runs from the folder's path to the labels that counting takes. Both are CPU times of one
thread, with the garbage collector paused.
"""

import argparse
import csv
import json
import os
import random
import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.exports import WRITERS, Images
from spark_jobs.counting.plan import read_mentions
from spark_jobs.settings import CountSettings
from vico._runtime.garbage import collector_paused
from vico.io import storage


def parse_yolo(path: str) -> object:
    with open(path) as file:
        return [list(map(float, line.split())) for line in file]


def parse_json(path: str) -> object:
    with open(path, "rb") as file:
        return json.load(file)


def parse_csv(path: str) -> object:
    with open(path, newline="") as file:
        return [json.loads(row["label"] or "[]") for row in csv.DictReader(file)]


PARSERS = {".txt": parse_yolo, ".xml": ElementTree.parse, ".json": parse_json, ".csv": parse_csv,
           ".parquet": partial(pq.read_table, use_threads=False)}  # fmt: skip
PARQUET = "Hugging Face Parquet"


def parse_all(folder: str) -> None:
    for parent, _, names in os.walk(folder):
        for name in names:
            if parser := PARSERS.get(name[name.rfind(".") :]):
                parser(f"{parent}/{name}")  # type: ignore[operator]


def read_all(path: str) -> None:
    deque(read_mentions(CountSettings(annotations=path, no_wordnet=True)), 0)


def cpu_seconds(work: Callable[[], object]) -> float:
    with collector_paused():
        started = time.process_time()
        work()
        return time.process_time() - started


def random_images(count: int) -> Images:
    """As in COCO, seven objects of 80 classes. One in three has an attribute."""
    rng = random.Random(0)
    return [
        [
            (f"class {rng.randrange(80)}", [f"look {rng.randrange(20)}"] * (rng.random() < 1 / 3))
            for _ in range(rng.randint(1, 13))
        ]
        for _ in range(count)
    ]


def write_parquet(images: Images, path: str) -> None:
    """A detection set, whose pictures are only 4 kB each."""
    rng = random.Random(0)
    rows = [
        {
            "image": {"bytes": rng.randbytes(4000), "path": f"{number}.jpg"},
            "objects": {
                "bbox": [[rng.random() for _ in range(4)] for _ in objects],
                "category": [name for name, _ in objects],
            },
        }
        for number, objects in enumerate(images)
    ]
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=1000)


def write_layout(layout: str, images: Images, folder: str) -> None:
    if layout == PARQUET:
        write_parquet(images, f"{folder}/train.parquet")
        return
    make_folder = cache(partial(os.makedirs, exist_ok=True))
    for path, text in WRITERS[layout](images):
        make_folder(os.path.dirname(f"{folder}/{path}"))
        with open(f"{folder}/{path}", "wb") as file:
            file.write(text.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layouts", nargs="*", default=[*WRITERS, PARQUET])
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--captions", help="a TSV file with a header, and a caption on each line")
    arguments = parser.parse_args()
    images = random_images(arguments.images)
    print("| layout | ViCo | parsing alone | ratio |\n|---|--:|--:|--:|")
    for layout in arguments.layouts:
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as folder:
            write_layout(layout, images[:3], small)
            read_all(small)  # so that imports are not timed
            write_layout(layout, images, folder)
            ours, theirs = (cpu_seconds(partial(work, folder)) for work in (read_all, parse_all))
        print(f"| {layout} | {ours:.1f} s | {theirs:.1f} s | {ours / theirs:.2f} |", flush=True)
    if arguments.captions:
        seconds = cpu_seconds(partial(read_all, arguments.captions))
        with storage.open_stream(arguments.captions) as stream:
            count = sum(1 for _ in stream) - 1
        print(f"{count:,} captions at {count / seconds:,.0f} a second, with the tagger's loading")


if __name__ == "__main__":
    main()
