"""Whatever the partitioning, the order of records and the layout, counts equal the plain loops."""

import io
import json
import random
from collections import Counter
from itertools import product

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spark_jobs.counting.plan import Partitioning
from spark_jobs.inputs import InputFile, InputKind
from spark_jobs.readers import records, splits, visual_genome
from tests.spark_jobs import naive
from tests.tiny_wordnet import OFFSET, SYNSETS

NOUNS = [name for name in SYNSETS if ".n." in name]


def random_partitioning(rng):
    split_bytes = rng.randint(1500, 8000)
    return Partitioning(
        split_bytes, split_bytes, rng.choice([60, 200, 10**6]), rng.randint(400, 3000)
    )


def shuffled(rng, items):
    return rng.sample(list(items), len(items))


def write_visual_genome(rng, write, images):
    objects, attributes = [], []
    for image_id, regions in enumerate(images):
        plain = [
            {"object_id": number, "names": ["x"], "synsets": synsets}
            for number, (synsets, _) in enumerate(regions)
        ]
        described = [entry | {"attributes": r[1]} for entry, r in zip(plain, regions, strict=True)]
        objects.append({"image_id": image_id, "objects": shuffled(rng, plain)})
        attributes.append({"attributes": shuffled(rng, described), "image_id": image_id})
    for name, content in {"objects": objects, "attributes": attributes}.items():
        style = {"indent": rng.choice([None, 1]), "sort_keys": rng.random() < 0.5}
        write(f"vg/{name}.json", json.dumps(shuffled(rng, content), **style))
    return write("vg/attribute_synsets.json", naive.ATTRIBUTE_SYNSETS).rpartition("/")[0]


def write_labels(rng, write, images):
    """Scatter the regions of each image over three files of three layouts."""
    lines, nested, rows = [], [], ["image,region,object,attribute\n"]
    for image_id, regions in enumerate(images):
        # A pair that is in two descriptions is a repeat, so the table has all of its regions.
        times = Counter(pair for region in regions for pair in set(product(*region)))
        for number, (names, attributes) in enumerate(regions):
            record = {"image_id": image_id, "regions": [{"names": names, "attributes": attributes}]}
            is_shared = any(times[pair] > 1 for pair in product(names, attributes))
            layout = 2 if is_shared else rng.randrange(3)
            if layout == 0:
                lines.append(json.dumps(record | {"image_id": str(image_id)}) + "\n")
            elif layout == 1:
                nested.append(record)
            else:
                rows += [f"{image_id},{number},{name},\n" for name in names]
                rows += [f"{image_id},{number},,{attribute}\n" for attribute in attributes]
    parquet = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(shuffled(rng, nested)), parquet, row_group_size=7)
    return (
        write("a.jsonl", "".join(shuffled(rng, lines))),
        write("b.parquet", parquet.getvalue()),
        write("c.csv", "".join(rows[:1] + shuffled(rng, rows[1:]))),
    )


@pytest.mark.parametrize("seed", range(12))
def test_all_sources_in_one_job_equal_the_papers_loops(
    counted, write, wordnet, taxonomy, seed, request
):
    if seed >= 10:  # the earlier ones run in this process
        request.getfixturevalue("spark")
    rng = random.Random(seed)
    scenes = naive.random_images(rng, NOUNS, [*naive.ATTRIBUTE_SYNSETS, "unknown"], 25)
    labelled = naive.random_images(rng, naive.LABELS, naive.LABELS)
    photos = rng.choices(NOUNS, k=30)
    if seed % 2:
        listing = [f"n{OFFSET[name]}_{number}.JPEG\n" for number, name in enumerate(photos)]
    else:
        listing = [f"n{OFFSET[name]},{count}\n" for name, count in Counter(photos).items()]

    counts = counted(
        *write_labels(rng, write, labelled),
        visual_genome=write_visual_genome(rng, write, scenes),
        imagenet=write("imagenet.txt", "".join(listing)),
        wordnet=wordnet,
        words="paper",
        taxonomy=taxonomy,
        partitioning=random_partitioning(rng),
    )

    synsets = naive.ATTRIBUTE_SYNSETS
    resolved = [[(o, [synsets[x] for x in a if x in synsets]) for o, a in rs] for rs in scenes]
    lineages = map(naive.synset_lineage, photos)
    own = naive.naive_label_counts(labelled)
    expected = naive.naive_counts(resolved, naive.synset_words, lineages, into=own)
    assert naive.stored_counts(counts) == expected
    assert counts.words == sorted({word for pairs in expected.values() for word, _ in pairs})
    for name, pairs in expected.items():
        described = counts.manifest.statistics["types"][name]
        assert described["words"] == len({word for word, _ in pairs})
        assert (described["entries"], described["sum"]) == (len(pairs), pairs.total())


@pytest.mark.parametrize("seed", range(40))
def test_splits_hold_each_record_once(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(splits, "BLOCK_BYTES", rng.randint(1, 400))
    monkeypatch.setattr(splits, "_LOOK_AHEAD_BYTES", rng.randint(1, 50))
    traps = ['},{"image_id": 1, "objects": [{', "\\", "]}, {", "a\nb"]
    region = {"attributes": traps, "id": 1, "names": traps}
    key = rng.choice(["objects", "attributes"])
    images = [{"id": n, "url": "a,b", key: [region] * rng.randrange(3)} for n in range(30)]
    if is_array := seed % 2:
        text = json.dumps(images, indent=rng.choice([None, 2]), sort_keys=rng.random() < 0.5)
    else:
        text = rng.choice(["\n", "\r\n", "\n\n"]).join(map(json.dumps, images))
    boundary = visual_genome._BEFORE_IMAGE if is_array else records._LINE_END
    file = InputFile(InputKind.ANNOTATIONS, "file", len(text), 0)
    starts = [0, *sorted(rng.sample(range(1, len(text)), rng.randrange(60)))]

    found = []
    for start, end in zip(starts, [*starts[1:], float("inf")], strict=True):
        split = splits.FileSplit(file, 0, start, end)
        for offset, block, is_last in splits.blocks(io.BytesIO(text.encode()), split, boundary):
            if is_array:
                found += json.loads(b"[" * bool(offset) + block + b"]" * (not is_last))
            else:
                found += map(json.loads, filter(None, block.splitlines()))
    assert found == images


def test_a_record_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(splits, "MAX_RECORD_BYTES", 1 << 20)
    split = splits.FileSplit(InputFile(InputKind.ANNOTATIONS, "file", 0, 0))
    with pytest.raises(splits.VicoError, match="limit of 1 MB"):
        list(splits.blocks(io.BytesIO(b"x" * (10 << 20)), split, records._LINE_END))
