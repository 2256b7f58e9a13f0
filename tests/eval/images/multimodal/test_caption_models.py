"""The networks, their training, and both tasks from end to end."""

import json
from itertools import product

import numpy as np
import pytest
import torch

from tests.tiny_captions import write_flickr
from tests.tiny_images import write_backbone, write_vectors
from vico import VicoError
from vico_eval.evaluation import evaluate
from vico_eval.images.captioning.beam_search import END, beam_search
from vico_eval.images.multimodal.corpus import CaptionArrays
from vico_eval.images.multimodal.text_encoder import TextEncoder, word_table
from vico_eval.images.multimodal.training import Network, fit
from vico_eval.images.retrieval import cca
from vico_eval.images.retrieval.networks import Violation, ranking_loss
from vico_eval.registry import EvalSettings
from vico_eval.task import Embedding


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_a_word_without_a_vector_gets_the_same_random_one_whatever_the_vectors():
    def table(rows, seed=0):
        return word_table(Embedding({"a": 0, "c": 1}, [np.float32(rows)]), ["a", "b", "c"], seed)

    first, second = table([[3, 1], [1, 3]]), table([[50, 0], [0, 0]])
    assert first[[0, 1, 3]].numpy() == pytest.approx(np.array([[0, 0], [1, -1], [-1, 1]]))
    assert first[2].equal(second[2])
    assert not first[2].equal(table([[3, 1], [1, 3]], seed=1)[2])
    with pytest.raises(VicoError, match="none of the task's words"):
        word_table(Embedding({}, []), ["a"], 0)


def test_padding_changes_no_summary():
    encoder = TextEncoder(torch.randn(4, 5), 6)
    together = encoder.summary(torch.tensor([[1, 2, 0, 0], [3, 3, 1, 2]]))
    torch.testing.assert_close(together[:1], encoder.summary(torch.tensor([[1, 2]])))


def test_the_best_epoch_is_kept_and_the_words_stay_frozen():
    class Toy(Network):
        learning_rate, epochs = 0.1, 3

        def __init__(self):
            super().__init__()
            self.text, self.seen = TextEncoder(table.clone(), 2), []

        def loss(self, pairs, batch, progress):
            assert pairs is training
            return self.text.summary(pairs.tokens[batch]).sum()

        def validation_score(self, pairs):
            assert pairs is validation
            self.seen.append(self.text.gru.bias_hh_l0.clone())
            return [1, 3, 2][len(self.seen) - 1]

    table = torch.randn(3, 4)
    training, validation = (CaptionArrays(None, torch.tensor([[1, 2]]), None) for _ in range(2))
    first, again, other = (fit(Toy, training, validation, 3, seed) for seed in (0, 0, 1))
    assert [first.text.gru.bias_hh_l0.equal(one) for one in first.seen] == [False, True, False]
    assert first.text.words.weight.equal(table)
    assert [first.seen[1].equal(one.seen[1]) for one in (again, other)] == [True, False]


def test_ranking_loss():
    matches = torch.tensor([[0.5, 0.9, 0.4], [0.9, 0.5, 0.6], [0.0, 0.35, 0.7]])
    image_of = torch.tensor([7, 7, 8])
    # Hinges of the captions: 0.1, 0.3 and 0. Of the images: 0, 0.05 and 0.1.
    assert ranking_loss(matches, image_of, 0.2, hardest=True) == pytest.approx(0.55 / 3)
    flat = torch.zeros(3, 3)
    assert ranking_loss(flat, torch.arange(3), 0.2, hardest=True) == pytest.approx(0.4)
    assert ranking_loss(flat, torch.arange(3), 0.2, hardest=False) == pytest.approx(0.8)


def test_order_violations_and_their_gradients_match_the_plain_formula():
    sides = [torch.randn(count, 256).double().requires_grad_() for count in (50, 60)]
    plain = (sides[0][:, None] - sides[1]).relu().square().sum(dim=2)
    fast, weights = Violation.apply(*sides), torch.randn_like(plain)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*(torch.autograd.grad(one, sides, weights) for one in (fast, plain)))


def test_cca_finds_a_planted_correlation():
    data = torch.randn(20_000, 5)
    data[:, 4] = 30 * (0.6 * data[:, 0] + 0.8 * data[:, 4])
    found = cca.directions(data.T.cov().double(), 2, ridge=0)
    assert found.correlations.tolist() == pytest.approx([0.6, 0], abs=0.03)
    projected = torch.stack([data[:, :2] @ found.text[:, 0], data[:, 2:] @ found.image[:, 0]])
    assert projected.corrcoef()[0, 1] == pytest.approx(0.6, abs=0.03)


def test_a_wide_beam_finds_what_trying_every_sentence_finds():
    log_probabilities = (2 * torch.randn(20, 3, 3, 3)).log_softmax(
        dim=3
    )  # by image and last two outputs

    def step(previous, states):
        images, earlier = states.T
        return log_probabilities[images, earlier, previous], torch.stack([images, previous], dim=1)

    def per_output(image, words):
        path = [END, END, *words, END][:6]
        total = sum(log_probabilities[image, *path[at : at + 3]] for at in range(len(path) - 2))
        return total / (len(words) + 1)

    every = [words for length in range(1, 5) for words in product((1, 2), repeat=length)]
    best = [max(every, key=lambda words: per_output(image, words)) for image in range(20)]
    starts = torch.tensor([[image, END] for image in range(20)])
    wide, greedy = (beam_search(step, starts, beams, steps=4).tolist() for beams in (40, 1))
    assert wide == [[*words, *[END] * (4 - len(words))] for words in best]
    assert greedy != wide


def test_both_tasks_learn_colours(tmp_path, monkeypatch):
    monkeypatch.setenv("VICO_CACHE", str(tmp_path / "cache"))
    source, out = write_flickr(tmp_path / "photos", per_colour=3), tmp_path / "out"
    arguments = (
        [f"rgb(3)={write_vectors(tmp_path / 'colours.txt')}"],
        str(out),
        EvalSettings(
            task=("retrieval", "captioning"),
            seeds=1,
            no_controls=True,
            backbone=str(write_backbone(tmp_path / "backbone")),
            image_size=32,
            epochs=40,
            captions=str(source),
        ),
    )
    rows = evaluate(*arguments).rows
    recalls = [row.scores["rgb(3)"].value for row in rows if row.metric == "Recall@1"]
    assert len(recalls) == 6
    assert min(recalls[:4]) > 0.6  # Chance is an eighth.
    assert min(recalls[4:]) > 0.3  # In 3 dimensions, the other words blur the mean that CCA sees.
    (cider,) = (row for row in rows if row.metric == "CIDEr")
    assert cider.scores["rgb(3)"].value > 3 * cider.references["constant caption"]

    folder = out / "predictions/captioning"
    written = (folder / "rgb(3)-seed0.json").read_text()
    references = json.loads((folder / "references.json").read_text())
    captions = {one["image_id"]: one["caption"] for one in json.loads(written)}
    assert list(captions) == [image["id"] for image in references["images"]]
    assert "blue" in captions["2001.jpg"]
    assert references["annotations"][3]["caption"] == "A blue square ."

    # A rerun trains nothing, and still writes the captions.
    (folder / "rgb(3)-seed0.json").rename(folder / "earlier-seed0.json")
    (out / "predictions/notes.txt").touch()
    monkeypatch.delattr(torch.optim, "AdamW")
    evaluate(*arguments, overwrite=True)
    assert (folder / "rgb(3)-seed0.json").read_text() == written
    assert not (folder / "earlier-seed0.json").exists()
    assert (out / "predictions/notes.txt").exists()


def test_settings_that_cannot_work_are_refused(world, tmp_path):
    folder = str(write_flickr(tmp_path / "photos"))
    with pytest.raises(VicoError, match="--retrieval-model is one of"):
        EvalSettings(retrieval_model=("vse",))
    arguments = [world.text], str(tmp_path)
    with pytest.raises(VicoError, match="pretrained --backbone"):
        evaluate(*arguments, EvalSettings(task="captioning", backbone="none", captions=folder))
    with pytest.raises(VicoError, match="vico fetch flickr8k"):
        evaluate(*arguments, EvalSettings(task="captioning"))
