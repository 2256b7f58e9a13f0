"""Question answering, referring and grounding from end to end. VICO_TEST_DEVICE is --device."""

import json
import os
import pickle
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from tests.tiny_images import write_backbone, write_image
from tests.tiny_scenes import settings_for, write_scenes
from vico import VicoError
from vico_eval.evaluation import evaluate, plan
from vico_eval.harness.cells import run_cell
from vico_eval.images.grounding import protocols
from vico_eval.images.grounding.attention import parent_child_loss, sibling_loss
from vico_eval.images.multimodal.training import fit, predicting
from vico_eval.images.referring import BLIND_ACCURACY
from vico_eval.images.vision.feature_cache import Features
from vico_eval.registry import EvalSettings

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

DEVICE = os.environ.get("VICO_TEST_DEVICE", "auto")


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return str(write_backbone(tmp_path_factory.mktemp("backbone")))


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"), 600)


@pytest.fixture(scope="module")
def cells_of(scenes, backbone):
    """With vectors that know the test's synonyms, and then with random ones."""

    def cells(task, **settings):
        images = settings_for(
            scenes, backbone=backbone, image_size=48, device=DEVICE, task=task, seeds=1, **settings
        )
        _, comparisons, _ = plan([str(scenes / "vectors.txt")], images)
        return [cell for comparison in comparisons for cell in comparison.cells()]

    return cells


def scores_of(cell):
    """Of the benchmark as another process would get it."""
    scores = pickle.loads(cell.benchmark.pickled).score(cell.embedding, cell.seed)
    found = {
        "blind" if score.metric == BLIND_ACCURACY else score.subset or score.metric: score
        for score in scores
    }
    print(cell.vectors, cell.benchmark.name, {key: round(found[key].value, 3) for key in found})
    return found


def test_questions_are_answered_from_the_image(cells_of, monkeypatch):
    monkeypatch.setattr("vico_eval.images.vqa.FEW_QUESTIONS", 0)  # one network, as on a large set
    monkeypatch.setattr("vico_eval.images.vqa.top_down.DROPOUT", 0)  # It then learns sooner.
    informed = scores_of(cells_of("vqa", epochs=6)[0])
    assert informed["overall"].value > 0.75
    assert 0.3 < informed["overall"].reference[1] < 0.45
    # Half of these name a colour by a synonym. Without its vector, 0.75 would be the most.
    assert informed["yes/no"].value > 0.85
    assert json.loads(informed["overall"].predictions)[0].keys() == {"question_id", "answer"}


def test_expressions_find_their_boxes(cells_of):
    informed, at_random = (scores_of(cell)["val"] for cell in cells_of("referring", epochs=1))
    assert informed.value > 0.9 > 2 * informed.reference[1]
    assert informed.value > at_random.value + 0.08


def test_phrases_are_pointed_at_and_pick_their_boxes(cells_of, scenes):
    sources = {"captions": str(scenes), "entities": str(scenes), "coco": None, "refcoco": None}
    pointing = scores_of(cells_of("grounding", epochs=6, **sources)[0])["overall"]
    assert pointing.value > 0.8 > 4 * pointing.reference[1]
    assert {one["verdict"] for one in pointing.overlays} <= {"hit", "miss"}
    referring = scores_of(cells_of("referring", epochs=1, **sources)[0])
    assert referring["test"].value > 0.9 > 0.5 > referring["blind"].value


def test_masks_come_from_captions(cells_of):
    informed, at_random = (
        scores_of(cell)["at IoU 0.3"] for cell in cells_of("grounding", epochs=4)
    )
    assert informed.value > 0.3 > 10 * informed.reference[1]
    assert informed.value > at_random.value + 0.05


def test_each_structural_loss_shapes_the_masks_only_when_it_is_on(cells_of, monkeypatch):
    def fit_and_measure(build, training, validation, *rest):
        network = fit(build, training, validation, *rest)
        with predicting(network):
            everyone = torch.arange(len(validation.tokens), device=validation.tokens.device)
            _, masks = network.discriminate(validation, everyone)
        parents = validation.phrases[..., 2]
        left.append([float(loss(masks, parents)) for loss in (parent_child_loss, sibling_loss)])
        return network

    left = []
    monkeypatch.setattr(protocols, "fit", fit_and_measure)
    for cell in cells_of(
        "grounding", epochs=2, grounding_loss=("neither", "parent-child", "sibling")
    )[::2]:
        scores_of(cell)
    neither, parent_child, sibling = left
    assert parent_child[0] < 0.7 * neither[0]
    assert sibling[1] < 0.7 * min(neither[1], parent_child[1])


def test_a_cell_needs_the_feature_cache_and_keeps_its_hash(cells_of, tmp_path):
    (first, _), (again, _) = cells_of("referring"), cells_of("referring")
    assert first.benchmark.pickled == again.benchmark.pickled
    elsewhere = replace(first.benchmark, grids=first.benchmark.grids._replace(folder=str(tmp_path)))
    assert "give an s3:// address as --out" in run_cell(elsewhere, first.embedding, 0).error


def test_one_seed_gives_no_interval_and_each_subset_has_its_own_count(backbone, tmp_path):
    folder = write_scenes(tmp_path / "scenes", 33)
    images = settings_for(folder, backbone=backbone, image_size=16, epochs=1, task="vqa")

    def rows(seeds):
        return evaluate(
            folder / "vectors.txt", tmp_path, replace(images, seeds=seeds), overwrite=True
        ).rows

    overall, *by_type, _ = rows(None)
    assert len(overall.scores["vectors"].by_seed) == 3
    assert overall.differences[0].margin is not None
    assert [row.coverage for row in by_type[::2]] == ["33/33", "11/11"]
    assert sum(row.total for row in by_type) == overall.total
    assert {row.differences[0].margin for row in rows(1)} == {None}


def widen(folder, turn, orientation):
    """Make every scene twice as wide. It is stored turned, and tagged with an EXIF orientation."""
    exif = Image.Exif()
    exif[0x0112] = orientation
    for path in folder.rglob("*.jpg"):
        with Image.open(path) as image:
            image.resize((192, 96)).rotate(turn, expand=True).save(path, "PNG", exif=exif)
    for path in folder.glob("instances*.json"):
        content = json.loads(path.read_text())
        for image in content["images"]:
            image["width"] *= 2
        for record in content["annotations"]:
            for numbers in record["bbox"], *record["segmentation"]:
                numbers[::2] = [2 * x for x in numbers[::2]]
        path.write_text(json.dumps(content))
    return folder


@pytest.mark.parametrize(("turn", "orientation"), [(0, 1), (0, 6), (90, 6), (180, 3)])
def test_wide_images_keep_their_boxes_and_masks(backbone, tmp_path, turn, orientation):
    def read(folder):
        images = settings_for(
            folder, backbone=backbone, image_size=48, task=("referring", "grounding")
        )
        _, comparisons, _ = plan([str(folder / "vectors.txt")], images)
        boxed, masked = (comparison.benchmark for comparison in comparisons)
        masks = list(map(masked.truth.mask, range(len(masked.truth.bits))))
        grids = (Features(one.grids)[[-2, -1]] for one in (boxed, masked))
        return boxed.boxes.corners, masks, list(masked.shown.values()), *grids

    square = read(write_scenes(tmp_path / "square", 12))
    wide = read(widen(write_scenes(tmp_path / "wide", 12), turn, orientation))
    for ours, expected in zip(wide, square, strict=True):
        assert np.corrcoef(np.ravel(ours), np.ravel(expected))[0, 1] > 0.97


def test_the_coco_flag_beats_a_stray_image(backbone, tmp_path):
    folder = write_scenes(tmp_path / "scenes", 3)
    shutil.copytree(folder, tmp_path / "vqa", ignore=shutil.ignore_patterns("*.jpg"))
    write_image(tmp_path / "vqa/teaser.png", 100)
    images = settings_for(folder, backbone=backbone, image_size=16, vqa=str(tmp_path / "vqa"))
    vectors = [str(folder / "vectors.txt")]
    _, (comparison,), _ = plan(vectors, replace(images, task="vqa"))
    assert len(comparison.benchmark.grids.keys) == 4


@pytest.mark.parametrize("image", ["train2014/*03.jpg", "val2014/*12.jpg"])
def test_every_task_goes_on_without_an_unreadable_image(backbone, tmp_path, monkeypatch, image):
    monkeypatch.setattr("vico_eval.images.vision.pictures.MOST_UNREADABLE", 0.1)
    folder = write_scenes(tmp_path, 12)
    (path,) = folder.glob(image)
    path.write_bytes(path.read_bytes()[:700])
    tasks = "vqa", "referring", "grounding", "retrieval", "captioning"
    settings = settings_for(folder, backbone=backbone, image_size=16, epochs=1, seeds=1, task=tasks)
    settings = replace(settings, captions=str(folder), retrieval_model="vse++", no_controls=True)
    results = evaluate(folder / "vectors.txt", None, settings)
    assert tuple(one.task for one in results.skipped if path.name in one.reason) == tasks
    assert {row.task for row in results.rows} == set(tasks)


def test_what_is_missing_is_named(world, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    scenes = write_scenes(tmp_path / "scenes", 12)
    for task, images, message in (
        ("vqa", EvalSettings(), "vico fetch vqa"),
        ("referring", EvalSettings(), "--refcoco"),
        ("grounding", EvalSettings(), "vico fetch coco"),
        ("vqa", settings_for(scenes, device="cuda"), "needs a GPU"),
    ):
        with pytest.raises(VicoError, match=message):
            plan([world.text], replace(images, task=task))


def write_official_refcoco(samples, path):
    """The sample has a row per expression, and only the boxes that were referred to."""
    with zipfile.ZipFile(samples) as archive:
        rows = json.loads(archive.read("refcoco+.json"))
    images, boxes, refs = {}, {}, {}
    for row in rows:
        id = int(row["img_id"].split("_")[2])
        images[id] = {"id": id, "file_name": f"{id:012}.jpg"} | row
        split = ["train", "train", "train", "val", "testA", "testB"][list(images).index(id)]
        box = {"id": len(boxes), "image_id": id, "category_id": 1, "bbox": row["bbox"]}
        ref = {
            "ann_id": boxes.setdefault(row["img_id"], box)["id"],
            "split": split,
            "sentences": [],
        }
        refs.setdefault(row["img_id"], ref)["sentences"].append({"sent": row["sents"]})
    instances = {"images": list(images.values()), "annotations": list(boxes.values())}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("refcoco+/instances.json", json.dumps(instances))
        archive.writestr("refcoco+/refs(unc).p", pickle.dumps(list(refs.values()), protocol=0))
    return str(path)


def test_the_real_files(real_data, backbone, tmp_path):
    samples = real_data / "coco/vqa-refcoco-samples.zip"
    refcoco = write_official_refcoco(samples, tmp_path / "refcoco+.zip")
    images = EvalSettings(
        backbone=backbone, image_size=32, epochs=2, device=DEVICE, vqa=samples, refcoco=refcoco
    )
    images = replace(images, task=("vqa", "referring", "grounding"), seeds=1, no_controls=True)
    glove = [str(next((real_data / "glove").iterdir()))]
    rows = evaluate(glove, tmp_path / "out", replace(images, data=real_data)).rows
    assert [(row.title, row.total) for row in rows if row.references] == [
        *{"questions overall": 6, "questions yes/no": 3, "questions other": 3}.items(),
        *{"RefCOCO+ val": 6, "RefCOCO+ testA": 6, "RefCOCO+ testB": 12}.items(),
        *((f"COCO (both losses) at IoU {least}", 25) for least in (0.3, 0.4, 0.5)),
        ("COCO (both losses)", 25),
    ]
    values = np.array([score.value for row in rows for score in row.scores.values()])
    assert ((values >= 0) & (values <= 1)).all()
