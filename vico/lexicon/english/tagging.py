"""Parts of speech, as one letter a word, so that regular expressions can read whole batches.

A word first gets its likeliest tag in the lexicon of Brill's tagger, which TextBlob ships.
Rules then settle, by their neighbours, the words that can be nouns or verbs.

    N noun     S plural noun   J adjective   R adverb   V verb   G verb in -ing   E participle
    A a, each  D the, his      C two, many   ' 's       W who    X is, has, can
    P in, on   O of            T to          & and, or  , comma  . anything else

Before the rules, n, s and g are nouns that can be verbs (ride, rides, building), and v and z are
verbs that can be nouns (bear, stands).
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from textblob.en import lexicon

_PENN_OF_WORD: dict[str, str] = dict(lexicon.items())  # Its own lazy loading is not thread-safe.
_PENN_OF_TAG = {
    "N": "NN NNP FW",
    "S": "NNS NNPS",
    "J": "JJ JJR JJS",
    "R": "RB RBR RBS",
    "v": "VB VBP",
    "z": "VBZ",
    "G": "VBG",
    "E": "VBN VBD",
    "D": "DT PDT PRP$ WP$",
    "C": "CD",
    "W": "PRP WP WDT WRB EX",
    "X": "MD",
    "P": "IN RP",
    "&": "CC",
}
# The lexicon was made from newspapers. Captions use these words otherwise.
_WORDS_OF_TAG = {
    "A": "a an another each every one this",
    "C": "many several few multiple numerous various both these those",
    "D": "her other same own such more most only",
    "'": "'s",
    "W": "that others something anything everything nothing",
    "P": "like near next past along alongside around across down up inside outside underneath"
    " beside behind beneath atop opposite nearby towards amidst amongst whilst while close",
    "O": "of",
    "T": "to",
    "&": "& /",
    ",": ",",
    "X": "is are was were be been being has have had do does did",
    "J": "tan teal beige maroon turquoise silver gold navy khaki neon blonde plaid",
    "N": "top sink bear remote sled net concrete clothing building ceiling railing awning frosting"
    " bedding",
    "n": "stick ski skateboard surf paddle drink swing bike skate",
    "S": "bears leaves sinks",
    "s": "skis skateboards surfs paddles drinks swings bikes skates",
    "R": "together outdoors indoors",
}
_TAG_OF_PENN = {penn: tag for tag, penns in _PENN_OF_TAG.items() for penn in penns.split()}
_TAG_OF_WORD = {word: tag for tag, words in _WORDS_OF_TAG.items() for word in words.split()}
_TAG_OF_ENDING = {"ing": "G", "ed": "E", "ly": "R", "ish": "J", "ful": "J", "less": "J", "ss": "N"}
_LONGEST_WORD = 40

# Applied in order. Each gives a new tag to what it matches, less the group at its start.
_RULES = {
    r"(?<=[ADCJ'PO.])()v(?![ADC])": "N",  # a bear
    r"(?<=[DCJ'PO])()z": "S",  # the stands
    r"([ADO']J{0,3})[gG](?![JNSnsvz])": "N",  # a painting
    r"(?<=PJ)()[gG](?=[ADCP])": "V",  # in red jumping over
    r"(?<=[AD])()R(?=[OP.,])": "N",  # on its back
    r"(?<=[ADCJ'])()[gG]": "J",  # a smiling man
    r"(?<=[ADCJ'PO.])()E(?=[JNSnsvz])": "J",  # a parked car
    r"(?<=[AD])()J(?=[PTOXGVz.W]|s[AD])": "N",  # a male in a hat
    r"(?<=[TWXR])()[nsvz](?=[ADC])": "V",  # to ride a bike
    r"(?<=[^P]T)()n(?=P)": "V",  # to leap over
    r"([AD]J{0,3})E(?=[PTX.])": "N",  # a small moped on a road
    r"(?<=[WR])()[snvz]": "V",  # who rides
    r"(A[JRE,&]{0,6}[NnJ]{0,3}[Nn])[sz]": "V",  # a man rides
    r"(\.D?[JE,&]{0,6}[Nn]{1,2})s(?=[PTRG])": "V",  # the dog jumps over
    r"(?<=[NnSs&,])()[sz](?=[ADC])": "V",  # man rides a bike
    r"(?<=[Ss])()[nv]": "V",  # dogs play
    r"(?<=[Nn&,])()[nv](?=[AD])": "V",  # men sit and drink a beer
    r"(\.[AD]?J{0,3}[Nn]&[AD]?J{0,3}[Nn])n": "V",  # a man and a woman smile
    r"(?<=V&)()[ns]": "V",  # runs and jumps
    r"(?<=[Nn])()v(?=[.XGOVz])": "N",  # a wrist watch
}
_COMPILED = [(re.compile(pattern), rf"\1{tag}") for pattern, tag in _RULES.items()]
_UNSETTLED = str.maketrans("nsgvz", "NSGVV")


def tags_of(words: Iterable[str]) -> str:
    """Of lower-case words and punctuation. Any number of sentences may follow one another."""
    tags = "".join(map(_likeliest_tag, words))
    for pattern, tag in _COMPILED:
        tags = pattern.sub(tag, tags)
    return tags.translate(_UNSETTLED)


def is_function_word(word: str) -> bool:
    return _likeliest_tag(word) in "ADC'WXPOT&"


@lru_cache(maxsize=1 << 18)
def _likeliest_tag(word: str) -> str:
    if word in _TAG_OF_WORD:
        return _TAG_OF_WORD[word]
    if not 1 < len(word) <= _LONGEST_WORD or not re.sub("[-']", "", word).isalpha():
        return "C" if word.isdigit() else "."
    penn = _PENN_OF_WORD.get(word) or _PENN_OF_WORD.get(word.title())
    if not penn and "-" in word:  # red-haired, t-shirt
        last = _likeliest_tag(word.rpartition("-")[2]).upper()
        return {"N": "N", "V": "N", "S": "S", "Z": "S"}.get(last, "J")
    if not penn or penn.startswith("NNP"):
        endings = (tag for ending, tag in _TAG_OF_ENDING.items() if word.endswith(ending))
        tag = next(endings, "S" if word.endswith("s") else "N")
    else:
        tag = _TAG_OF_PENN.get(penn.partition("|")[0], ".")
    if tag == "N" and word.endswith("ing"):
        return "g" if re.search("[aeiouy]", word[:-3]) else "N"  # not a swing
    if tag == "S" and word.endswith("s"):
        return "s" if _is_verb(re.sub("e?s$", "", re.sub("ies$", "ys", word))) else "S"
    return "n" if tag == "N" and _is_verb(word.removesuffix("e")) else tag


def _is_verb(stem: str) -> bool:
    forms = (f"{stem}{ending}" for ending in ("ing", "ed", f"{stem[-1:]}ing", f"{stem[-1:]}ed"))
    return any(_PENN_OF_WORD.get(form, "").startswith("VB") for form in forms)
