"""DAQUAR's official layout: questions and answers on alternate lines, and two lists of images."""

import re
from collections.abc import Iterator

from vico.errors import VicoError
from vico_eval.images.multimodal.coco import apart_from, hold_out
from vico_eval.images.multimodal.files import Files
from vico_eval.images.multimodal.sentences import words_of
from vico_eval.images.vision.pictures import FORMAT_OF_SUFFIX, Picture
from vico_eval.images.vqa.questions import Question

PAIRS = "all_qa_pairs.txt"
_IMAGE = re.compile(r"(?:\b(?:in|on|of)\s+)?(?:\b(?:the|this)\s+)?\bimage(\d+)\b", re.IGNORECASE)


def read_questions(files: Files) -> list[list[Question]]:
    """For training, validation and the test. Some training images serve for validation."""
    questions = list(_questions(files))
    lists = [_listed(files, f"{split}_images_list.txt") for split in ("train", "test")]
    if strays := {question.image for question in questions}.difference(*lists):
        raise VicoError(f"{files.uri} has questions on image{min(strays)}, which is in no list.")
    training, test = ([one for one in questions if one.image in its] for its in lists)
    if not test:
        raise VicoError(f"{files.uri} has no question on a test image.")
    return [*hold_out(apart_from(test, training, files.uri)), test]


def find_image(files: Files, id: int) -> Picture:
    names = (f"image{id}{suffix}" for suffix in FORMAT_OF_SUFFIX)
    return files.picture(next((name for name in names if name in files.copies), f"image{id}.png"))


def _questions(files: Files) -> Iterator[Question]:
    """An id is the question's line. An answer is a set of words, so their order is dropped."""
    lines = [
        (at, line) for at, line in enumerate(files.text(PAIRS).splitlines(), 1) if line.strip()
    ]
    for (at, question), (_, answer) in zip(lines[::2], [*lines[1::2], (0, "")], strict=False):
        images, words = set(_IMAGE.findall(question)), words_of(_IMAGE.sub(" ", question))
        parts = sorted({part.strip() for part in answer.lower().split(",")} - {""})
        if len(images) != 1 or not words or not parts or _IMAGE.search(answer):
            raise VicoError(
                f"Line {at} of {PAIRS} in {files.uri} is not a question that names one image, as "
                f"in 'in the image3 ?', with its answer on the next line: {question[:60]!r}"
            )
        kind = "one word" if len(parts) == 1 else "several words"
        yield Question(at, int(images.pop()), words, kind, (", ".join(parts),))


def _listed(files: Files, name: str) -> set[int]:
    entries = files.text(name).split()
    if wrong := [entry for entry in entries if not _IMAGE.match(entry)]:
        raise VicoError(f"{name} in {files.uri} lists {wrong[0][:60]!r}, not a name like image3.")
    return {int(id) for id in _IMAGE.findall(" ".join(entries))}
