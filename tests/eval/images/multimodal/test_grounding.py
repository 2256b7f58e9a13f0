"""Phrases, the structural losses, COCO's masks and mask mAP."""

import json
import math

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from tests.tiny_scenes import write_scenes
from vico import VicoError
from vico_eval.images.grounding.attention import parent_child_loss, sibling_loss
from vico_eval.images.grounding.masks import (
    decode,
    iou,
    mean_average_precision,
    read_masks,
    sharpened,
)
from vico_eval.images.grounding.phrases import parse
from vico_eval.images.multimodal.files import Files
from vico_eval.images.multimodal.sentences import words_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

TREE = """(ROOT
  (S (NP-SBJ (NP (DT A) (NN man) (POS 's)) (NN dog))
     (VP (VBZ is) (-LRB- -LRB-) (PP (IN on) (NP (PRP it)))
         (PP (IN by) (NP (NP (NNS trees))))) (. .)))
"""


def phrases(caption, parses=None):
    """Each phrase but the whole caption, with its parent's number."""
    ((words, (whole, *rest)),) = parse([words_of(caption)], parses)
    assert whole == (0, len(words), -1)
    return [(" ".join(words[start:end]), parent) for start, end, parent in rest]


def test_a_parse_tree_gives_nested_noun_phrases(tmp_path):
    (tmp_path / "trees").write_text(f"(S (NP other words))\n\n{TREE}", "utf-8-sig", newline="\r\n")
    found = phrases("A man's dog is (on it) by trees", str(tmp_path / "trees"))
    assert found == [("a man 's dog", 0), ("a man 's", 1), ("trees", 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(S (NP a dog))\n(S (NP a cat)\n(S x)", "Line 2 of"),
        ("a dog", "Line 1 of"),
        ("(S " * 5000 + ")" * 5000, "Line 1 of"),
        ("(S (NP a cat))", "No tree in .* such as 'a dog'"),
    ],
    ids=["unclosed", "no tree", "too deep", "other captions"],
)
def test_bad_parses_are_named(tmp_path, text, message):
    (tmp_path / "trees").write_text(text)
    with pytest.raises(VicoError, match=message):
        phrases("a dog", str(tmp_path / "trees"))


def test_without_a_tree_a_caption_is_chunked():
    found = phrases("A smiling man rides his red motor bike past a building, near a zorb.")
    assert found == [
        (text, 0) for text in ("a smiling man", "his red motor bike", "a building", "a zorb")
    ]


def test_the_structural_losses():
    # A parent, its two children, and padding.
    masks = torch.tensor([[[1, 1, 0.5], [1, 0.5, 0], [0, 0.5, 0], [1, 1, 1]]])
    parents = torch.tensor([[-1, 0, 0, -1]])
    assert parent_child_loss(masks, parents) == pytest.approx((0 + 0.25 + 0.25) / 3)
    assert sibling_loss(masks, parents) == pytest.approx(0.5 * math.log(2) / 3, abs=1e-5)
    alone = torch.full_like(parents, -1)
    assert parent_child_loss(masks, alone) == sibling_loss(masks, alone) == 0


def test_each_form_of_a_coco_mask():
    expected = np.zeros((4, 5), bool)
    expected[1:3, 1:4] = True
    halves = [[1, 1, 2, 1, 2, 3, 1, 3], [2, 1, 4, 1, 4, 3, 2, 3], [0, 0, 4, 4]]
    runs = ({"size": [4, 5], "counts": one} for one in ([5, 2, 2, 2, 2, 2, 5], "5220003"))
    for segmentation in (halves, *runs):
        np.testing.assert_array_equal(decode(segmentation, 4, 5), expected)


@pytest.mark.parametrize(
    "segmentation",
    [
        [[0, 0, 1e12, 0, 1, 1]],
        {"size": [5, 4], "counts": [20]},
        {"size": [4, 5], "counts": [5, 2]},
        {"size": [4, 5], "counts": "52"},
        {"size": [4, 5], "counts": "5220009"},
    ],
)
def test_a_bad_mask_is_refused(segmentation):
    with pytest.raises(ValueError, match=r"polygon|mask"):
        decode(segmentation, 4, 5)


def test_masks_are_read_for_the_test_images_alone(tmp_path):
    files = Files(str(write_scenes(tmp_path, 12)))
    truth = read_masks(files, "instances_val2014.json", [14, 12])
    assert set(truth.image_of) == {0, 1}
    assert all(0.02 < truth.mask(at).mean() < 1 / 9 for at in range(len(truth.bits)))
    with pytest.raises(VicoError, match="lacks the image 99"):
        read_masks(files, "instances_val2014.json", [99])


def test_an_empty_mask_is_left_out_and_a_bad_one_is_named(tmp_path):
    path = write_scenes(tmp_path, 3) / "instances_val2014.json"
    content = json.loads(path.read_text())

    def masks_with(segmentation):
        content["annotations"][1]["segmentation"] = segmentation
        path.write_text(json.dumps(content))
        return len(read_masks(Files(str(tmp_path)), path.name, [3]).bits)

    assert masks_with([]) == masks_with([[1, 1, 2, 2]]) == len(content["annotations"]) - 1
    for bad in None, {}, {"size": [96, 96], "counts": "5220"}:
        with pytest.raises(VicoError, match="in the annotation 31, "):
            masks_with(bad)


def test_a_mask_is_cut_halfway():
    left, top = (sharpened(torch.tensor([[0.3, a], [b, 0.1]])) for a, b in ((0.1, 0.3), (0.3, 0.1)))
    assert left[:, :80].all()
    assert iou(left, top) == pytest.approx(1 / 3)


def test_mask_map_by_hand():
    matches = np.array([[4, 1, 0], [3, 2, 0], [2, 3, 0], [1, 4, 0]])
    overlaps = np.array([[0.5, np.nan, 0.35, 0.2], [0.45, np.nan, np.nan, np.nan], [np.nan] * 4]).T
    # The first category's hits come first and third, of three; the second's one comes last.
    by_hand = {0.3: ((1 + 2 / 3) / 3 + 1 / 4) / 2, 0.4: (1 / 3 + 1 / 4) / 2, 0.5: 1 / 3 / 2}
    for least, expected in by_hand.items():
        assert mean_average_precision(least, matches, overlaps) == pytest.approx(expected)


def test_with_perfect_masks_it_is_scikit_learns():
    matches, draws = np.random.default_rng(0).random((2, 50, 4))
    found = mean_average_precision(0.5, matches, np.where(draws < 0.3, 1, np.nan))
    assert found == pytest.approx(average_precision_score(draws < 0.3, matches))
