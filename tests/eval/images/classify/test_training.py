"""The heads and the trainer."""

import math

import numpy as np
import pytest
import torch

from vico_eval.images.classify.calibration import Outcomes, best_offset, calibrate
from vico_eval.images.classify.encoders import CifarResNet
from vico_eval.images.classify.examples import LabelledImages
from vico_eval.images.classify.heads import HEADS, CosineSoftmax, Devise, Softmax, SsVoc
from vico_eval.images.classify.training import Learner, TrainingSet, train
from vico_eval.settings import ClassifierSettings

NO_WORDS = torch.zeros(0, 2)
WORD_HEADS = ["prototypes", "cosine", "devise", "ss-voc"]


def test_cosine_loss_by_hand():
    head = CosineSoftmax(2, torch.tensor([[1.0, 0.0], [0.0, 3.0]]), NO_WORDS)
    head.project.weight.data = torch.tensor([[0.0, 2.0], [2.0, 0.0]])
    head.log_temperature.data = torch.tensor(math.log(0.5))
    # The words land on (0, 2) and (6, 0). Cosines with (3, 4) are 0.8 and 0.6: logits 1.6, 1.2.
    loss = head.loss(torch.tensor([[3.0, 4.0]]), torch.tensor([1]))
    assert loss.item() == pytest.approx(math.log(1 + math.exp(0.4)))
    loss.backward()
    assert head.log_temperature.grad.item() == pytest.approx(-0.4 / (1 + math.exp(-0.4)))


def test_softmax_loss_by_hand():
    head = Softmax(2, torch.zeros(2, 2), NO_WORDS)
    head.logits.weight.data, head.logits.bias.data = torch.eye(2), torch.tensor([0.0, 1.0])
    loss = head.loss(torch.tensor([[3.0, 4.0]]), torch.tensor([0]))
    assert loss.item() == pytest.approx(math.log(1 + math.exp(2)))


def test_devise_loss_by_hand():
    head = Devise(2, torch.tensor([[2.0, 0.0], [0.0, 5.0], [3.0, 4.0], [-1.0, 0.0]]), NO_WORDS)
    head.project.weight.data = torch.eye(2)
    # (1, 1) scores 1, 1, 1.4 and -1. Hinges against the first: 0.1, 0.5 and 0. Either violator
    # is as likely to come first: 0.3. (2, 0) scores 2, 0, 1.2 and -2, and has no violator.
    loss = head.loss(torch.tensor([[1.0, 1.0], [2.0, 0.0]]), torch.tensor([0, 0]))
    assert loss.item() == pytest.approx(0.3 / 2)


def test_ss_voc_loss_by_hand(monkeypatch):
    monkeypatch.setattr(SsVoc, "neighbours", 1)
    head = SsVoc(2, torch.tensor([[2.0, 0.0], [-2.0, 0.0]]), torch.tensor([[-3.0, 4], [3, 4]]))
    head.project.weight.data, head.project.bias.data = torch.eye(2), torch.zeros(2)
    head.warp.data = torch.tensor([[0.0, 0.0], [0.0, 0.25]])
    # The class lies at (1, 0), the other at (-1, 0), and the nearest word at (0.6, 0.8 * 1.25).
    # Half the squared distances from (0, 1) are 1, 1 and 0.18: hinges of 0.1 and 0.92.
    regression, hinges = 2 * 0.99**2, (0.1**2 + 0.92**2) / 2
    loss = head.loss(torch.tensor([[0.0, 1.0]]), torch.tensor([0]))
    assert loss.item() == pytest.approx(0.6 * regression + 0.4 * hinges + 0.25**2)


@pytest.mark.parametrize("name", [name for name in HEADS if not HEADS[name].is_closed_form])
def test_losses_need_no_values_so_a_cuda_graph_can_hold_them(name):
    head = HEADS[name](4, torch.randn(9, 3), torch.randn(20, 3)).to("meta")
    features, labels = torch.ones(5, 4, device="meta"), torch.ones(5, device="meta").long()
    head.loss(features, labels).backward()
    assert all(parameter.grad is not None for parameter in head.parameters())


def planted():
    random = np.random.default_rng(0)
    words, labels = random.normal(size=(60, 6)).astype("f"), np.arange(1200) % 60
    words /= np.linalg.norm(words, axis=1, keepdims=True)
    inputs = words[labels] @ random.normal(size=(6, 24)) + random.normal(0, 0.1, (1200, 24))
    return LabelledImages(inputs.astype("f"), labels), words


def learner_for(head, examples, words, **settings):
    given = TrainingSet(examples.of(range(30)), words[:30], words[30:])
    return Learner(head, given, ClassifierSettings(**settings), seed=0)


def accuracy(learner, examples, words):
    scores = learner.scores(learner.encode(examples.inputs), words)
    return (scores.argmax(axis=1) == examples.labels).mean()


@pytest.mark.parametrize("head", WORD_HEADS)
def test_planted_structure_transfers_and_random_vectors_stay_at_chance(head):
    examples, words = planted()
    tables = [words, *np.random.default_rng(1).normal(size=(3, *words.shape)).astype("f")]
    learners = [learner_for(head, examples, table) for table in tables]
    train(learners)
    true, *random = (
        accuracy(learner, examples.of(range(30, 60)), table[30:])
        for learner, table in zip(learners, tables, strict=True)
    )
    assert true > 0.8
    assert np.mean(random) < 0.09  # Chance is 0.033, and 90 classes give it a deviation of 0.018.


def test_the_offset_by_hand():
    # The new word that leads by 9 would be wrong anyway, so no trained class is given up for it.
    is_new, is_right = np.array([[0, 0, 1, 1, 1], [1, 1, 1, 1, 0]], bool)
    found = best_offset(Outcomes(is_new, is_right, np.array([6, 8, 0, 2, 9], "f")))
    assert found == pytest.approx((4, 1, 2 / 3), abs=0.05)


def test_calibration_lets_new_words_compete():
    examples, words = planted()
    # Each class also has looks of its own, which no word foretells.
    looks = np.random.default_rng(1).normal(0, 0.5, (60, 24)).astype("f")
    examples = examples._replace(inputs=examples.inputs + looks[examples.labels])
    learner = learner_for("prototypes", examples, words)
    given = TrainingSet(examples.of(range(30)), words[:30], words[:0])
    offset = calibrate("prototypes", given, ClassifierSettings(), 0).offset
    features = learner.encode(examples.inputs)

    def accuracies(offset):
        scores = [learner.scores(features), learner.scores(features, words[30:38]) + offset]
        is_right = np.hstack(scores).argmax(axis=1) == examples.labels
        return [
            is_right[np.isin(examples.labels, side)].mean()
            for side in np.split(np.arange(38), [30])
        ]

    assert accuracies(0)[1] < 0.3
    assert accuracies(offset)[0] > 0.9
    assert accuracies(offset)[1] > 0.6
    assert calibrate("prototypes", given, ClassifierSettings(images_per_class=1), 0) is None


def test_the_softmax_learns_the_seen_classes():
    examples, words = planted()
    learner = learner_for("softmax", examples, 0 * words)
    train([learner])
    assert accuracy(learner, examples.of(range(30)), words) > 0.95


def test_learners_side_by_side_end_as_they_would_alone():
    examples, words = planted()
    alone, together = (learner_for("cosine", examples, words, epochs=2) for _ in range(2))
    train([alone])
    train([learner_for("devise", examples, words, epochs=3, images_per_class=4), together])
    torch.testing.assert_close(alone.state(), together.state())


def test_the_best_epoch_is_restored():
    examples, words = planted()
    learner = learner_for("cosine", examples, words, epochs=10)
    train([learner])
    before = accuracy(learner, examples, words)
    learner.head.project.weight.data.neg_()
    learner.keep_if_best()
    learner.restore_best()
    assert accuracy(learner, examples, words) == before > 0.5


@pytest.mark.parametrize("limit", [1, 10])
def test_the_limit_on_images_covers_training_and_validation(limit):
    examples, words = planted()
    learner = learner_for("cosine", examples, words, images_per_class=limit, epochs=50)
    train([learner])
    assert learner.training[1].unique().tolist() == list(range(30))
    assert torch.cat([learner.training[1], learner.validation[1]]).bincount().unique() == limit
    assert accuracy(learner, examples.of(range(30)), words[:30]) > 0.8


@pytest.mark.parametrize("head", WORD_HEADS)
def test_places_in_a_large_vocabulary_match_a_plain_count(head, monkeypatch):
    monkeypatch.setattr("vico_eval.images.classify.training.SCORES_AT_ONCE", 50_000)
    examples, words = planted()
    learner = learner_for(head, examples, words)
    table = np.vstack([words, np.random.default_rng(2).normal(size=(200, 6)).astype("f")])
    features = learner.encode(examples.inputs)
    scores = learner.scores(features, table)
    bar = scores[np.arange(1200), examples.labels] + 1e-5
    plain = (scores > bar[:, None]).sum(axis=1)
    assert (learner.count_ahead(features, table, bar) == plain).mean() > 0.99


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
