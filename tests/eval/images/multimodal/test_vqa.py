"""VQA's accuracy and its files."""

import json

import pytest

from tests.tiny_scenes import write_scenes
from vico import VicoError
from vico_eval.images.multimodal.files import Files
from vico_eval.images.vqa import common_answers, scores
from vico_eval.images.vqa.accuracy import accuracy, normalised
from vico_eval.images.vqa.questions import Question, find_image, read_questions

QUESTIONS, ANSWERS = (
    "v2_OpenEnded_mscoco_val2014_questions.json",
    "v2_mscoco_val2014_annotations.json",
)


@pytest.mark.parametrize(
    ("agreeing", "accuracy_of"), [(0, 0), (1, 0.3), (2, 0.6), (3, 0.9), (4, 1)]
)
def test_accuracy_leaves_each_person_out_in_turn(agreeing, accuracy_of):
    assert accuracy("cat", ["cat"] * agreeing + ["dog"] * (10 - agreeing)) == pytest.approx(
        accuracy_of
    )


@pytest.mark.parametrize(
    ("answer", "plain"),
    [
        ("The Two dogs.", "2 dogs"),
        ("none", "0"),
        ("t-shirt", "t shirt"),
        ("red, white,blue", "red whiteblue"),
        ("1,000-2,000", "10002000"),
        ("2.5\tp.m.", "2.5 pm"),
        ("dont know!", "don't know"),
        ("couldnt've", "couldn't've"),
        ("10:30", "10:30"),
    ],
)
def test_normalisation(answer, plain):
    assert normalised(answer) == plain


def test_a_unanimous_answer_is_not_normalised():
    assert accuracy("two", ["2"] * 9 + ["3"]) == 1
    assert accuracy("two", ["2"] * 10) == 0
    asked = Question(0, 0, (), "other", ("t shirt", "t-shirt", "t-shirt", "hat", "hat"))
    assert common_answers([asked]) == ["t-shirt", "hat"]


def test_scores_by_answer_type():
    questions = [
        Question(1, 7, (), "yes/no", ("yes",) * 8 + ("no",) * 2),
        Question(2, 7, (), "number", ("2",) * 9 + ("3",)),
        Question(3, 8, (), "number", ("4",) * 10),
    ]
    found = scores(questions, ["no", "three", "4"], ["yes", "2", "2"])
    assert {one.subset: [one.value, one.reference[1]] for one in found} == {
        "overall": pytest.approx([1.9 / 3, 2 / 3]),
        "yes/no": pytest.approx([0.6, 1]),
        "number": pytest.approx([0.65, 0.5]),
    }


def test_the_epoch_is_chosen_on_training_images(tmp_path):
    files = Files(str(write_scenes(tmp_path, 12)))
    training, validation, test = ({one.image for one in split} for split in read_questions(files))
    assert (validation, test) == ({0, 10}, {12, 13, 14, 15})
    assert training == set(range(12)) - validation
    assert find_image(files, 13).name.endswith("val2014/COCO_val2014_000000000013.jpg")


def test_no_reported_image_is_trained_on(tmp_path):
    path = write_scenes(tmp_path, 12) / QUESTIONS
    path.write_text(path.read_text().replace('"image_id": 12,', '"image_id": 0,'))
    training, validation, _ = read_questions(Files(str(tmp_path)))
    assert {one.image for one in training + validation} == set(range(1, 12))


def test_only_a_whole_word_names_the_split(tmp_path):
    expected = read_questions(Files(str(write_scenes(tmp_path, 3))))
    (tmp_path / QUESTIONS).rename(tmp_path / "pretrained_validation_questions.json")
    next(tmp_path.glob("v2*questions.json")).rename(tmp_path / "latest_train2014_questions.json")
    assert read_questions(Files(str(tmp_path))) == expected


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (QUESTIONS, lambda records: records.pop(), "but not the question"),
        (QUESTIONS, lambda records: records.append(records[0]), "asked twice"),
        (QUESTIONS, lambda records: records[0].update(question="?"), "30 has no words"),
        (QUESTIONS, lambda records: records[0].update(split="dev"), "must say train or val"),
        (ANSWERS, lambda records: records[0]["answers"][0].update(answer=None), "missing or null"),
        (ANSWERS, lambda records: records.pop(0), "30 has no annotation"),
        (ANSWERS, lambda records: records.append(records[0]), "answered twice"),
        (ANSWERS, lambda records: records[0].pop("answer_type"), "lacks 'answer_type'"),
        (ANSWERS, lambda records: records[0].update(answers="yes"), "needs several answers"),
    ],
)
def test_mistakes_are_named(tmp_path, name, change, message):
    path = write_scenes(tmp_path, 3) / name
    content = json.loads(path.read_text())
    change(*content.values())
    path.write_text(json.dumps(content))
    with pytest.raises(VicoError, match=message):
        read_questions(Files(str(tmp_path)))
