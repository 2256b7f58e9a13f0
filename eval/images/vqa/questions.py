"""Questions and people's answers, in the layout of VQA v2."""

import json
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from vico.errors import VicoError
from vico_eval.images.multimodal.coco import apart_from, hold_out
from vico_eval.images.multimodal.files import Files
from vico_eval.images.multimodal.sentences import Sentence, words_of
from vico_eval.images.vision.pictures import Picture

SPLIT_OF_NAME = {"train": "train", "val": "val", "valid": "val", "test": "test"}
_SPLIT_IN_NAME = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation|questions)?(?![a-z])")


class Question(NamedTuple):
    id: int
    image: int
    words: Sentence
    answer_type: str
    answers: tuple[str, ...]


def read_questions(files: Files) -> list[list[Question]]:
    """For training, validation and the test. VQA's test answers are not public: without any,
    its validation questions are the test, and some training images take their place."""
    answers: dict[int, tuple[str, tuple[str, ...]]] = {}
    for name in _names(files, "annotations"):
        with files.in_format(name, "VQA"):
            for record in json.loads(files.text(name), object_hook=_compact)["annotations"]:
                id, people = int(record["question_id"]), record["answers"]
                if id in answers:
                    raise ValueError(f"the question {id} is answered twice")
                if not isinstance(people, list) or len(people) < 2:
                    raise ValueError(f"the question {id} needs several answers")
                if not all(isinstance(answer, str) for answer in people):
                    raise ValueError(f"an answer to the question {id} is missing or null")
                answers[id] = sys.intern(record["answer_type"]), tuple(people)

    splits: dict[str, list[Question]] = {"train": [], "val": [], "test": []}
    for name in _names(files, "questions"):
        with files.in_format(name, "VQA"):
            for split, id, image, words in _questions_in(files, name):
                if id in answers:
                    splits[split].append(Question(id, image, words, *answers.pop(id)))
                elif split != "test":
                    raise ValueError(f"the question {id} has no annotation, or is asked twice")
    if answers:
        raise VicoError(f"{files.uri} has answers to {next(iter(answers))}, but not the question.")

    training, validation, test = splits.values()
    if not validation and not test:
        raise VicoError(f"{files.uri} has no validation or test questions.")
    training = apart_from(validation + test, training, files.uri)
    if validation and test:
        return [training, validation, test]
    return [*hold_out(training), validation or test]


def find_image(files: Files, id: int) -> Picture:
    """Questions give only an id, so the image must have its name in COCO 2014 or 2017."""
    names = [f"{prefix}{id:012}.jpg" for prefix in ("COCO_train2014_", "COCO_val2014_", "")]
    return files.picture(next((name for name in names if name in files.copies), names[-1]))


def _names(files: Files, kind: str) -> list[str]:
    if names := [name for name in files.copies if name.lower().endswith(f"{kind}.json")]:
        return names
    raise VicoError(f"{files.uri} has no *{kind}.json.")


def _questions_in(files: Files, name: str) -> Iterator[tuple[str, int, int, Sentence]]:
    named = set(_SPLIT_IN_NAME.findall(name.lower()))
    of_file = named.pop() if len(named) == 1 else None
    for record in json.loads(files.text(name))["questions"]:
        id, split = int(record["question_id"]), record.get("split") or of_file
        if split not in SPLIT_OF_NAME:
            raise ValueError("the file's name, or each question's split, must say train or val")
        if not (words := words_of(record["question"] or "")):
            raise ValueError(f"the question {id} has no words")
        yield SPLIT_OF_NAME[split], id, int(record["image_id"]), words


def _compact(record: dict[str, Any]) -> Any:
    """As dictionaries, VQA's 6.5 million answers would take gigabytes."""
    is_answer = record.get("answer") is not None and "answers" not in record
    return sys.intern(str(record["answer"])) if is_answer else record
