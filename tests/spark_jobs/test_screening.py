"""Aliases, exclusions and the least confidence, which apply to every layout."""

import random

import pyarrow as pa
import pytest

from spark_jobs.counting.plan import read_mentions
from spark_jobs.readers.hashing import hashed
from spark_jobs.settings import CountSettings
from tests.spark_jobs.naive import json_lines, naive_counts, stored_counts
from vico import VicoError

TABLE = "image,object,attribute\n1,Hob,grey\n1,stove,gray\n1,=sum,\n2,hotplate,\n2,Shot 2/6,dim\n"
ALIASES = "alias,label,score\nhob,Hotplate,0.9\nhotplate,stove,1\ngrey,gray,1\n'=sum,pan,1\n"
CLEAN = [[(["stove"], ["gray"]), (["pan"], [])], [(["stove"], [])]]


def test_aliases_and_exclusions_give_the_counts_of_a_cleaned_file(counted, write):
    records = [
        [(["hob"], ["grey", "shot in"]), (["=sum"], [])],
        [(["hotplate"], []), (["shot 2/6"], ["dim"])],
    ]
    options = {"aliases": write("aliases.csv", ALIASES), "exclude": "SHOT *"}
    for path in (write("a.csv", TABLE), write("a.jsonl", json_lines(records))):
        counts = counted(path, **options)
        assert stored_counts(counts) == naive_counts(CLEAN)
        dropped = counts.manifest.statistics["dropped"]
        assert dropped["labels that --exclude names"]["examples"]["shot 2/6"] == 1
    settings = CountSettings(annotations=path, no_wordnet=True, **options)
    labels = {label for rows in read_mentions(settings) for label in rows["label"].to_pylist()}
    assert "stove" in labels
    assert "hob" not in labels


@pytest.mark.parametrize(
    ("rows", "message"),
    [("a,b\nb,c\nc,a", "in a circle"), ("a,b\na,c", "both 'b' and 'c'"), ("a,", "empty cell")],
)
def test_aliases_that_name_no_one_label_are_refused(counted, write, rows, message):
    with pytest.raises(VicoError, match=message):
        counted(write("a.csv", TABLE), aliases=write("aliases.csv", f"alias,label\n{rows}"))


def test_a_hash_depends_on_its_text_alone():
    rng = random.Random(0)
    texts = ["".join(rng.choices("a\0é", k=rng.randrange(20))) for _ in range(2000)]
    hashes = hashed(pa.array(texts)).tolist()
    assert len(set(hashes)) == len(set(texts)) == len(set(zip(texts, hashes, strict=True)))
    assert hashed(pa.array(texts)[5:9]).tolist() == hashes[5:9]
    assert hashed(pa.array([""])).tolist() == [hashes[texts.index("")]]
