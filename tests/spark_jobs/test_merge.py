import random

import pytest

from spark_jobs.merge import merge_counts
from spark_jobs.summary import partners, summary
from tests.spark_jobs import naive
from tests.tiny_wordnet import OFFSET
from vico import VicoError
from vico._runtime import memory
from vico.counts import Counts


@pytest.fixture
def merged(tmp_path_factory):
    def run(*batches, **options):
        uris = [batch.manifest.uri for batch in batches]
        return Counts(merge_counts(uris, tmp_path_factory.mktemp("merged"), **options))

    return run


@pytest.mark.parametrize("seed", range(2))
def test_merging_equals_recounting(counted, merged, write, wordnet, seed):
    rng = random.Random(seed)
    paths = []
    for number in range(3):
        labels = [*rng.sample(naive.LABELS, 4), ""]
        images = naive.random_images(rng, labels, labels, 10)
        paths.append(write(f"{number}.jsonl", naive.json_lines(images, 10 * number)))
    imagenet = write("imagenet.csv", f"n{OFFSET['dog.n.01']},4\n")
    lexicon = {"wordnet": wordnet, "synonyms": bool(seed)}

    old = merged(counted(paths[0], imagenet=imagenet, **lexicon), counted(paths[1], **lexicon))
    summed = merged(old, counted(paths[2], **lexicon))
    recounted = counted(*paths, imagenet=imagenet, **lexicon)

    assert summed.words == recounted.words
    assert summed.roles.tolist() == recounted.roles.tolist()
    assert naive.stored_counts(summed) == naive.stored_counts(recounted)
    assert summary(summed.manifest) == summary(recounted.manifest)


def test_nothing_is_counted_twice(counted, merged, write, wordnet):
    first = counted(write("a.csv", "image,object\n1,dog\n2,cat\n"))
    copy = counted(write("copy.tsv", "image\tobject\n2\tcat\n1\tdog\n"))
    overlapping = counted(write("b.csv", "image,object\n2,cow\n3,dog\n"))
    with pytest.raises(VicoError, match=r"both hold .*a\.csv"):
        merged(first, first, separate_images=True)
    with pytest.raises(VicoError, match="the same annotations"):
        merged(first, copy, separate_images=True)
    with pytest.raises(VicoError, match="share 1 image ids, such as '2'"):
        merged(first, overlapping)
    both = merged(first, overlapping, separate_images=True)
    assert naive.stored_counts(both)["context"]["dog", "dog"] == 2
    with pytest.raises(VicoError, match="counted twice"):
        merged(both, copy)
    imagenets = [
        counted(imagenet=write(f"{size}.csv", f"n{OFFSET['dog.n.01']},{size}\n"), wordnet=wordnet)
        for size in (4, 5)
    ]
    with pytest.raises(VicoError, match="both hold ImageNet"):
        merged(*imagenets)


def test_batches_are_told_apart_by_their_counts_and_not_their_totals(counted, merged, write):
    rows = ["1,dog\n1,cat\n2,cow\n2,hen", "1,dog\n1,cow\n2,cat\n2,hen"]
    first, second = (counted(write(f"{n}.csv", f"image,object\n{rows[n]}")) for n in (0, 1))
    both = merged(first, second, separate_images=True)
    assert naive.stored_counts(both)["context"]["dog", "dog"] == 2
    resaved = counted(write("renamed.csv", f"Image;Object\n{rows[0].replace(',', ';')}"))
    with pytest.raises(VicoError, match="the same annotations"):
        merged(both, resaved, separate_images=True)


def test_a_merge_never_replaces_one_of_its_batches(counted, write):
    uris = [counted(write(f"{n}.csv", f"image,object\n{n},dog")).manifest.uri for n in (0, 1)]
    with pytest.raises(VicoError, match="would replace the input"):
        merge_counts(uris, uris[0], overwrite=True)


def test_different_lexicons_are_refused(counted, merged, write, wordnet, taxonomy):
    old, new = (write(f"{number}.csv", f"image,object\n{number},dog\n") for number in (1, 2))
    with pytest.raises(VicoError, match="different --no-wordnet"):
        merged(counted(old), counted(new, wordnet=wordnet))
    other = write("other.csv", "child,parent\ndog,wolf\n")
    with pytest.raises(VicoError, match="different --taxonomy"):
        merged(counted(old, taxonomy=taxonomy), counted(new, taxonomy=other))


def test_inspecting(counted, write):
    rows = "image,object\n1,fork\n1,plate\n1,cup\n2,fork\n2,plate\n3,\n"
    counts = counted(write("a.csv", rows))
    lines = summary(counts.manifest).splitlines()
    assert lines[3].split() == ["context", "3", "9", "13"]
    assert "Left out attribute_attribute: the sources have no attributes." in lines
    assert "Dropped images with no usable label: 1." in lines
    assert partners(counts, "Fork", 5) == {"context": [("plate", 2), ("cup", 1)]}
    with pytest.raises(VicoError, match=r"no word 'forc'\. Close: 'fork'"):
        partners(counts, "forc", 5)


def test_a_merge_that_cannot_fit_in_memory_is_refused(counted, write, tmp_path, monkeypatch):
    uris = [
        counted(
            write(f"{image}.csv", f"image,object\n{image},a\n{image},b\n"), no_wordnet=True
        ).manifest.uri
        for image in "xy"
    ]
    monkeypatch.setattr(memory, "total_bytes", lambda: 50)
    with pytest.raises(VicoError, match=r"Merging these counts needs.*in one job"):
        merge_counts(uris, tmp_path / "merged")
