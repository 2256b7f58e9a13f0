"""`vico train-head` and `vico classify` on folders of CIFAR-100: 30 trained classes, 8 new words.

python -m benchmarks.classify VECTORS... [--data DIR]
"""

import argparse
import csv
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from vico_cli.__main__ import app
from vico_eval.images.classify.data import read_images
from vico_eval.images.classify.examples import ImageSet

TRAINED, NEW, IMAGES, SEEDS = 30, 8, 30, 3


def write_folders(images: ImageSet, folder: Path, seed: int) -> list[str]:
    """Returns the new words. They come from the classes on which no setting was chosen."""
    random, (split,) = np.random.default_rng(seed), images.splits
    trained = random.permutation(split.seen)[:TRAINED]
    new = random.permutation(split.unseen)[:NEW]
    for side, labels in ("train", trained), ("test", [*trained, *new]):
        for label in labels:
            own = np.flatnonzero((images.labels == label) & (images.is_test == (side == "test")))
            (its := folder / side / images.classes[label]).mkdir(parents=True)
            for at in random.permutation(own)[:IMAGES]:
                Image.fromarray(np.asarray(images.pictures[at].read())).save(its / f"{at}.png")
    return [images.classes[label] for label in new]


def accuracies(vectors: str, head: str, folder: Path, new: list[str]) -> list[float]:
    """On trained and on new classes' images among all the words, then each among its own."""
    file, out = folder / "head.safetensors", folder / "words.csv"
    ranking = "--words", *new, "--with-classes", "-n", TRAINED + NEW
    for command in (
        ["train-head", vectors, "--images", folder / "train", "--head", head, "--out", file],
        ["classify", file, folder / "test", *ranking, "--out", out],
    ):
        app([*map(str, command), "--overwrite"], standalone_mode=False)
    with out.open(encoding="utf-8-sig", newline="") as text:
        rows = [(Path(row["image"]).parent.name, row["word"]) for row in csv.DictReader(text)]
    truth, words = np.reshape(rows, (-1, TRAINED + NEW, 2)).transpose(2, 0, 1)
    is_new = np.isin(truth[:, 0], new)
    first_of_its_side = (np.isin(words, new) == is_new[:, None]).argmax(axis=1)
    hits = (truth == words).argmax(axis=1) == [0 * first_of_its_side, first_of_its_side]
    return [float(row[side].mean()) for row in hits for side in (~is_new, is_new)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", nargs="+")
    parser.add_argument("--head", nargs="+", default=["prototypes"])
    parser.add_argument("--data")
    arguments = parser.parse_args()
    images = read_images("cifar100", arguments.data, seen=[80])
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(seed)) for seed in range(SEEDS)]
        words = [write_folders(images, folder, seed) for seed, folder in enumerate(folders)]
        for pair in product(arguments.vectors, arguments.head):
            found = np.array([accuracies(*pair, *its) for its in zip(folders, words, strict=True)])
            print(*pair, "trained, new; among their own:", found.mean(axis=0).round(3))
            print("  the least of the seeds:", found.min(axis=0).round(3))


if __name__ == "__main__":
    main()
