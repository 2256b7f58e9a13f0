"""A is to b as c is to what? The answer is the word nearest to b - a + c, all of unit length."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vico.errors import VicoError
from vico.io.tables import open_text
from vico.io.tables.delimited import DELIMITERS
from vico.lexicon.words import normalize
from vico.queries.nearest import nearest, unit_length
from vico.vectors import Floats
from vico_eval.harness.reading import absent, find_files, read_rows
from vico_eval.registry import OwnWordSettings
from vico_eval.task import Benchmark, Embedding, Item, Score, Skipped

TABLE_6 = Path(__file__).with_name("analogies_table6.tsv")
COLUMNS = {
    "a": ["a", "word1"],
    "b": ["b", "word2"],
    "c": ["c", "word3"],
    "answer": ["answer", "d", "word4", "target"],
}


def benchmarks(settings: OwnWordSettings, _: object) -> Iterator[Benchmark | Skipped]:
    if settings.analogies:
        yield Analogies("questions", read_questions(settings.analogies))
        return
    yield Analogies("ViCo Table 6", read_questions(str(TABLE_6)))
    if files := find_files("google-analogies", settings.data):
        yield Analogies("Google", read_questions(files[0]))
    else:
        yield absent("Google", "google-analogies")


class Analogies(Benchmark):
    """An item's words are a, b, c, the answer, and then the wrong candidates, if it names any.
    Otherwise every word is a candidate, except a, b and c."""

    unit = "questions"

    @property
    def needs_all_words(self) -> bool:
        return any(len(item.words) == 4 for item in self.items)

    def score(self, embedding: Embedding, seed: int) -> list[Score]:
        table = unit_length(np.hstack(embedding.parts))
        rows = [[embedding.index[word] for word in item.words] for item in self.items]
        a, b, c = table[np.array([question[:3] for question in rows]).T]
        targets = b - a + c

        right = np.zeros(len(rows), bool)
        is_open = np.array([len(question) == 4 for question in rows])
        for number in np.flatnonzero(~is_open):
            answer, *wrong = table[rows[number][3:]] @ targets[number]
            right[number] = answer > max(wrong)
        open_rows = [rows[number] for number in np.flatnonzero(is_open)]
        right[is_open] = _is_nearest(list(embedding.index), table, targets[is_open], open_rows)

        chance = np.mean([1 / (len(question) - 3) for question in rows])
        reference = None if is_open.any() else ("chance", float(chance))
        return [Score.of("accuracy", np.mean, right, reference=reference)]


def _is_nearest(
    words: Sequence[str], table: Floats, targets: Floats, questions: Sequence[Sequence[int]]
) -> list[bool]:
    """`Paris` and `paris` count as one word, both as an input to leave out and as an answer."""
    plain, rows_of = list(map(normalize, words)), defaultdict(list)
    for row, word in enumerate(plain):
        rows_of[word].append(row)
    inputs = [
        [row for own in question[:3] for row in rows_of[plain[own]]] for question in questions
    ]
    return [
        [plain[row] for row in best] == [plain[question[3]]]
        for question, (best, _) in zip(questions, nearest(table, targets, 1, inputs), strict=True)
    ]


def read_questions(uri: str) -> list[Item]:
    """From a table, or from word2vec's layout: four words a line, under `: section` lines."""
    with open_text(uri) as text:
        lines = [(number, line.strip()) for number, line in enumerate(text, 1)]
    lines = [(number, line) for number, line in lines if line and line[0] not in ":#"]
    if not lines:
        raise VicoError(f"{uri} has no questions.")
    if any(len(re.split(f"[{DELIMITERS}]", line)) >= 4 for _, line in lines):
        rows = read_rows(uri, COLUMNS, {"candidates": ["candidates"]}, lambda cells: all(cells[:4]))
        return list(map(_question, rows))
    for number, line in lines:
        if len(line.split()) != 4:
            raise VicoError(f"{uri}, line {number}: a question is four words, not {line[:80]!r}.")
    return [Item(tuple(line.split()), None) for _, line in lines]


def _question(row: dict[str, str]) -> Item:
    candidates = map(str.strip, re.split("[|,;]", row.get("candidates", "")))
    wrong = [word for word in candidates if normalize(word) not in ("", normalize(row["answer"]))]
    return Item((*(row[name] for name in COLUMNS), *wrong), None)
