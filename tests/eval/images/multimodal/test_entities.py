"""Flickr30k Entities' files, and the pointing game."""

import numpy as np
import pytest
import torch

from vico import VicoError
from vico_eval.images.grounding.pointing import Targets, strongest_points
from vico_eval.images.multimodal.captions import CaptionedImage, read_captions
from vico_eval.images.multimodal.entities import read_entities
from vico_eval.images.multimodal.files import Files
from vico_eval.images.multimodal.sentences import vocabulary_of
from vico_eval.images.referring.expressions import among_boxes

BOX = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
XML = f"""<annotation><size><width>200</width><height>100</height></size>
<object><name>1</name><name>2</name>{BOX.format(1, 1, 50, 50)}</object>
<object><name>2</name>{BOX.format(101, 51, 150, 100)}</object>
<object><name>3</name><scene>1</scene></object></annotation>"""
SENTENCES = """[/EN#2/animals/other Two dogs] in [/EN#3/scene a park] .
[/EN#1/animals A pug] has [/EN#0/notvisual fun] with [/EN#2/animals the pack] ."""


def read(folder, xml=XML, sentences=SENTENCES):
    for id in 7, 8:
        for path, text in (f"Annotations/{id}.xml", xml), (f"Sentences/{id}.txt", sentences):
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(text, "utf-8-sig", newline="\r\n")
    images = [CaptionedImage(name, None, []) for name in ("7_ab12.jpg", "8.jpg", "9_cd.jpg")]
    return read_entities(Files(str(folder)), images, "test")


def test_a_phrase_gets_the_box_around_its_boxes(tmp_path):
    found = read(tmp_path)
    assert list(found) == ["7_ab12.jpg", "8.jpg"]
    assert found["8.jpg"] == [
        (("two", "dogs"), "animals", (0, 0, 0.75, 1)),
        (("a", "pug"), "animals", (0, 0, 0.25, 0.5)),
        (("the", "pack"), "animals", (0, 0, 0.75, 1)),
    ]
    boxes, expressions = among_boxes(found | {"8.jpg": found["8.jpg"][::2]})
    assert {id: len(its) for id, its in boxes.items()} == {"7_ab12.jpg": 2}
    assert [one.box for one in expressions] == [1, 0, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"xml": XML[:-9]}, r"7\.xml in"),
        ({"xml": XML.replace(">200<", ">0<")}, "size"),
        ({"xml": XML.replace(">150<", ">15<")}, "inside out"),
        ({"sentences": SENTENCES.replace("dogs]", "dogs")}, r"A phrase in 7\.txt"),
        ({"sentences": ""}, r"7\.txt in .* is empty"),
        ({"sentences": "Dogs ."}, "boxes for 0 of the test images"),
    ],
)
def test_mistakes_are_named(tmp_path, change, message):
    with pytest.raises(VicoError, match=message):
        read(tmp_path, **change)


def test_a_patch_of_cells_beats_a_stray_one():
    cosines = torch.zeros(1, 5, 5)
    cosines[0, 1:3, 3:5], cosines[0, 3, 1] = 1, 1.1
    assert strongest_points(cosines).tolist() == [[0.9, 0.5]]


def test_the_centre_on_the_real_files(real_data):
    _, splits = read_captions("flickr8k", str(real_data))
    found = read_entities(Files(str(real_data / "flickr30k-entities")), splits.test, "test")
    vocabulary = vocabulary_of(phrase.words for its in found.values() for phrase in its)
    targets = Targets.of(dict(enumerate(found.values())), vocabulary)
    middles = (targets.corners[:, :2] + targets.corners[:, 2:]) / 2
    overall = next(targets.scores(np.asarray(middles), "overall", by_kind=True))
    assert (overall.value, overall.subset_size) == (1, 13063)
    assert overall.reference == ("centre", pytest.approx(0.58, abs=0.01))
