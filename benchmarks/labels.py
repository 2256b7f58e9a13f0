"""Suggest, audit and duplicates: their quality on real collections, and their speed.

python -m benchmarks.labels quality ANNOTATIONS [--object-column NAME] [--separator TEXT]
python -m benchmarks.labels attributes ANNOTATIONS
python -m benchmarks.labels speed ANNOTATIONS
python -m benchmarks.labels tags OUT [--images N]

A fifth of the images, chosen by the CRC-32 of their ids, are the test set.
"""

import logging
import tempfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import typer
from pyarrow import csv
from scipy import sparse
from sklearn.metrics import roc_auc_score

import vico
from benchmarks.timing import VICO, cost_of, median_seconds
from spark_jobs.settings import ReadingSettings
from vico.labels.counts import MIN_IMAGES
from vico.labels.images import Images
from vico.pipeline.labelling import read_images

app = typer.Typer()
EASE_PENALTIES = (1, 3, 10, 30, 100, 200, 500)
MOST_QUERIES = 12_000
SEEDS = range(5)


@app.command()
def quality(
    annotations: str,
    object_column: str | None = None,
    separator: str | None = None,
    fewest_labels: int = 3,
) -> None:
    logging.getLogger("vico").setLevel(logging.ERROR)
    columns = {"object_column": object_column or (), "separator": separator or ()}
    images = read_images(ReadingSettings(annotations=annotations, **columns))  # type: ignore[arg-type]
    is_test = _is_test(images)
    _recall(images.objects[~is_test], images.objects[is_test], images.labels, fewest_labels)
    for by_use in True, False:
        aucs = [_wrong_labels(images, is_test, by_use, seed) for seed in SEEDS[:3]]
        print(f"a wrong label, drawn {'by use' if by_use else 'evenly'}: AUC {np.mean(aucs):.3f}")
    found = [_split_labels(images, seed) for seed in SEEDS]
    print(f"split labels among 100 pairs: {np.mean(found):.2f}, each {np.round(found, 2)}")


def _recall(
    train: sparse.csr_array, test: sparse.csr_array, labels: list[str], fewest_labels: int
) -> None:
    """Each label of a test image is hidden in turn, and each image weighs the same."""
    model = _fit(train, labels)
    common = np.flatnonzero(train.sum(axis=0) >= MIN_IMAGES)
    names, train, test = np.array(labels)[common], train[:, common], test[:, common]
    cells = test[np.diff(test.indptr) >= fewest_labels].tocoo()
    chosen = np.random.default_rng(0).permutation(cells.nnz)[:MOST_QUERIES]
    hidden, given = cells.col[chosen], cells.tocsr()[cells.row[chosen]].toarray()
    weights = 1 / given.sum(axis=1)
    given[np.arange(len(given)), hidden] = 0
    gram, queries = (train.T @ train).toarray(), sparse.csr_array(given)
    uses = gram.diagonal()

    def hits(scores: np.ndarray) -> np.ndarray:
        best = np.argpartition(np.where(given > 0, np.inf, -scores), 5)[:, :5]
        return np.asarray((best == hidden[:, None]).any(axis=1))

    def ease(penalty: float) -> np.ndarray:
        precision = np.linalg.inv(gram + penalty * np.eye(len(gram), dtype=np.float32))
        return hits(queries @ (precision / -precision.diagonal()))

    by_penalty = {penalty: ease(penalty) for penalty in EASE_PENALTIES}
    best = max(by_penalty, key=lambda penalty: weights @ by_penalty[penalty])
    suggested = (dict(model.suggest(names[row > 0].tolist())) for row in given)
    methods = {
        "ViCo": np.array(list(map(dict.__contains__, suggested, names[hidden]))),
        f"EASE, best on the test set ({best})": by_penalty[best],
        "plain counts": hits(queries @ (gram / uses[:, None])),
        "most popular": hits(uses),
    }
    is_rare = uses[hidden] <= (limit := np.quantile(uses[hidden], 0.25))
    print(f"Recall@5 of {len(hidden):,} labels; then of those on at most {limit:.0f} images")
    for method, found in methods.items():
        overall, rare = (np.average(found, weights=weights * w) for w in (1, is_rare))
        print(f"  {overall:.3f}  {rare:.3f}  {method}")


def _wrong_labels(images: Images, is_test: np.ndarray, by_use: bool, seed: int) -> float:
    """A quarter of the test images get one. They are counted with it, and then audited."""
    random, uses = np.random.default_rng(seed), images.objects.sum(axis=0).astype(float)
    chances = (uses if by_use else 1) * (uses >= MIN_IMAGES)
    rows = np.flatnonzero(is_test & (np.diff(images.objects.indptr) > 1))
    rows = random.choice(rows, len(rows) // 4, replace=False)
    wrong = random.choice(len(uses), len(rows), p=chances / chances.sum())
    rows, wrong = (part[images.objects[rows, wrong] == 0] for part in (rows, wrong))
    planted = sparse.csr_array((np.ones(len(rows)), (rows, wrong)), images.objects.shape)
    spoilt = images.objects + planted
    table = _fit(spoilt, images.labels).audit(_table(spoilt, images.labels))
    wrong_of = {str(row): images.labels[label] for row, label in zip(rows, wrong, strict=True)}
    columns = (table[name].to_pylist() for name in ("image", "label", "score", "kind"))
    judged = [
        (label == wrong_of[image], score)
        for image, label, score, kind in zip(*columns, strict=True)
        if image in wrong_of and kind != "missing"
    ]
    return float(roc_auc_score(*zip(*judged, strict=True)))


def _split_labels(images: Images, seed: int) -> float:
    """Two in five uses of 50 labels, each on 40 images or more, get an unrelated name."""
    random, cells = np.random.default_rng(seed), images.objects.tocoo()
    split = random.permutation(np.flatnonzero(images.objects.sum(axis=0) >= 40))[:50]
    new_names = ["".join(random.choice(list("bcdfghjklmnpqrstvwxz"), 9)) for _ in split]
    new_number = np.arange(len(images.labels))
    new_number[split] = len(images.labels) + np.arange(len(split))
    columns = np.where(random.random(cells.nnz) < 0.4, new_number[cells.col], cells.col)
    model = _fit(sparse.csr_array((cells.data, (cells.row, columns))), images.labels + new_names)
    found = [set(pair[:2]) for pair in model.duplicates(100)]
    pairs = ({images.labels[old], new} for old, new in zip(split, new_names, strict=True))
    return float(np.mean([pair in found for pair in pairs]))


@app.command()
def attributes(annotations: str) -> None:
    """How often a test region's attribute is among the five suggested for its object."""
    images = read_images(ReadingSettings(annotations=annotations))
    is_test, names = _is_test(images)[images.attributes[:, 0]], np.array(images.labels)
    train, test = images.attributes[~is_test], images.attributes[is_test]
    columns = {"image": train[:, 0], "object": names[train[:, 1]], "attribute": names[train[:, 2]]}
    model = vico.fit(pa.table(columns), no_wordnet=True)
    counts = sparse.csr_array((np.ones(len(train)), tuple(train[:, 1:].T)), (len(names),) * 2)
    popular, uses = counts.sum(axis=0), counts.sum(axis=1)
    test = test[uses[test[:, 1]] > 0]
    methods: dict[str, Callable[[int], Iterable[str]]] = {
        "ViCo": lambda row: list(dict(model.suggest(names[row], attributes=True))),
        "plain counts": lambda row: names[np.lexsort((popular, counts[[row]].toarray()[0]))[-5:]],
        "most popular": lambda row: names[np.argsort(popular)[-5:]],
    }
    is_rare = uses[test[:, 1]] <= 20
    print(f"Recall@5 of {len(test):,}; then of {is_rare.sum():,} whose object had at most 20")
    for method, suggest in methods.items():
        best = {row: set(suggest(row)) for row in np.unique(test[:, 1])}
        found = np.array([names[attribute] in best[row] for _, row, attribute in test])
        print(f"  {found.mean():.3f}  {found[is_rare].mean():.3f}  {method}")


@app.command()
def speed(annotations: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = vico.fit(annotations, out=folder, no_wordnet=True, steps=1)
        print(f"{len(model):,} labels; first use {median_seconds(lambda: model.suggester):.2f} s")
        images = read_images(ReadingSettings(annotations=annotations))
        rows = np.split(images.objects.indices, images.objects.indptr[1:-1])[:1000]
        lists = [[images.labels[label] for label in row] for row in rows if len(row)]
        seconds = [median_seconds(partial(model.suggest, labels)) for labels in lists]
        median, slow = 1000 * np.quantile(seconds, [0.5, 0.99])
        print(f"one suggestion: median {median:.2f} ms, 99th percentile {slow:.2f} ms")
        repeats = 5 if len(images.ids) < 100_000 else 1
        audit = median_seconds(partial(model.audit, annotations), repeats)
        print(f"audit, with reading: {len(images.ids) / audit:,.0f} images a second")
        for name, *rest in (
            ["suggest", *lists[0]],
            ["audit", "--annotations", annotations, "--out", f"{folder}/review.csv"],
            ["duplicates"],
        ):
            print(f"vico {name}: {cost_of(*VICO, name, f'{folder}/model', *rest)}")


@app.command()
def tags(out: Path, images: int = 1_000_000, labels: int = 300_000) -> None:
    """Write a CSV with eight Zipf(1) tags an image, each of them random letters."""
    random, chances = np.random.default_rng(0), 1 / np.arange(1, labels + 1)
    names = random.integers(ord("a"), ord("z") + 1, (labels, 8), np.uint8).view("S8").ravel()
    drawn = random.choice(labels, 8 * images, p=chances / chances.sum())
    label = pa.array(names.astype(str)).take(drawn)
    csv.write_csv(pa.table({"image": np.arange(8 * images) // 8, "label": label}), out)


def _is_test(images: Images) -> np.ndarray:
    return np.array([zlib.crc32(name.encode()) % 5 == 0 for name in images.ids.to_pylist()])


def _table(objects: sparse.csr_array, labels: Sequence[str]) -> pa.Table:
    cells = objects.tocoo()
    return pa.table({"image": cells.row, "label": pa.array(labels).take(cells.col)})


def _fit(objects: sparse.csr_array, labels: Sequence[str]) -> vico.Model:
    """These jobs read the counts alone, so the vectors need no training."""
    return vico.fit(_table(objects, labels), no_wordnet=True, dim=2, steps=1)


if __name__ == "__main__":
    app()
