"""An image that is described more than once, in whatever formats, has each of its pairs once."""

import json
import random
from collections import Counter, defaultdict
from itertools import chain

import numpy as np
import pytest

from spark_jobs.counting.plan import Partitioning
from tests.spark_jobs.exports.test_tools import of
from tests.spark_jobs.naive import json_lines, naive_counts, stored_counts

RED_CUP = {
    "records.jsonl": '{"image_id": "x", "regions": [{"names": ["cup"], "attributes": ["red"]}]}',
    "senses.jsonl": '{"image_id": "x", "regions": '
    '[{"names": ["cup"], "synsets": ["cup.n.01"], "attributes": ["red"]}]}',
    "alias.jsonl": '{"image_id": "x", "regions": [{"names": ["mug"], "attributes": ["red"]}]}',
    "flat.jsonl": '{"image": "x", "label": "cup", "color": "red"}',
    "structs.jsonl": '{"image": "x", "objects": {"label": ["cup"], "color": ["red"]}}',
    "plain.csv": "image,label,color\nx,cup,red",
    "regions.csv": "image,region_id,label,color\nx,7,cup,red",
    "bare.csv": "image,label\nx,cup",
    "caption.csv": "image,caption\nx,A red cup",
    "cvat.xml": '<annotations><image name="x.jpg"><box label="cup">'
    '<attribute name="colour">red</attribute></box></image></annotations>',
}


def test_one_region_in_every_format(counted, write):
    paths = [write(name, content) for name, content in RED_CUP.items()]
    counts = counted(*paths, aliases=write("aliases.csv", "alias,label\nmug,cup"))
    assert stored_counts(counts) == of("red cup")
    assert (counts.words, counts.roles.tolist()) == (["cup", "red"], [[1, 0], [0, 1]])


def test_a_table_given_twice(counted, write):
    table = "image,label,color\n1,cup,red\n1,cup,shiny\n1,fork,red\n1,,blue\n1,,blue\n"
    first, second = write("a.csv", table), write("b.tsv", table.replace(",", "\t"))
    assert stored_counts(counted(first, second)) == stored_counts(counted(first))


def test_the_objects_of_two_records_are_not_matched_by_their_order(counted, write):
    objects = [{"label": "cup", "color": "red"}, {"label": "fork", "color": "grey"}]
    rows = (json.dumps({"image": "x", "objects": its}) for its in (objects, objects[::-1]))
    assert stored_counts(counted(write("a.jsonl", "\n".join(rows)))) == of("red cup, grey fork")


@pytest.mark.parametrize("seed", range(3))
def test_a_pair_counts_as_in_the_description_that_has_it_most(counted, write, seed):
    rng, objects, attributes = random.Random(seed), ["cup", "fork"], ["red", "old", "tall"]

    def description():
        sizes = rng.choices(range(4), k=rng.randrange(5))
        return [([rng.choice(objects)], rng.sample(attributes, size)) for size in sizes]

    files = [[description() for _ in range(30)] for _ in range(3)]
    right, roles = defaultdict(Counter), Counter()
    for descriptions in zip(*files, strict=True):
        right["context"] += naive_counts([list(chain(*descriptions))]).get("context", Counter())
        for name in objects:
            its = [[region for region in one if region[0] == [name]] for one in descriptions]
            roles[name] += max(map(len, its))
            for kind in ("object_attribute", "attribute_attribute"):
                first, second, third = (naive_counts([one]).get(kind, Counter()) for one in its)
                right[kind] += first | second | third
    paths = [write(f"{at}.jsonl", json_lines(images)) for at, images in enumerate(files)]
    counts = counted(*paths, partitioning=Partitioning(500, 500, 200))
    assert stored_counts(counts) == right
    assert counts.roles[:, 0].tolist() == [roles[word] for word in counts.words]
    assert np.array_equal(counts.roles[:, 1], counts.matrix("attribute_attribute").diagonal())
