"""Counting and training on tagged images, beside the peers: their times, and quality on Tate.

python -m benchmarks.tags write TABLE [--images N] [--tags N]
python -m benchmarks.tags time TABLE [--peer NAME]... [--no-peers] [--tate FOLDER]
python -m benchmarks.tags quality FOLDER [--text NAME]

FOLDER holds tate-subjects.tsv.gz and tate-subject-categories.tsv.gz.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import typer
from pyarrow import csv

import vico
from benchmarks.peers import PEERS, read
from benchmarks.timing import VICO, cost_of
from vico.lexicon.words import normalize
from vico.queries.nearest import unit_length
from vico.text.text_vectors import open_text

app = typer.Typer()

TAGS_PER_IMAGE, FEWEST_IMAGES, NEIGHBORS = 8, 5, 10
ALONE = "ViCo without WordNet"  # which has only what the peers have
ONE_CALL = "import sys, vico; vico.fit(sys.argv[1], no_wordnet=True, device='cpu')"


@app.command()
def write(table: Path, images: int = 1_000_000, tags: int = 300_000) -> None:
    """Made-up images, whose tags are drawn independently by Zipf's law. For speed only."""
    weights = 1 / np.arange(1, tags + 1)
    drawn = np.random.default_rng(0).choice(
        tags, images * TAGS_PER_IMAGE, p=weights / weights.sum()
    )
    labels = pa.array([f"tag{index}" for index in range(tags)]).take(drawn)
    rows = pa.table({"image": np.arange(images).repeat(TAGS_PER_IMAGE), "object": labels})
    csv.write_csv(rows, table, csv.WriteOptions(quoting_style="none"))


@app.command("time")
def times(
    table: Path, peer: list[str] | None = None, peers: bool = True, tate: Path | None = None
) -> None:
    """Each in a new process, imports included."""
    with tempfile.TemporaryDirectory() as out:
        count = cost_of(*VICO, "count", "--annotations", table, "--no-wordnet", "--out", out)
    print(f"vico count: {count}")
    print(f"the script's count: {cost_of(*_peer('script-count', table))}")
    ours = cost_of(sys.executable, "-c", ONE_CALL, table)
    print(f"vico.fit: {ours}", flush=True)
    for name in (peer or PEERS) if peers else ():
        cost = cost_of(*_peer(name, table))
        print(f"{name}: {cost}, {cost.seconds / ours.seconds:.1f} times as long", flush=True)
    if tate:
        quality(tate)


@app.command()
def quality(folder: Path, text: str | None = None) -> None:
    """The share of a term's neighbours that are in its own fine category."""
    logging.getLogger("vico").setLevel(logging.WARNING)
    rows, terms = (
        pd.read_csv(folder / f"tate-{name}.tsv.gz", sep="\t", keep_default_na=False)
        for name in ("subjects", "subject-categories")
    )
    terms = terms[terms["images"] >= FEWEST_IMAGES]
    category = dict(zip(terms["label"].map(normalize), terms["fine"], strict=True))
    with tempfile.TemporaryDirectory() as scratch:
        table = f"{scratch}/tate.csv"
        rows[["image"]].assign(object=rows["object"].map(normalize)).to_csv(table, index=False)
        labels, images = read(table)
    found = {name: vico.Vectors(labels, peer(images)) for name, peer in PEERS.items()}
    subjects = folder / "tate-subjects.tsv.gz"
    found[ALONE] = vico.fit(subjects, no_wordnet=True, device="cpu")
    found["ViCo"] = vico.fit(subjects, device="cpu")
    words = [word for word in category if all(word in vectors for vectors in found.values())]
    if text:
        found["text"] = vico.Vectors(words, open_text(text)[words])
        found["text + ViCo"] = vico.join(text, found["ViCo"])
    shares = {}
    for name, vectors in found.items():
        unit = unit_length(vectors[words])  # All are centred alike.
        lists = vico.Vectors(words, unit - unit.mean(axis=0)).most_similar_batch(words, NEIGHBORS)
        hits = [
            [category[near] == category[word] for near, _ in nearest]
            for word, nearest in zip(words, lists, strict=True)
        ]
        shares[name] = np.array(list(map(np.mean, hits)))
    print(f"On {len(words):,} terms; differences from {ALONE}, with paired 95% intervals:")
    for name, share in shares.items():
        lead = share - shares[ALONE]
        margin = 1.96 * lead.std() / len(lead) ** 0.5
        print(f"{name}: {share.mean():.3f} ({lead.mean():+.3f} ±{margin:.3f})")


def _peer(name: str, table: Path) -> list[str | Path]:
    return [sys.executable, "-m", "benchmarks.peers", name, table]


if __name__ == "__main__":
    app()
