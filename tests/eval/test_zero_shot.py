import io
import json
import math
import tarfile

import numpy as np
import pytest
import torch

from eval.evaluation import evaluate
from eval.settings import BenchmarkSettings, TaskSettings, ZeroShotSettings
from eval.task import Embedding, Request
from eval.tasks import zero_shot
from eval.tasks.zero_shot import training
from eval.tasks.zero_shot.images import RECORD, Examples, make_split, read_cifar
from eval.tasks.zero_shot.networks import CifarResNet, CosineSoftmax, Encoder
from eval.tasks.zero_shot.training import Learner, Lesson, seeded, train
from vico import VicoError

# Two coarse classes, whose labels are not in the order of their names.
NAMES = ["e", "j", "d", "i", "c", "h", "b", "g", "a_tree", "f"]


def write_archive(folder, per_class=2):
    records = np.zeros(10 * per_class, RECORD)
    records["fine"] = np.arange(len(records)) % 10
    records["coarse"] = records["fine"] % 2
    records["pixels"] = np.random.default_rng(0).integers(256, size=records["pixels"].shape)
    members = dict.fromkeys(["train.bin", "test.bin"], records.tobytes())
    members["fine_label_names.txt"] = "\n".join(NAMES).encode()
    path = folder / "cifar100/cifar-100-binary.tar.gz"
    path.parent.mkdir()
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(f"cifar-100-binary/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path, records


def test_loss_matches_a_case_worked_by_hand():
    head = CosineSoftmax(2, 2)
    head.project.weight.data = torch.tensor([[0.0, 2.0], [2.0, 0.0]])
    head.log_temperature.data = torch.tensor(math.log(0.5))
    # The words land on (0, 2) and (6, 0). Cosines with (3, 4) are 0.8 and 0.6: logits 1.6, 1.2.
    words = torch.tensor([[1.0, 0.0], [0.0, 3.0]])
    loss = head.loss(torch.tensor([[3.0, 4.0]]), words, torch.tensor([1]))
    assert loss.item() == pytest.approx(math.log(1 + math.exp(0.4)))
    loss.backward()
    assert head.log_temperature.grad.item() == pytest.approx(-0.4 / (1 + math.exp(-0.4)))


class Linear(Encoder):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(12, 8)

    def forward(self, inputs):
        return self.layer(inputs)


def planted():
    random = np.random.default_rng(0)
    words, labels = random.normal(size=(60, 6)).astype("f"), np.arange(1200) % 60
    inputs = words[labels] @ random.normal(size=(6, 12)) + random.normal(0, 0.2, (1200, 12))
    return Examples(inputs.astype("f"), labels), words


def learner_for(examples, words):
    with seeded(0):
        encoder, head = Linear(), CosineSoftmax(8, 6)
    return Learner(encoder, head, Lesson(*examples.of(range(30)).hold_out(), words[:30]), seed=0)


def test_planted_structure_transfers_and_random_vectors_stay_at_chance():
    examples, words = planted()
    both = words, np.random.default_rng(1).normal(size=words.shape).astype("f")
    learners = [learner_for(examples, vectors) for vectors in both]
    train(learners, epochs=30)
    true, random = (
        learner.test(examples.of(range(30, 60)), vectors[30:]).mean()
        for learner, vectors in zip(learners, both, strict=True)
    )
    assert true > 0.7
    assert random < 0.12


def test_learners_side_by_side_end_as_they_would_alone():
    examples, words = planted()
    alone, together = learner_for(examples, words), learner_for(examples, words)
    train([alone], epochs=2)
    train([learner_for(Examples(*(side[:300] for side in examples)), words), together], epochs=2)
    torch.testing.assert_close(alone.network.state_dict(), together.network.state_dict())


def test_the_best_epoch_is_restored():
    examples, words = planted()
    learner = learner_for(examples, words)
    train([learner], epochs=10)
    before = learner.test(examples, words)
    learner.head.project.weight.data.neg_()
    learner.keep_if_best()
    learner.restore_best()
    np.testing.assert_array_equal(learner.test(examples, words), before)


def test_augmentation_gives_shifted_and_mirrored_crops():
    image = torch.arange(1, 193, dtype=torch.uint8).reshape(8, 8, 3)
    padded = np.pad(image.numpy(), ((4, 4), (4, 4), (0, 0)))
    crops = [padded[top : top + 8, left : left + 8] for top in range(9) for left in range(9)]
    expected = {variant.tobytes() for crop in crops for variant in (crop, crop[:, ::-1])}
    found = CifarResNet().augment(image.expand(3000, 8, 8, 3), torch.Generator().manual_seed(0))
    assert {variant.numpy().tobytes() for variant in found} == expected


def test_the_network_has_32_layers():
    weighted = torch.nn.Conv2d | torch.nn.Linear
    assert sum(isinstance(layer, weighted) for layer in CifarResNet().modules()) == 32


def test_the_archive_is_read_and_split_by_name(tmp_path):
    path, records = write_archive(tmp_path)
    cifar = read_cifar(str(path.parent))
    assert cifar.train.inputs[3, 5, 7, 2] == records["pixels"][3, 2, 5, 7]
    split = make_split(cifar, 40, usable=set(range(1, 10)))
    assert {NAMES[label] for label in split.seen} == {"a_tree", "b", "f", "g"}
    assert {NAMES[label] for label in split.unseen} == {"c", "d", "h", "i", "j"}

    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(VicoError, match="not a whole CIFAR-100"):
        read_cifar(str(path.parent))


def test_nothing_of_the_unseen_classes_or_the_test_set_reaches_training(tmp_path, monkeypatch):
    write_archive(tmp_path)
    settings = BenchmarkSettings(str(tmp_path)), TaskSettings(), ZeroShotSettings((20,), epochs=2)
    (benchmark,) = zero_shot.benchmarks(Request(*settings, []))
    index = {item.words[0]: item.truth for item in benchmark.items}
    words, states = np.random.default_rng(0).normal(size=(10, 4)).astype("f"), []

    def train_and_record(learners, epochs):
        train(learners, epochs)
        states.append(learners[0].network.state_dict())

    monkeypatch.setattr(training, "train", train_and_record)
    benchmark.score(Embedding(index, [words]), seed=0)
    words[:8] = 1
    benchmark.cifar.train.inputs[benchmark.cifar.train.labels < 8] = 0
    benchmark.cifar.test.inputs[:] = 0
    benchmark.score(Embedding(index, [words]), seed=0)
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_the_task_reports_mean_deviation_and_chance(tmp_path, world):
    write_archive(tmp_path)
    vectors = world.write_vectors("letters.txt", "abcdefghij", world.vectors[:10])
    tasks, splits = TaskSettings(("zero-shot",), seeds=2), ZeroShotSettings((20, 80), epochs=1)
    evaluate([vectors], tmp_path, BenchmarkSettings(str(tmp_path)), tasks, splits)
    rows = json.loads((tmp_path / "results.json").read_text())["rows"][:2]
    assert [(row["subset"], row["references"]["chance"]) for row in rows] == [
        ("20 seen", 1 / 8),
        ("80 seen", 1 / 2),
    ]
    score = rows[0]["scores"]["letters"]
    assert len(score["by_seed"]) == 2
    assert score["value"] == pytest.approx(np.mean(score["by_seed"]))
    assert score["deviation"] == pytest.approx(np.std(score["by_seed"], ddof=1))
