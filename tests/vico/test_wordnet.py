import json
import shutil
import zipfile

import pytest

from tests.tiny_wordnet import OFFSET, SYNSETS, write_wordnet
from vico import VicoError
from vico.lexicon.wordnet import read_wordnet


@pytest.fixture
def wordnet(tmp_path):
    return read_wordnet(write_wordnet(tmp_path / "wordnet"))


def test_names_and_ids(wordnet):
    assert list(wordnet.synsets) == list(SYNSETS)
    assert wordnet.noun_of_id["n" + OFFSET["dog.n.01"]] == "dog.n.01"
    assert wordnet.canonical("domestic_dog.n.01") == "dog.n.01"
    assert wordnet.senses("bat") == ["bat.n.01", "bat.n.02", "bat.n.03"]


def test_a_satellites_number_counts_all_adjective_senses(wordnet):
    assert wordnet.words("white.s.02") == {"white", "snowy"}
    assert wordnet.canonical("white.a.02") == "white.s.02"


def test_words_of_a_synset(wordnet):
    assert wordnet.words("dog.n.01") == {"dog", "man", "friend", "domestic"}
    assert wordnet.words("red.s.01") == {"red", "ruddy"}
    assert wordnet.words("stop_sign.n.01") == {"stop", "sign"}


def test_ancestors_follow_every_parent_and_instances_and_survive_a_cycle(wordnet):
    expected = {"dog.n.01", "canine.n.01", "pet.n.01", "animal.n.01", "thing.n.01"}
    assert wordnet.ancestors("rex.n.01") == expected
    assert wordnet.ancestors("restrain.v.01") == {"inhibit.v.01"}


def test_an_archive_equals_a_folder(wordnet, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "wordnet")
    assert read_wordnet(archive).synsets == wordnet.synsets


def test_line_ends_and_a_byte_order_mark_change_nothing(wordnet, tmp_path):
    for file in write_wordnet(tmp_path / "windows").iterdir():
        file.write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    windows = read_wordnet(tmp_path / "windows")
    assert (windows.synsets, windows.singular_of) == (wordnet.synsets, wordnet.singular_of)


def test_another_version_is_refused(tmp_path):
    with pytest.raises(VicoError, match=r"is WordNet 3\.1.*WordNet 3\.0"):
        read_wordnet(write_wordnet(tmp_path, version="3.1"))


def test_a_wrong_or_cut_off_folder_is_refused(tmp_path):
    with pytest.raises(VicoError, match=r"folder that holds data\.noun"):
        read_wordnet(tmp_path)
    for name in ("data.noun", "index.noun", "data.adj", "index.adj"):
        whole = (file := write_wordnet(tmp_path) / name).read_bytes()
        for end in range(0, whole.rindex(b"\n", 0, -1) + 12, 23):
            file.write_bytes(whole[:end])
            with pytest.raises(VicoError, match="damaged"):
                read_wordnet(tmp_path)


def test_the_real_wordnet(real_data):
    wordnet = read_wordnet(real_data / "wordnet/wordnet.zip")
    assert len(wordnet.synsets) == 117_659
    assert wordnet.words("clean.s.03") == {"clean", "clear", "light", "unclouded"}
    assert wordnet.words("white.s.04") == {"white", "snowy"}
    with zipfile.ZipFile(real_data / "wordnet/wordnet.zip") as archive:
        entry = archive.read("wordnet/data.adj").decode().partition("\n01405047 ")[2].split()
    assert wordnet.synsets["clear.s.15"].lemmas == tuple(entry[3 : 3 + 2 * int(entry[2]) : 2])
    assert "inhibit.v.04" in wordnet.ancestors("restrain.v.01")
    named = json.loads((real_data / "visual-genome-vocabulary/attribute_synsets.json").read_text())
    assert set(named.values()) <= wordnet.synsets.keys()
