"""Scenes of coloured shapes with captions, questions and expressions. The test uses synonyms."""

import json
import pickle
import random
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from vico_eval.registry import EvalSettings

COLOURS = {
    "red": (220, 40, 40),
    "blue": (50, 80, 230),
    "green": (40, 180, 60),
    "yellow": (230, 220, 50),
    "purple": (170, 60, 200),
    "white": (240, 240, 240),
}
SHAPES = {"circle": 24, "square": 4, "triangle": 3}  # their corners
SYNONYMS = {"red": "crimson", "blue": "azure", "green": "emerald"}  # for the test alone
SLOTS, SLOT = 3, 32  # a side, and pixels a side of each
SIDE = SLOTS * SLOT
SIDES = {"left": (0, min), "right": (0, max), "top": (1, min), "bottom": (1, max)}
CATEGORIES = [f"{colour} {shape}" for colour, shape in product(COLOURS, SHAPES)]


class Thing(NamedTuple):
    colour: str
    shape: str
    slot: tuple[int, int]
    outline: list[tuple[float, float]]

    def __str__(self) -> str:
        return f"{self.colour} {self.shape}"


def scene(draw: random.Random) -> list[Thing]:
    things = []
    slots = draw.sample(list(product(range(SLOTS), range(SLOTS))), draw.randint(2, 4))
    for slot, colour in zip(slots, draw.sample(list(COLOURS), len(slots)), strict=True):
        shape = draw.choice(list(SHAPES))
        turns = 2 * np.pi * (np.arange(SHAPES[shape]) + 0.5) / SHAPES[shape]
        points = np.column_stack([np.sin(turns), np.cos(turns)])
        points = (points - points.min(axis=0)) / np.ptp(points, axis=0)
        size = draw.uniform(0.75, 0.95)
        corner = [at + draw.uniform(0, 1 - size) for at in slot]
        things.append(Thing(colour, shape, slot, (SLOT * (corner + size * points)).tolist()))
    return things


def questions(things: Sequence[Thing], draw: random.Random) -> Iterator[tuple[str, str, str]]:
    colours, shapes = [one.colour for one in things], [one.shape for one in things]
    yield "How many things are there?", "number", str(len(things))
    for colour in draw.sample(list(COLOURS), 3):
        yield f"Is there a {colour} thing?", "yes/no", "yes" if colour in colours else "no"
    for one in things[:3]:
        yield f"What shape is the {one.colour} thing?", "other", one.shape
        if shapes.count(one.shape) == 1:
            yield f"What colour is the {one.shape}?", "other", one.colour


def expressions(one: Thing, things: Sequence[Thing], draw: random.Random) -> Iterator[str]:
    """By its looks, by its place and by its neighbour, where those fit nothing else."""
    yield f"the {one.colour} {draw.choice([one.shape, 'thing'])}"
    for side, (axis, extreme) in SIDES.items():
        places = [other.slot[axis] for other in things]
        if one.slot[axis] == extreme(places) and places.count(one.slot[axis]) == 1:
            yield f"the thing at the {side}"
    for other in things:
        under = [t for t in things if t.slot[0] == other.slot[0] and t.slot[1] > other.slot[1]]
        if under == [one]:
            yield f"the thing under the {other.colour} thing"


def write_scenes(folder: Path, training: int, seed: int = 0) -> Path:
    """In the layouts of COCO, VQA v2, RefCOCO+ and Entities. Validation has a third as many."""
    draw, refs, trees = random.Random(seed), [], []
    every: dict[str, list[Any]] = {"images": [], "annotations": []}
    for split, ids in ("train", range(training)), ("val", range(training, training * 4 // 3)):
        synonyms = SYNONYMS if split == "val" else {}
        (folder / f"{split}2014").mkdir(parents=True)
        images, masks, captions, asked, answered = [], [], [], [], []
        for id in ids:
            things, name = scene(draw), f"COCO_{split}2014_{id:012}.jpg"
            _paint(things).save(folder / f"{split}2014" / name, quality=95)
            images.append({"id": id, "file_name": name, "width": SIDE, "height": SIDE})
            _write_entities(folder, id, things, synonyms)
            for number, one in enumerate(things, 10 * id):
                masks.append({"id": number, "image_id": id, **_annotation(one)})
                said = [
                    {"sent": _worded(text, synonyms)} for text in expressions(one, things, draw)
                ]
                refs.append({"ann_id": number, "split": split, "sentences": said})
            for number, (text, kind, answer) in enumerate(questions(things, draw), 10 * id):
                key = {"question_id": number, "image_id": id}
                asked.append(key | {"question": _worded(text, synonyms)})
                answered.append(key | {"answer_type": kind, "answers": [{"answer": answer}] * 10})
            for _ in range(2):
                first, second = draw.sample(things, 2)
                link = draw.choice(["and", "with", "near"])
                captions.append({"image_id": id, "caption": f"A {first} {link} a {second}."})
                trees.append(f"(S (NP A {first}) {link} (NP a {second}) .)\n")
        names = [{"id": at, "name": _worded(name, synonyms)} for at, name in enumerate(CATEGORIES)]
        contents = {
            f"captions_{split}2014": {"images": images, "annotations": captions},
            f"instances_{split}2014": {"images": images, "annotations": masks, "categories": names},
            f"v2_OpenEnded_mscoco_{split}2014_questions": {"questions": asked},
            f"v2_mscoco_{split}2014_annotations": {"annotations": answered},
        }
        for name, content in contents.items():
            (folder / f"{name}.json").write_text(json.dumps(content))
        every["images"] += images
        every["annotations"] += masks
    (folder / "instances.json").write_text(json.dumps(every))
    (folder / "refs(unc).p").write_bytes(pickle.dumps(refs, protocol=2))
    (folder / "parses.txt").write_text("".join(trees))
    _write_vectors(folder / "vectors.txt", seed)
    return folder


def settings_for(folder: Path, **more: Any) -> EvalSettings:
    sources = dict.fromkeys(["coco", "vqa", "refcoco"], str(folder))
    return EvalSettings(**{**sources, "parses": str(folder / "parses.txt"), **more})


def _paint(things: Sequence[Thing]) -> Image.Image:
    image = Image.new("RGB", (SIDE, SIDE), (90, 90, 90))
    for one in things:
        ImageDraw.Draw(image).polygon(one.outline, COLOURS[one.colour])
    return image


def _annotation(one: Thing) -> dict[str, Any]:
    points = np.array(one.outline)
    return {
        "category_id": CATEGORIES.index(str(one)),
        "bbox": [*points.min(axis=0), *np.ptp(points, axis=0)],
        "segmentation": [points.ravel().tolist()],
    }


def _write_entities(
    folder: Path, id: int, things: Sequence[Thing], synonyms: dict[str, str]
) -> None:
    objects, phrases = "", ""
    for chain, one in enumerate(things, 1):
        sides = np.ravel([np.min(one.outline, axis=0) + 1, np.max(one.outline, axis=0)]).round()
        names = "xmin", "ymin", "xmax", "ymax"
        box = "".join(f"<{name}>{at:.0f}</{name}>" for name, at in zip(names, sides, strict=True))
        objects += f"<object><name>{chain}</name><bndbox>{box}</bndbox></object>"
        phrases += f"[/EN#{chain}/other a {_worded(str(one), synonyms)}] .\n"
    size = f"<size><width>{SIDE}</width><height>{SIDE}</height></size>"
    xml = f"<annotation>{size}{objects}</annotation>"
    for path, text in (f"Annotations/{id}.xml", xml), (f"Sentences/{id}.txt", phrases):
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)


def _worded(text: str, synonyms: dict[str, str]) -> str:
    return " ".join(synonyms.get(word, word) for word in text.split())


def _write_vectors(path: Path, seed: int) -> None:
    """Random, but for each synonym's lying near its word."""
    noise = np.random.default_rng(seed).standard_normal
    vectors = {word: noise(32) for word in (*COLOURS, *SHAPES)}
    vectors |= {other: vectors[word] + 0.2 * noise(32) for word, other in SYNONYMS.items()}
    path.write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items()))
