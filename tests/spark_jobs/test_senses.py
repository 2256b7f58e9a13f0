"""The default vocabulary: whole labels, their senses, and the lemmas that are tied to those."""

import random
import shutil

import pytest

import vico
from spark_jobs.counting.plan import Partitioning
from spark_jobs.merge import merge_counts
from spark_jobs.summary import partners
from tests.spark_jobs import naive
from tests.tiny_wordnet import OFFSET, SYNSETS, write_wordnet
from vico.counts import Counts
from vico.lexicon.ties import PRIOR_USES, SOFTENING

SYNSET_OF = {"dog": "dog.n.01", "mice": "mouse.n.01", "old sign": "sign.n.01", "bat": "bat.n.03",
             "traffic light": "dog.n.01", "wetsuit": "", "signs": "sign.n.01"}  # fmt: skip
SINGULAR = {"mice": "mouse", "signs": "sign"}


@pytest.fixture
def genome(write):
    def folder(name, images, first_id=0):
        def region(number, names, attributes):
            synsets = [SYNSET_OF[names[0]]] if SYNSET_OF[names[0]] else []
            return {
                "object_id": number,
                "names": names[:1],
                "synsets": synsets,
                "attributes": attributes,
            }

        records = [
            {"image_id": image, "objects": [region(at, *one) for at, one in enumerate(regions)]}
            for image, regions in enumerate(images, first_id)
        ]
        write(f"{name}/attribute_synsets.json", naive.ATTRIBUTE_SYNSETS)
        return write(f"{name}/objects.json", records).removesuffix("/objects.json")

    return folder


def random_scenes(seed):
    return naive.random_images(random.Random(seed), [*SYNSET_OF], [*naive.ATTRIBUTE_SYNSETS, "2"])


def table(images):
    rows = (f"{number},{label}\n" for number, labels in enumerate(images) for label in labels)
    return "image,object\n" + "".join(rows)


def test_visual_genome_is_counted_as_typed_with_plurals_joined(counted, genome, wordnet):
    images = random_scenes(0)
    counts = counted(visual_genome=genome("vg", images), wordnet=wordnet)
    stored = naive.stored_counts(counts)
    hypernyms = stored.pop("object_hypernym")
    typed = [[([SINGULAR.get(o[0], o[0])], a) for o, a in regions] for regions in images]
    assert stored == naive.naive_counts(typed)
    for label, ancestor in [
        ("mouse", "living thing"),
        ("old sign", "sign"),
        ("traffic light", "sign"),
    ]:
        assert hypernyms[label, ancestor] == stored["context"][label, label]
    assert ("traffic light", "canine") not in hypernyms  # The phrase outranks a wrong map.
    assert ("red", "ruddy") in hypernyms
    assert not {"living", "friend", "traffic"} & set(counts.words)
    assert "objects with no synset" not in counts.manifest.statistics["dropped"]


def test_a_lone_plural_among_attributes_joins_its_singular(counted, genome, wordnet):
    folder = genome("vg", [[(["dog"], ["signs", "with signs"])]])
    words = counted(visual_genome=folder, wordnet=wordnet).words
    assert {"sign", "signs", "with sign", "with signs"} & set(words) == {"sign", "with signs"}


def test_a_word_is_tied_to_its_senses_by_use(counted, write, wordnet):
    region = {"names": ["bat"], "synsets": ["bat.n.03"]}
    records = [{"image_id": number, "regions": [region]} for number in range(1000)]
    imagenet = write("imagenet.csv", f"n{OFFSET['bat.n.02']},1000\n")
    counts = counted(write("a.json", records), imagenet=imagenet, wordnet=wordnet)
    pairs = naive.stored_counts(counts)["object_hypernym"]
    assert pairs["bat", "tool"] == pairs["bat.n.02", "animal"] == 1000
    assert pairs["bat", "animal"] < 1000 * (PRIOR_USES / 1000) ** SOFTENING
    assert counts.senses["bat.n.03"] == "bat"
    assert (
        partners(counts, "bats", 3) == partners(counts, "bat.n.03", 3) == partners(counts, "bat", 3)
    )
    assert counts.senses["bat.n.02"] == counts.senses[f"n{OFFSET['bat.n.02']}"] == "bat.n.02"


def test_a_label_in_two_senses_stands_for_neither(counted, write, wordnet):
    senses = ["bat.n.03"] * 500 + ["bat.n.02"] * 20
    records = [
        {"image_id": number, "regions": [{"names": ["bat"], "synsets": [sense]}]}
        for number, sense in enumerate(senses)
    ]
    counts = counted(write("a.json", records), wordnet=wordnet)
    assert "bat" not in counts.senses.values()


@pytest.mark.parametrize(("company", "sense"), [("tool", "bat.n.03"), ("pet", "bat.n.02")])
def test_company_picks_the_sense(counted, write, wordnet, company, sense):
    others = [["sign", "traffic light"], ["kid", "otter"], ["x", "y"]]
    counts = counted(write("a.csv", table([["bat", company], *others] * 5)), wordnet=wordnet)
    assert [name for name in counts.senses if name.startswith("bat.")] == [sense]


def test_a_lemma_does_not_hide_the_label_whose_plural_it_is(counted, write, tmp_path, monkeypatch):
    monkeypatch.setitem(SYNSETS, "thing.n.01", (["thing", "dogs", "bats"], 26, []))
    wordnet = str(write_wordnet(tmp_path / "plurals"))
    counts = counted(write("a.csv", table([["dog", "sign"]])), wordnet=wordnet)
    assert {"dogs", "bats"} & set(counts.words) == {"bats"}


def test_a_label_may_name_its_synset(counted, write, wordnet):
    labels = ["bat.n.03", f"n{OFFSET['dog.n.01']}"]
    pairs = naive.stored_counts(counted(write("a.csv", table([labels])), wordnet=wordnet))
    assert pairs["object_hypernym"][labels[0], "tool"] == 1
    assert pairs["object_hypernym"][labels[1], "canine"] == 1


def test_a_merge_chooses_senses_anew(counted, genome, write, wordnet, taxonomy, tmp_path):
    early, late = random_scenes(1), random_scenes(2)
    own = write("a.csv", table([["bat", "pet"], ["dog", "red car"]]))
    lexicon = {"wordnet": wordnet, "taxonomy": taxonomy}
    batches = [
        counted(visual_genome=genome("early", early), **lexicon),
        counted(visual_genome=genome("late", late, len(early)), **lexicon),
        counted(own, taxonomy=taxonomy),
    ]
    merged = Counts(merge_counts([batch.manifest.uri for batch in batches], tmp_path / "merged"))
    tiny = Partitioning(100, 500, 40, 50)
    whole = counted(own, visual_genome=genome("all", early + late), partitioning=tiny, **lexicon)
    assert (merged.words, merged.senses) == (whole.words, whole.senses)
    assert naive.stored_counts(merged) == naive.stored_counts(whole)


def test_a_merge_follows_the_new_company_with_a_moved_wordnet(counted, write, wordnet, tmp_path):
    others = [["sign", "traffic light"], ["kid", "otter"], ["x", "y"]]
    copy = str(shutil.copytree(wordnet, tmp_path / "wordnet"))
    early = counted(write("a.csv", table([["bat", "pet"], *others])), wordnet=copy)
    late = counted(write("b.csv", table([["bat", "tool"], *others] * 9)), wordnet=copy)
    shutil.rmtree(copy)
    uris = [early.manifest.uri, late.manifest.uri]
    merged = Counts(merge_counts(uris, tmp_path / "m", separate_images=True, wordnet=wordnet))
    assert "bat.n.02" in early.senses
    assert "bat.n.02" not in merged.senses


def test_the_two_vocabularies_do_not_merge(counted, write, wordnet, tmp_path):
    first = counted(write("a.csv", "image,object\n1,dog\n"), wordnet=wordnet)
    second = counted(write("b.csv", "image,object\n2,dog\n"), wordnet=wordnet, words="paper")
    with pytest.raises(vico.VicoError, match="different --words"):
        merge_counts([first.manifest.uri, second.manifest.uri], tmp_path / "merged")


def test_the_papers_recipe_counts_the_papers_words_unless_told(wordnet):
    quick = {"wordnet": wordnet, "recipe": "paper", "steps": 2, "dim": 2, "type_dim": 2}
    assert "living" in vico.fit([["dog", "sign"]], **quick)
    assert "living" not in vico.fit([["dog", "sign"]], words="labels", **quick)


def test_real_labels_get_the_senses_that_their_company_implies(real_data):
    counts = vico.count(
        real_data / "labels/coco2017-train.tsv.gz",
        separator=",",
        wordnet=real_data / "wordnet/wordnet.zip",
    )
    meant = {"mouse.n.04": "mouse", "hotdog.n.02": "hot dog", "ski.n.01": "skis"}
    assert {sense: counts.senses.get(sense) for sense in meant} == meant
    row = counts.row("object_hypernym", counts.words.index("potted plant"))
    assert row[counts.words.index("organism")]
    assert not {"rodent", "industrial plant"} & set(counts.words)


def test_real_attributes_get_the_lines_of_what_they_look_like(counted, write, real_data):
    mapped = {"white": "white.a.01", "orange": "orange.s.01", "concrete": "concrete.a.01",
              "lime orange": "linden.n.02", "long": "long.a.02"}  # fmt: skip
    wall = {"names": ["wall."], "synsets": ["wall.n.01"], "attributes": [*mapped]}
    fruit = {"names": ["orange"], "synsets": ["orange.n.01"]}
    regions = [wall] * 300 + [fruit] * 10
    write("vg/attribute_synsets.json", mapped)
    path = write(
        "vg/objects.json", [{"id": at, "objects": [one]} for at, one in enumerate(regions)]
    )
    wordnet = str(real_data / "wordnet/wordnet.zip")
    counts = counted(visual_genome=path.removesuffix("/objects.json"), wordnet=wordnet)
    pairs = naive.stored_counts(counts)["object_hypernym"]
    for pair in [
        ("white", "achromatic color"),
        ("orange", "chromatic color"),
        ("lime orange", "chromatic color"),
        ("concrete", "building material"),
        ("wall", "partition"),
    ]:
        assert pairs[pair] >= 300
    assert not {("orange", "fruit"), ("long", "measure"), ("lime orange", "tree")} & pairs.keys()
    assert pairs[counts.senses["orange.n.01"], "fruit"] == 10
    assert "wall." not in counts.words
