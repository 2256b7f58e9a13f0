"""The task: its data sets, its metrics, and what it keeps from training."""

import json
import shutil

import numpy as np
import pytest
import torch

from tests.tiny_images import write_backbone, write_cifar, write_classes, write_image, write_vectors
from tests.tiny_wordnet import write_wordnet
from vico import VicoError
from vico.lexicon.wordnet import read_wordnet
from vico_eval.evaluation import evaluate
from vico_eval.images import zero_shot
from vico_eval.images.classify.data import read_images
from vico_eval.images.classify.examples import ClassSplit
from vico_eval.images.classify.training import train
from vico_eval.images.zero_shot import scoring
from vico_eval.images.zero_shot.hierarchy import hops_between, near_sets, senses_of
from vico_eval.registry import EvalSettings
from vico_eval.task import Embedding


def names(images, labels):
    return [images.classes[label] for label in labels]


def test_cifar_is_read_and_split_by_name(tmp_path):
    path, records = write_cifar(tmp_path)
    images = read_images("cifar100", str(tmp_path), seen=[40])
    assert images.pictures[3].read()[5, 7, 2] == records["pixels"][3, 2, 5, 7]
    assert images.is_test.tolist() == [False] * 20 + [True] * 20
    split = images.splits[0].among(set(range(1, 10)))
    assert set(names(images, split.seen)) == {"a", "b", "f", "g"}
    assert set(names(images, split.unseen)) == {"c", "d", "h", "i", "j"}

    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(VicoError, match="not a whole CIFAR-100"):
        read_images("cifar100", str(tmp_path))


def write_awa(data, classes, unseen_list):
    root = data / "unpacked/awa2/Animals_with_Attributes2"
    for name in classes:
        for number in range(2):
            write_image(root / f"JPEGImages/{name}/{name}_1000{number}.jpg", 100)
    (root / "testclasses.txt").write_bytes(unseen_list)
    shutil.make_archive(data / "awa2/AwA2-data", "zip", root.parent)


def test_awa_zipped_or_unpacked(tmp_path):
    write_awa(tmp_path, ["ox", "giant+panda", "rat", "seal"], b"giant+panda\r\nseal\r\n\r\n")
    for data in (tmp_path, tmp_path / "unpacked"):
        images = read_images("awa2", str(data), unseen=())
        assert names(images, images.splits[0].unseen) == ["giant panda", "seal"]
        assert names(images, images.labels[~images.is_test]) == ["ox", "rat"]


def test_the_real_awa_lists(tmp_path, real_data):
    classes = (real_data / "awa/classes.txt").read_text().split()[1::2]
    write_awa(tmp_path, classes, (real_data / "awa/testclasses.txt").read_bytes())
    (split,) = (images := read_images("awa2", str(tmp_path), unseen=())).splits
    trained = (real_data / "awa/trainclasses.txt").read_text().replace("+", " ").splitlines()
    assert (names(images, split.seen), len(split.unseen)) == (sorted(trained), 10)
    wordnet = read_wordnet(real_data / "wordnet/wordnet.zip")
    assert all(
        "mammal.n.01" in wordnet.ancestors(s) for s in senses_of(wordnet, images.classes, [])
    )


def test_folders_as_users_keep_them(tmp_path):
    for path in (
        "Train/001.Red_Fox/a.JPG",
        "Train/train/2019/b.png",
        "Train/seal.n.09/c.png",
        "val/red fox/d.png",
        "val/train/.hidden.png",
        "__MACOSX/val/e.png",
    ):
        write_image(tmp_path / path, 100)
    (tmp_path / "val/red fox/Thumbs.db").touch()
    images = read_images(str(tmp_path), None, unseen=["Train, red_fox"])
    assert images.classes == ["red fox", "seal", "train"]
    assert names(images, images.labels[images.is_test]) == ["red fox"]
    assert (images.splits, images.synsets) == ([ClassSplit("1 seen", [1], [0, 2])], ["seal.n.09"])


def test_mistakes_in_folders_are_named(tmp_path):
    def refused(match, **settings):
        settings = EvalSettings(images=str(tmp_path), **settings)
        with pytest.raises(VicoError, match=match):
            list(zero_shot.benchmarks(settings, []))

    refused("holds no images")
    write_classes(tmp_path, per_class=1)
    refused("'mauve' has no folder", unseen=("mauve",))
    refused("'black' of .* has no test image")
    (tmp_path / "testclasses.txt").touch()
    refused("testclasses.txt is empty")
    write_image(tmp_path / "loose.png", 100)
    refused("loose.png is not in one of those")


def test_metrics_by_hand():
    # Classes 0 and 1 are near each other. Class 0 has two images, and counts as much as the rest.
    scores = np.array([[3, 2, 1, 0], [2, 1, 3, 0], [3, 2, 1, 0], [1, 0, 2, 3], [0, 1, 2, 3]], "f")
    labels = np.array([0, 0, 1, 2, 3])
    hops = np.array([[0, 2, 4, 9], [2, 0, 4, 9], [4, 4, 0, 9], [9, 9, 9, 0]], float)
    figures = scoring.among("x", scores, labels, [0, 1, 2], hops)
    assert {one.name: (one.by_class[:3].tolist(), one.chance) for one in figures} == {
        "x accuracy": ([0.5, 0, 1], 1 / 3),
        "x hit@2": ([1, 1, 1], 2 / 3),
        "x hierarchical precision@2": ([0.75, 1, 1], 7 / 9),
    }
    seen, unseen, both = scoring.generalised(scores, labels, ClassSplit("", [0, 1], [2, 3]))
    assert (seen.value, unseen.value, both.value) == pytest.approx((0.25, 0.5, 1 / 3))


def test_near_sets_grow_a_whole_hop_at_a_time(tmp_path):
    wordnet = read_wordnet(write_wordnet(tmp_path))
    senses = senses_of(wordnet, ["dog", "field mice", "bat", "sign", "wug"], ["bat.n.03"])
    assert senses == ["dog.n.01", "mouse.n.01", "bat.n.03", "sign.n.01", None]
    hops = hops_between(wordnet, senses[:4])
    assert hops[0].tolist() == [0, 3, 5, 4]
    assert near_sets(hops, 2)[1].tolist() == [True, True, False, True]


@pytest.mark.parametrize("head", ["prototypes", "cosine", "devise", "ss-voc", "softmax"])
def test_nothing_of_the_unseen_classes_or_the_test_set_reaches_training(
    head, tmp_path, monkeypatch
):
    write_cifar(tmp_path, per_class=10)
    backbone = str(write_backbone(tmp_path / "backbone"))
    settings = EvalSettings(
        data=tmp_path, backbone=backbone, image_size=16, epochs=3, head=(head,), seen=(20, 80)
    )
    _, benchmark = zero_shot.benchmarks(settings, [])
    index = {item.words[0]: item.truth for item in benchmark.items}
    words, states = np.random.default_rng(0).normal(size=(10, 4)).astype("f"), []

    def train_and_record(learners):
        train(learners)
        states.append(learners[0].state())

    monkeypatch.setattr(zero_shot, "train", train_and_record)
    benchmark.score(Embedding(index, [words]), seed=0)
    if head != "ss-voc":
        words[:8] = 1
    benchmark.training.inputs[benchmark.training.labels < 8] = 0
    benchmark.test.inputs[:] = 0
    benchmark.score(Embedding(index, [words]), seed=0)
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_the_resnet_reports_mean_deviation_and_chance(tmp_path, world):
    write_cifar(tmp_path)
    vectors = world.write_vectors("letters.txt", "abcdefghij", world.vectors[:10])
    settings = EvalSettings(
        task="zero-shot",
        seeds=2,
        no_controls=True,
        data=tmp_path,
        backbone="none",
        epochs=1,
        seen=(20, 80),
    )
    evaluate([vectors], tmp_path, settings)
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    rows = [row for row in rows if row["metric"] == "zero-shot accuracy"]
    assert [(row["subset"], row["references"]["chance"]) for row in rows] == [
        ("2 seen", 1 / 8),
        ("8 seen", 1 / 2),
        ("mean of the splits", 5 / 16),
    ]
    score = rows[0]["scores"]["letters"]
    assert len(score["by_seed"]) == 2
    assert score["value"] == pytest.approx(np.mean(score["by_seed"]))
    assert score["deviation"] == pytest.approx(np.std(score["by_seed"], ddof=1))


def test_every_head_names_unseen_colours_from_folders(tmp_path):
    settings = EvalSettings(
        images=str(write_classes(tmp_path / "colours")),
        backbone=str(write_backbone(tmp_path / "backbone")),
        unseen=("red", "cyan"),
        image_size=32,
        task="zero-shot",
        seeds=1,
        no_controls=True,
    )
    vectors = str(write_vectors(tmp_path / "colours.txt"))
    results = evaluate([vectors], tmp_path / "out", settings)
    rows = [row for row in results.rows if row.metric == "zero-shot accuracy"]
    assert {row.benchmark: row.scores["colours"].value for row in rows} == {
        f"colours ({head})": 1 for head in ("prototypes", "cosine", "DeViSE", "SS-Voc")
    }
    assert "SS-Voc may meet the unseen classes' names" in (tmp_path / "out/report.html").read_text()


def test_another_tasks_flags_leave_the_cells_alone(tmp_path):
    write_cifar(tmp_path)

    def pickled(**flags):
        settings = EvalSettings(backbone="none", data=tmp_path, **flags)
        return list(zero_shot.benchmarks(settings, []))[-1].pickled

    assert pickled(vqa="questions") == pickled() != pickled(epochs=2)
