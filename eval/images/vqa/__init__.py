"""Answer questions about images."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
from torch import Tensor

from vico_eval.images.multimodal.benchmark import SentenceBenchmark
from vico_eval.images.multimodal.coco import image_files
from vico_eval.images.multimodal.files import Files, fetched_files
from vico_eval.images.multimodal.grids import Grids, cache_grids
from vico_eval.images.multimodal.sentences import Sentence, as_tokens, vocabulary_of
from vico_eval.images.multimodal.training import fit
from vico_eval.images.vision.feature_cache import CachedFeatures
from vico_eval.images.vqa.accuracy import accuracy, accuracy_of, normalised
from vico_eval.images.vqa.questions import Question, find_image, read_questions
from vico_eval.images.vqa.top_down import QuestionArrays, TopDown
from vico_eval.registry import RegionSettings
from vico_eval.settings import NetworkSettings
from vico_eval.task import Benchmark, Item, Score, Skipped

MOST_ANSWERS = 3000
OPENING_WORDS = 3  # all that the baseline knows of a question


def benchmarks(settings: RegionSettings, _: object) -> Iterator[Benchmark | Skipped]:
    source, data = settings.vqa, settings.data
    files = Files(source) if source else fetched_files("VQA v2", "vqa", data)
    image_source, splits = image_files(files, settings), read_questions(files)
    images = sorted({question.image for question in chain(*splits)})
    grids, row_of, skipped = cache_grids(
        {id: find_image(image_source, id) for id in images}, settings
    )
    yield from skipped
    training, _, test = splits = [[one for one in its if one.image in row_of] for its in splits]
    vocabulary = vocabulary_of(question.words for question in chain(*splits))
    answers = common_answers(training)
    number_of = {normalised(answer): number for number, answer in enumerate(answers)}
    arrays = [
        QuestionArrays(
            as_tokens([question.words for question in split], vocabulary),
            np.array([row_of[question.image] for question in split]),
            *_targets(split, number_of),
        )
        for split in splits
    ]
    yield QuestionAnswering(
        "questions" if source else "VQA v2",
        [Item((), question) for question in test],
        vocabulary,
        arrays,
        settings.part(NetworkSettings),
        grids,
        answers,
        [answers[number] for number in blind_guesses(training, arrays[0], test)],
    )


@dataclass(frozen=True)
class QuestionAnswering(SentenceBenchmark[QuestionArrays]):
    """An item's truth is a test Question."""

    grids: CachedFeatures = field(repr=False)
    answers: list[str] = field(repr=False)
    guesses: list[str] = field(repr=False)

    unit = "questions"

    def train_and_test(
        self, table: Tensor, splits: list[QuestionArrays], seed: int
    ) -> Iterable[Score]:
        training, validation, test = splits
        grids, count = Grids(self.grids, training.image_of), len(self.answers)
        network = fit(
            lambda: TopDown(table, grids, count), training, validation, self.settings.epochs, seed
        )
        given = [self.answers[number] for number in network.choose(test).tolist()]
        questions = [item.truth for item in self.items]
        results = [
            {"question_id": question.id, "answer": answer}
            for question, answer in zip(questions, given, strict=True)
        ]
        overall, *by_type = scores(questions, given, self.guesses)
        overall = replace(overall, predictions=json.dumps(results))
        return [overall, *by_type]


def scores(
    questions: Sequence[Question], given: Sequence[str], guesses: Sequence[str]
) -> Iterator[Score]:
    _, images, _, types, people = zip(*questions, strict=True)
    ours, blind = (np.array(list(map(accuracy, some, people))) for some in (given, guesses))
    by_type = {kind: np.array(types) == kind for kind in sorted(set(types), reverse=True)}
    for subset, kept in ({"overall": np.full(len(types), True)} | by_type).items():
        own = np.array(images)[kept]
        baseline = "question alone", float(blind[kept].mean())
        yield Score.mean(
            "accuracy", ours[kept], own, subset=subset, subset_size=len(own), reference=baseline
        )


def common_answers(training: Sequence[Question]) -> list[str]:
    """Each in its most frequent spelling, since that must match when all people agree."""
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for answer, count in Counter(chain.from_iterable(q.answers for q in training)).most_common():
        counts[spelling.setdefault(normalised(answer), answer)] += count
    return [answer for answer, _ in counts.most_common(MOST_ANSWERS)]


def blind_guesses(
    training: Sequence[Question], arrays: QuestionArrays, test: Sequence[Question]
) -> list[int]:
    """The answer that earns most on the training questions that open in the same way."""
    earned: dict[Sentence, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for row, column in zip(*arrays.accuracies.nonzero(), strict=True):
        for opening in training[row].words[:OPENING_WORDS], ():
            earned[opening][int(arrays.answers[row, column])] += float(
                arrays.accuracies[row, column]
            )
    best = {opening: max(its, key=its.__getitem__) for opening, its in earned.items()}
    return [best.get(question.words[:OPENING_WORDS], best[()]) for question in test]


def _targets(
    questions: Sequence[Question], number_of: Mapping[str, int]
) -> tuple[np.ndarray, np.ndarray]:
    shape = len(questions), max(len(question.answers) for question in questions)
    answers, accuracies = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
    for row, question in enumerate(questions):
        for column, (answer, count) in enumerate(
            Counter(map(normalised, question.answers)).items()
        ):
            if answer in number_of:
                answers[row, column] = number_of[answer]
                accuracies[row, column] = accuracy_of(count, len(question.answers))
    return answers, accuracies
