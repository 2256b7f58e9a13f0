"""The caption reader against the phrases that people marked in Flickr30k Entities.

python -m benchmarks.captions annotations.zip [--part tuning]
"""

import argparse
import re
import zlib
from collections import Counter

from vico.io.file_tree import files_under
from vico.lexicon.english.captions import objects_in, singular

_MARKED = re.compile(r"\[/EN#\S+ ([^\]]*)\]")


def marked_captions(uri: str, part: str) -> list[str]:
    """The rules were written on one half of the images, and are scored on the other."""
    return [
        line
        for path, file in files_under(uri).items()
        if (image := re.search(r"Sentences/(\d+)\.txt$", path))
        and zlib.crc32(image[1].encode()) % 2 == (part == "test")
        for line in file.read().decode().splitlines()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entities", help="Flickr30k Entities, as a folder or zip")
    parser.add_argument("--part", choices=["tuning", "test"], default="test")
    arguments = parser.parse_args()
    marked = marked_captions(arguments.entities, arguments.part)
    captions = [_MARKED.sub(r"\1", line) for line in marked]
    # A marked phrase's head is taken to be its last word. Pronouns count too, and are never found.
    truth = Counter(
        (number, singular(phrase.lower().split()[-1]))
        for number, line in enumerate(marked)
        for phrase in _MARKED.findall(line)
    )
    found = Counter((number, head.split()[-1]) for number, head, _ in objects_in(captions))
    right = (truth & found).total()
    print(f"{len(captions):,} captions, {truth.total():,} phrases")
    print(f"precision {right / found.total():.3f}, recall {right / truth.total():.3f}")


if __name__ == "__main__":
    main()
