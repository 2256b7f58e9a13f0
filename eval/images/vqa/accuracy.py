"""VQA's official accuracy, with its normalisation of answers."""

import re
from collections.abc import Sequence
from functools import cache

FULL_AGREEMENT = 3  # An answer is wholly right if so many people gave it.

_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_ARTICLES = ("a", "an", "the")
_NUMBERS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905
# Each stands for its spellings with one apostrophe missing.
_CONTRACTIONS = """
    ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't hadn't've hasn't
    haven't he'd he'd've he's how'd how'll how's isn't it'd it'd've it'll ma'am mightn't
    mightn't've might've mustn't must've needn't not've o'clock oughtn't 'ow's'at shan't she'd've
    should've shouldn't shouldn't've somebody'd somebody'd've somebody'll somebody's someone'd
    someone'd've someone'll someone's something'd something'd've something'll that's there'd
    there'd've there're there's they'd they'd've they'll they're they've 'twas wasn't we'd've we've
    weren't what'll what're what's what've when's where'd where's where've who'd who'd've who'll
    who's who've why'll why're why's won't would've wouldn't wouldn't've y'all y'all'll y'all'd've
    you'd you'd've you'll you're you've
""".split()  # noqa: SIM905
_SPELLINGS = {
    word[:at] + word[at + 1 :]: word
    for word in _CONTRACTIONS
    for at, letter in enumerate(word)
    if letter == "'"
} | {"none": "0", **{word: str(number) for number, word in enumerate(_NUMBERS)}}


def accuracy(answer: str, people: Sequence[str]) -> float:
    """The mean over each way to leave one person out. If all agree, spelling must match too."""
    answer, people = _trimmed(answer), list(map(_trimmed, people))
    if len(set(people)) > 1:
        answer, people = normalised(answer), list(map(normalised, people))
    return accuracy_of(people.count(answer), len(people))


@cache
def accuracy_of(agreeing: int, people: int) -> float:
    if people == 1:  # as in DAQUAR
        return agreeing
    without_one_of_them = agreeing * min(agreeing - 1, FULL_AGREEMENT)
    without_another = (people - agreeing) * min(agreeing, FULL_AGREEMENT)
    return (without_one_of_them + without_another) / people / FULL_AGREEMENT


@cache
def normalised(answer: str) -> str:
    answer = _trimmed(answer)
    has_thousands = re.search(r"\d,\d", answer)
    # A mark that parts no words, anywhere in the answer, is dropped. Otherwise it is a space.
    spaces = {
        ord(mark): "" if has_thousands or f" {mark}" in answer or f"{mark} " in answer else " "
        for mark in _MARKS
    }
    words = re.sub(r"\.(?!\d)", "", answer.translate(spaces)).lower().split()
    return " ".join(_SPELLINGS.get(word, word) for word in words if word not in _ARTICLES)


def _trimmed(answer: str) -> str:
    return answer.replace("\n", " ").replace("\t", " ").strip()
