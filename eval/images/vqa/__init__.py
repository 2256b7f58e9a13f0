"""Answer questions about images."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np
from torch import Tensor

from vico.lexicon.wordnet import read_wordnet
from vico_eval.harness.reading import absent, find_files
from vico_eval.images.multimodal.benchmark import SentenceBenchmark
from vico_eval.images.multimodal.coco import image_files
from vico_eval.images.multimodal.files import Files, fetched_files
from vico_eval.images.multimodal.grids import Grids, cache_grids
from vico_eval.images.multimodal.sentences import Tokens, as_tokens, vocabulary_of, words_of
from vico_eval.images.multimodal.training import fit
from vico_eval.images.vision.feature_cache import CachedFeatures
from vico_eval.images.vqa import daquar
from vico_eval.images.vqa import questions as vqa_v2
from vico_eval.images.vqa.accuracy import accuracy, accuracy_of, normalised
from vico_eval.images.vqa.questions import Question
from vico_eval.images.vqa.top_down import QuestionArrays, TopDown, choose
from vico_eval.images.vqa.wups import THRESHOLDS, AnswerHierarchy
from vico_eval.registry import RegionSettings
from vico_eval.settings import NetworkSettings
from vico_eval.task import Benchmark, Item, Score, Skipped

MOST_ANSWERS = 3000
VOTERS, FEW_QUESTIONS = 3, 20_000  # On so few, networks differ enough to gain by voting.
BASELINE = "question alone"  # the same networks, trained and tested without the images


def benchmarks(settings: RegionSettings, _: object) -> Iterator[Benchmark | Skipped]:
    source, data = settings.vqa, settings.data
    files = Files(source) if source else fetched_files("VQA v2", "vqa", data)
    is_daquar = daquar.PAIRS in files.copies
    layout = daquar if is_daquar else vqa_v2
    image_source = files if is_daquar else image_files(files, settings)
    splits = layout.read_questions(files)
    images = sorted({question.image for question in chain(*splits)})
    grids, row_of, skipped = cache_grids(
        {id: layout.find_image(image_source, id) for id in images}, settings
    )
    yield from skipped
    training, _, test = splits = [[one for one in its if one.image in row_of] for its in splits]
    answers = common_answers(training)
    spelled = [words_of(answer) or (answer,) for answer in answers]
    vocabulary = vocabulary_of([*spelled, *(question.words for question in chain(*splits))])
    number_of = {normalised(answer): number for number, answer in enumerate(answers)}
    arrays = [
        QuestionArrays(
            as_tokens([question.words for question in split], vocabulary),
            np.array([row_of[question.image] for question in split]),
            *_targets(split, number_of, with_parts=is_daquar and split is training),
        )
        for split in splits
    ]
    hierarchy = None
    if is_daquar and (wordnet := find_files("wordnet", data)):
        said = [*answers, *(question.answers[0] for question in test)]
        hierarchy = AnswerHierarchy.of(said, read_wordnet(wordnet[0]))
    elif is_daquar:
        yield absent("WUPS", "wordnet")
    yield QuestionAnswering(
        "DAQUAR" if is_daquar else "questions" if source else "VQA v2",
        [Item((), question) for question in test],
        vocabulary,
        arrays,
        settings.part(NetworkSettings),
        grids,
        answers,
        as_tokens(spelled, vocabulary),
        hierarchy,
    )


@dataclass(frozen=True)
class QuestionAnswering(SentenceBenchmark[QuestionArrays]):
    """An item's truth is a test Question."""

    grids: CachedFeatures = field(repr=False)
    answers: list[str] = field(repr=False)
    answer_tokens: Tokens = field(repr=False)
    hierarchy: AnswerHierarchy | None = field(repr=False)  # for WUPS

    unit = "questions"

    def train_and_test(
        self, table: Tensor, splits: list[QuestionArrays], seed: int
    ) -> Iterable[Score]:
        training, validation, test = splits
        spelled = training.tokens.new_tensor(self.answer_tokens)
        is_small_set = len(training.tokens) < FEW_QUESTIONS

        def answered(cached: CachedFeatures | None) -> list[str]:
            build = partial(TopDown, table, Grids(cached, training.image_of), spelled, is_small_set)
            networks = [
                fit(build, training, validation, self.settings.epochs, VOTERS * seed + voter)
                for voter in range(VOTERS if is_small_set else 1)
            ]
            return [self.answers[number] for number in choose(networks, test).tolist()]

        given, guesses = answered(self.grids), answered(None)
        questions = [item.truth for item in self.items]
        results = [
            {"question_id": question.id, "answer": answer}
            for question, answer in zip(questions, given, strict=True)
        ]
        overall, *by_type = scores(questions, given, guesses)
        overall = replace(overall, predictions=json.dumps(results))
        return [overall, *by_type, *self._wups(questions, given, guesses)]

    def _wups(
        self, questions: Sequence[Question], given: Sequence[str], guesses: Sequence[str]
    ) -> Iterator[Score]:
        if self.hierarchy is None:
            return
        true, images = (
            [one.answers[0] for one in questions],
            np.array([one.image for one in questions]),
        )
        ours, guessed = (self.hierarchy.wups(some, true) for some in (given, guesses))
        for threshold, values, baseline in zip(THRESHOLDS, ours, guessed.mean(axis=1), strict=True):
            reference = BASELINE, float(baseline)
            yield Score.mean(f"WUPS at {threshold}", values, images, reference=reference)


def scores(
    questions: Sequence[Question], given: Sequence[str], guesses: Sequence[str]
) -> Iterator[Score]:
    _, images, _, types, people = zip(*questions, strict=True)
    ours, blind = (np.array(list(map(accuracy, some, people))) for some in (given, guesses))
    by_type = {kind: np.array(types) == kind for kind in sorted(set(types), reverse=True)}
    for subset, kept in ({"overall": np.full(len(types), True)} | by_type).items():
        own = np.array(images)[kept]
        baseline = BASELINE, float(blind[kept].mean())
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


def _targets(
    questions: Sequence[Question], number_of: Mapping[str, int], with_parts: bool
) -> tuple[np.ndarray, np.ndarray]:
    """`with_parts`, an answer such as "book, pen" also teaches each of its words a little."""
    rows = []
    for *_, people in questions:
        counts = Counter(map(normalised, people))
        credits = {answer: accuracy_of(count, len(people)) for answer, count in counts.items()}
        if with_parts and len(parts := people[0].split(", ")) > 1:
            credits |= dict.fromkeys(map(normalised, parts), 1 / len(parts))
        rows.append(
            [(number_of[its], credit) for its, credit in credits.items() if its in number_of]
        )
    table = np.zeros((len(rows), max(1, *map(len, rows)), 2), np.float32)
    for cells, row in zip(table, rows, strict=True):
        cells[: len(row)] = np.reshape(row, (-1, 2))
    return table[..., 0].astype(np.int64), table[..., 1].copy()
