"""A small made-up data set, drawn from the model-written table objects.tsv. No real images."""

import csv
import json
import random
from importlib.resources import files
from typing import NamedTuple

from vico.io import storage
from vico.io.storage import Uri

IMAGES = 3000


class SampleFiles(NamedTuple):
    annotations: str
    taxonomy: str
    labels: str


def write_sample(folder: Uri) -> SampleFiles:
    """Files that are already there stay, so that edits survive and finished stages are reused."""
    table = files(__name__).joinpath("objects.tsv").read_text("utf-8").splitlines()
    kinds = list(csv.DictReader(table, delimiter="\t"))
    objects = [(word, kind) for kind in kinds for word in kind["words"].split(",")]
    contents = {
        "images.jsonl": _images(objects),
        "taxonomy.csv": [
            "child,parent",
            *(f"{word},{kind['fine']}" for word, kind in objects),
            *(f"{kind['fine']},{kind['coarse']}" for kind in kinds),
        ],
        "categories.tsv": [
            "word\tfine\tcoarse",
            *(f"{word}\t{kind['fine']}\t{kind['coarse']}" for word, kind in objects),
        ],
    }
    for name, lines in contents.items():
        if not storage.exists(uri := storage.join(folder, name)):
            storage.write_bytes(uri, "".join(f"{line}\n" for line in lines).encode())
    return SampleFiles(*(storage.join(folder, name) for name in contents))


def _images(objects: list[tuple[str, dict[str, str]]]) -> list[str]:
    draw = random.Random(0)
    scenes: dict[str, list[tuple[str, list[str]]]] = {}
    for word, kind in objects:
        for scene in kind["scenes"].split(","):
            scenes.setdefault(scene, []).append((word, kind["attributes"].split(",")))
    # As in real annotations, a few words are common and most are rare.
    popularity = {word: draw.lognormvariate(0, 1) for word, _ in objects}
    stray_attributes = sorted(
        {word for _, kind in objects for word in kind["attributes"].split(",")}
    )
    lines = []
    for image_id in range(IMAGES):
        candidates = scenes[draw.choice(sorted(scenes))]
        weights = [popularity[word] for word, _ in candidates]
        regions = []
        for word, usual in draw.choices(candidates, weights, k=4):
            attributes = stray_attributes if draw.random() < 0.15 else usual
            regions.append(
                {"names": [word], "attributes": draw.sample(attributes, draw.randint(0, 2))}
            )
        lines.append(json.dumps({"image_id": str(image_id), "regions": regions}))
    return lines
