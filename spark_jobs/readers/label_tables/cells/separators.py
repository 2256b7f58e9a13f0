"""Telling lists from labels that hold a comma, and both from sentences, by a column's cells."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from spark_jobs.readers.label_tables.cells.labels import WIDE_FORMS

MARKS = "\n\t|;,"  # the one that is least likely within a label comes first
_SHARE = 0.1  # of distinct cells, past which a mark is no accident
_NARROW = {ord(wide): mark for mark, forms in WIDE_FORMS.items() for wide in forms}
_NO_SEPARATOR = re.compile(r'\\[,;|]|&#?\w+;|"[^"]*"')
_THOUSANDS = re.compile(r"(?<![\d,])\d{1,3}(,\d{3})+(?![\d,])(?= ?[^\s,])")  # as in 1,000 pieces
_SENTENCE = re.compile(
    r"^(an?|the|there|this|two) (\w+ ){2}\w|^(an?|the) \w+ \w+[.!]$|(\w+ ){3}\w+ ?[.!?]$|。"
    r"|(?=(\w+ ){4}\w)(\w+ )+?(an?|the|is|are|in|on|with|at|its|his|her|their) \w"
)


class Verdict(NamedTuple):
    separators: tuple[str, ...]
    doubt: tuple[str, str] | None = None  # a mark that may be a separator or not, and a cell


def judge(cells: Sequence[str], is_plural: bool, is_long: bool) -> Verdict:
    """`cells` are distinct. `is_long` says that an image's labels are already on several rows."""
    text = "".join(cells).translate(_NARROW)
    if not (marks := [mark for mark in MARKS if mark in text]):
        if "::" in text and (column := _Column(cells, "::")).share >= _SHARE:
            # It may also join a label to its kind, as in `animal::dog`.
            return (
                Verdict(("::",)) if column.are_free else Verdict((), ("::", column.example(cells)))
            )
        return _judge_spaces(cells, is_plural) if " " in text and not is_long else Verdict(())
    parts = [_NO_SEPARATOR.sub("x", cell.translate(_NARROW)).lower().strip() for cell in cells]
    commonest = max(marks, key=lambda mark: sum(mark in part for part in parts))
    found: list[str] = []
    for mark in marks:
        has_thousands = mark == "," and any(map(_THOUSANDS.search, parts))
        if has_thousands:
            parts = [_THOUSANDS.sub("1000", part) for part in parts]
        column = _Column(parts, mark)
        if not column.joined:
            continue
        is_expected = is_plural and not found and mark == commonest
        is_common = column.share > 0.5 and (is_expected or not (is_long or found))
        is_tight = column.mostly(lambda items: any(item[:1].strip() for item in items[1:]))
        if (
            (column.are_free and (is_plural or not is_long or len(column.joined) > 2))
            or (is_expected and not is_long and not column.look_like_names)
            or ((mark != "," or is_tight) and (column.share >= _SHARE or is_expected))
            or (is_common and column.recur)
        ):
            found.append(", " if has_thousands and not is_tight else mark)
            parts = list(column.seen)
        elif (is_common and len(column.joined) > 1) or (is_expected and not is_long):
            return Verdict((), (mark, column.example(cells)))
    return Verdict(tuple(found))


def sentence_among(cells: Sequence[str]) -> str | None:
    """One of the cells, if most are sentences."""
    sentences = [
        cell
        for cell in cells
        if (" " in cell or "。" in cell) and _SENTENCE.search(cell[:300].lower().strip())
    ]
    return sentences[0] if 2 * len(sentences) > len(cells) else None


def _judge_spaces(cells: Sequence[str], is_plural: bool) -> Verdict:
    """Spaces divide hashtags, numbers, and tags that have underscores for their own spaces."""
    column = _Column([" ".join(cell.lower().split()) for cell in cells], " ")
    if column.share < 3 * _SHARE:
        return Verdict(())
    signs = Counter(
        item for items in column.joined for item in set(items) if re.fullmatch(r"[/>+•·]+", item)
    )
    for sign, times in signs.most_common(1):
        if 2 * times > len(column.joined):  # as in `cup / fork`, where spaces divide nothing
            doubt = (sign, next(cell for cell in cells if sign in cell))
            return Verdict((), doubt if is_plural and sign != ">" else None)
    has_underscores = any("_" in item for items in column.joined for item in items)
    if column.mostly(lambda items: all(re.fullmatch(r"#\w+|\d+", item) for item in items)) or (
        has_underscores and (is_plural or (column.recur and column.share > 0.5))
    ):
        return Verdict((" ",))
    is_likely = column.are_free or (is_plural and column.recur and column.share > 0.5)
    is_doubtful = is_likely and len(column.joined) > (0 if is_plural else 2)
    return Verdict((), (" ", column.example(cells)) if is_doubtful else None)


class _Column:
    """Distinct cells, as they would be if a mark divided them."""

    def __init__(self, cells: Sequence[str], mark: str) -> None:
        lists = [cell.strip(mark + " ").split(mark) for cell in cells]
        self.mark, self.joined = mark, [items for items in lists if len(items) > 1]
        self.share = len(self.joined) / max(1, len(lists))
        self.seen = Counter(
            item for items in lists for item in dict.fromkeys(map(str.strip, items))
        )
        self.first = {items[0].strip() for items in lists}

    def mostly(self, test: Callable[[list[str]], bool]) -> bool:
        return 2 * sum(map(test, self.joined)) > len(self.joined)

    @property
    def recur(self) -> bool:
        """Whether the items are met in other cells too, as the parts of `tench, Tinca` are not."""
        movable = self.first & {item.strip() for items in self.joined for item in items[1:]}
        weight = {item: (count > 1) + (item in movable) for item, count in self.seen.items()}
        return self.mostly(lambda items: 2 * sum(weight[i.strip()] for i in items) > len(items))

    @property
    def are_free(self) -> bool:
        """Whether they also stand alone or first, unlike the end of `townscape, distant`."""
        return self.mostly(
            lambda items: all(i.strip() in self.first and self.seen[i.strip()] > 1 for i in items)
        )

    @property
    def look_like_names(self) -> bool:
        """Whether there is enough to judge by, and most cells are whole, and items seldom recur."""
        return len(self.joined) >= 50 and self.share < 0.5 and not self.recur

    def example(self, cells: Sequence[str]) -> str:
        return next(
            (cell for cell in cells if self.mark in cell.translate(_NARROW).strip()), cells[0]
        )
