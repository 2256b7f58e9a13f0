"""The one spelling under which a label is counted and looked up."""

import unicodedata


def normalize(label: str) -> str:
    """Lower case, composed accents, and single spaces in place of underscores and blanks."""
    return " ".join(unicodedata.normalize("NFC", label.lower()).replace("_", " ").split())
