"""DAQUAR's files, and WUPS."""

import numpy as np
import pytest

from tests.tiny_images import write_backbone, write_image
from vico import VicoError
from vico.lexicon.wordnet import read_wordnet
from vico_eval.evaluation import evaluate
from vico_eval.images.multimodal.files import Files
from vico_eval.images.vqa.daquar import read_questions
from vico_eval.images.vqa.wups import AnswerHierarchy
from vico_eval.registry import EvalSettings

PAIRS = """what is on the table in the image1 ?
pen, book
how many chairs are in image2 ?
2
what is in this image3 behind the door of the image3 ?
book
what is on the table image4 ?
book,pen
how many chairs are in the image4 ?
3
"""


def write_daquar(folder, pairs=PAIRS, **saving):
    folder.mkdir()
    (folder / "all_qa_pairs.txt").write_text(pairs, **saving)
    (folder / "train_images_list.txt").write_text("image1\nimage2\nimage3\n", **saving)
    (folder / "test_images_list.txt").write_text("image4", **saving)
    for id in range(1, 5):
        write_image(folder / f"images/image{id}.png", 50 * id)
    return Files(str(folder))


def test_questions_lose_their_image_and_answers_their_order(tmp_path):
    training, validation, test = splits = read_questions(write_daquar(tmp_path / "clean"))
    assert [" ".join(one.words) for one in training] == [
        "how many chairs are",
        "what is behind the door",
    ]
    assert validation[0].words == test[0].words
    assert validation[0].answers == test[0].answers == ("book, pen",)
    saving = {"encoding": "utf-8-sig", "newline": "\r\n"}
    assert read_questions(write_daquar(tmp_path / "windows", PAIRS + "\n \n", **saving)) == splits


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n2\n", "\n", "Line 3 "),
        ("\n3\n", "\n", "Line 9 "),
        ("image2", "image9", "image9, which is in no list"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, message):
    with pytest.raises(VicoError, match=message):
        read_questions(write_daquar(tmp_path / "bad", PAIRS.replace(old, new)))


def test_an_answer_must_match_whole(tmp_path, world):
    write_daquar(tmp_path / "daquar", PAIRS.replace("is on the table image4", "is behind image4"))
    vectors = world.write_vectors("words.txt", ["what", "how"], world.vectors[:2])
    backbone = str(write_backbone(tmp_path / "backbone"))
    settings = EvalSettings(
        task="vqa", vqa=tmp_path / "daquar", backbone=backbone, image_size=16, epochs=1, seeds=1
    )
    first = evaluate(vectors, None, settings).rows[0]
    assert (first.benchmark, first.subset, first.metric) == ("DAQUAR", "overall", "accuracy")
    assert (first.total, first.references) == (2, {"question alone": 0})


def test_the_real_files_and_wups(real_data):
    training, validation, test = read_questions(Files(str(real_data / "daquar")))
    assert (len(training) + len(validation), len(test)) == (6795, 5673)
    given, true = (
        ["curtain", "chairs", "2", "table", "wug"],
        ["blinds", "chair", "3", "chair, table", "bed"],
    )
    hierarchy = AnswerHierarchy.of(given + true, read_wordnet(real_data / "wordnet/wordnet.zip"))
    # The similarities are NLTK's.
    near = np.array([0.9412, 1, 0.875, 0.8421, 0])
    strict, lenient = hierarchy.wups(given, true)
    np.testing.assert_allclose(lenient, near, atol=1e-3)
    np.testing.assert_allclose(strict, np.where(near < 0.9, near / 10, near), atol=1e-3)
