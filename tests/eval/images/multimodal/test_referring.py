"""RefCOCO+'s files, and the geometry of boxes."""

import json
import os
import pickle

import numpy as np
import pytest
import torch

from tests.tiny_scenes import write_scenes
from vico import VicoError
from vico_eval.images.multimodal.files import Files
from vico_eval.images.referring import as_boxes, split_accuracy
from vico_eval.images.referring.boxes import Boxes
from vico_eval.images.referring.expressions import Box, read_expressions, unpickled
from vico_eval.images.referring.modules import ExpressionArrays

LEFT, MIDDLE, WHOLE = Box((0, 0, 0.25, 0.5), 1), Box((0.25, 0, 0.75, 0.5), 2), Box((0, 0, 1, 1), 1)
BOXES = as_boxes([[LEFT, MIDDLE, WHOLE], [MIDDLE]])


def test_python_2s_pickles_are_read():
    as_text = (
        b"(lp1\n(dp2\nS'sent'\np3\nS'caf\\xc3\\xa9'\np4\nsS'raw'\nVcaf\xe9\np5\nsS'id'\nL7L\nsa."
    )
    as_binary = b"\x80\x02]q\x01}q\x02(U\x04sentU\x05caf\xc3\xa9"
    as_binary += b"U\x03rawX\x05\0\0\0caf\xc3\xa9U\x02idK\x07ua."
    assert unpickled(as_text) == unpickled(as_binary) == [{"sent": "café", "raw": "café", "id": 7}]


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_that_would_run_code_is_refused(tmp_path, protocol):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    content = pickle.dumps([Trap()], protocol)
    (write_scenes(tmp_path, 3) / "refs(unc).p").write_bytes(content)
    with pytest.raises(VicoError, match=r"mkdir'\. That could run code"):
        read_expressions(Files(str(tmp_path)))
    assert not (tmp_path / "sprung").exists()
    pickle.loads(content)
    assert (tmp_path / "sprung").exists()


def test_no_image_both_trains_and_chooses_the_epoch(tmp_path):
    _, training, validation, tests = read_expressions(Files(str(write_scenes(tmp_path, 12))))
    assert {one.image for one in validation} == {0, 10}
    assert {one.image for one in training} == {*range(1, 10), 11}
    assert {one.image for one in tests["val"]} == {12, 13, 14, 15}


def test_no_reported_image_is_trained_on(tmp_path, caplog):
    path = write_scenes(tmp_path, 12) / "refs(unc).p"
    refs = pickle.loads(path.read_bytes())
    path.write_bytes(pickle.dumps([*refs, refs[0] | {"split": "testA"}]))
    with caplog.at_level("INFO", "vico"):
        _, training, validation, _ = read_expressions(Files(str(tmp_path)))
    assert {one.image for one in training + validation} == set(range(1, 12))
    assert "another split: 1." in caplog.text
    path.write_bytes(pickle.dumps(refs + [ref | {"split": "testA"} for ref in refs]))
    with pytest.raises(VicoError, match="in no other split, and has 0"):
        read_expressions(Files(str(tmp_path)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content["annotations"].pop(0), "lacks its annotation 0"),
        (lambda content: content["images"].pop(0), "annotation 0 is not listed"),
        (lambda content: content["annotations"][1].update(id=0), "two annotations"),
        (lambda content: content["images"][0].update(width=0), "has no size"),
        (lambda content: content["annotations"][0].update(bbox=[np.nan] * 4), "not finite"),
    ],
)
def test_mistakes_are_named(tmp_path, change, message):
    path = write_scenes(tmp_path, 3) / "instances.json"
    change(content := json.loads(path.read_text()))
    path.write_text(json.dumps(content))
    with pytest.raises(VicoError, match=message):
        read_expressions(Files(str(tmp_path)))


def test_a_cut_off_pickle_is_named(tmp_path):
    path = write_scenes(tmp_path, 3) / "refs(unc).p"
    whole = path.read_bytes()
    for length in 0, 1, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:length])
        with pytest.raises(VicoError, match=r"refs\(unc\).p in .* is not in RefCOCO"):
            read_expressions(Files(str(tmp_path)))


def test_cells_and_neighbours_of_boxes():
    boxes = Boxes(*map(torch.tensor, BOXES))
    assert boxes.cover(2)[0].tolist() == [[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0.25] * 4]
    exists, numbers, offsets = boxes.nearest(same_category=False)
    assert numbers[0, 0][exists[0, 0]].tolist() == [1, 2]
    assert offsets[0, 0, 0].sinh().tolist() == pytest.approx([1, 0, 2, 0, 2])
    assert not exists[1, 0].any()
    exists, numbers, _ = boxes.nearest(same_category=True)
    assert numbers[0][exists[0]].tolist() == [2, 0]


def test_accuracy_beside_the_largest_box():
    test = ExpressionArrays(None, np.array([0, 0, 0, 1]), np.array([0, 1, 2, 0]))
    score = split_accuracy("testA", test, BOXES, chosen=np.array([0, 1, 1, 0]))
    assert (score.value, score.subset_size, score.reference) == (0.75, 4, ("largest box", 0.5))
