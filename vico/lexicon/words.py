"""The one spelling under which a label is counted and looked up."""

import re
import unicodedata

_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_DIRECTION_MARKS = [0x61C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
INVISIBLE = dict.fromkeys([*map(ord, "\0\u00ad\u200b\u2060\ufeff"), *_DIRECTION_MARKS])
_PLAIN = _FULL_WIDTH_TO_ASCII | INVISIBLE


def normalize(label: str) -> str:
    """Lower case, composed accents, and single spaces in place of underscores and blanks."""
    if not label.isascii() or "\0" in label:
        label = unicodedata.normalize("NFC", label.translate(_PLAIN).lower())
    return " ".join(label.lower().replace("_", " ").split())


def lemma_of(synset_name: str) -> str:
    return re.sub(r"\.[nvasr]\.\d+$", "", synset_name).replace(" ", "_")


def shown(word: str) -> str:
    """Words come from users' files; control characters in them must not reach the terminal."""
    return word if word.isprintable() else repr(word)
