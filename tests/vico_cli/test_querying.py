"""A five-word model, queried from Python and from the command line."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vico
from vico import VicoError
from vico.formats.counts_files import PAIR_SCHEMA, CountsManifest, write_words
from vico.formats.manifest import Attempt
from vico.formats.model_files import ModelArrays, ModelManifest, TypeArrays, write_arrays

WORDS = ["desk", "lamp", "laptop", "red", "red lamp"]
VECTORS = np.float32([[1, 0, 1], [1, 1, 0], [2, 0, -1], [0, 1, 1], [1, 2, 0]])
HEADS = {"context": np.float32([[1, 0, 0], [0, 1, 0]]), "color": np.float32([[0, 1, 0], [0, 0, 1]])}
# Training pruned the first word, so the counts' ids are one above the model's.
COUNTED_WORDS = ["ant", *WORDS]
PAIRS = {
    "context": [(0, 1, 1), (0, 3, 1), (1, 2, 40), (1, 3, 9), (1, 5, 2), (2, 3, 30), (3, 5, 3)],
    "color": [(1, 4, 5), (2, 4, 7)],
}
FREQUENCIES = {"context": [51, 70, 42, 0, 5], "color": [5, 7, 0, 12, 0]}


def write_counts(uri, pairs):
    with Attempt(uri, CountsManifest, overwrite=True) as attempt:
        write_words(attempt.file(), COUNTED_WORDS, np.ones((len(COUNTED_WORDS), 2), np.int64))
        types = {}
        for name, rows in pairs.items():
            pq.write_table(
                pa.table(list(np.transpose(rows)), schema=PAIR_SCHEMA),
                attempt.file(f"{name}.parquet"),
            )
            types[name] = {"files": [f"{name}.parquet"], "sum": sum(row[2] for row in rows)}
        attempt.commit({}, [], {"types": types, "sources": {}})
    return {"uri": str(uri), "types": types}


@pytest.fixture
def folder(tmp_path):
    counts = write_counts(tmp_path / "run/counts", PAIRS)
    bias, held_out = np.float32([0.1, 0.2, 0.3, 0.4, 0.5]), np.zeros((0, 3), np.int64)
    types = {
        name: TypeArrays(head, bias, np.int64(FREQUENCIES[name]), held_out)
        for name, head in HEADS.items()
    }
    with Attempt(tmp_path / "run/model", ModelManifest) as attempt:
        write_arrays(attempt, ModelArrays(WORDS, VECTORS, types))
        attempt.commit({}, [], {"types": list(types), "counts": counts})
    return tmp_path / "run/model"


def test_each_type_has_its_own_space_without_the_absent_words(folder):
    model = vico.load(folder)
    assert model.similarity("laptop", "desk") == pytest.approx(10**-0.5)
    assert model.similarity("laptop", "desk", space="context") == pytest.approx(1)
    assert [word for word, _ in model.most_similar("desk", space="color")] == ["red", "lamp"]
    with pytest.raises(VicoError, match=r"'laptop' is absent from color.*It occurs in context"):
        model.similarity("laptop", "desk", space="color")
    with pytest.raises(VicoError, match="no type 'colour'; it has context, color"):
        model.most_similar("desk", space="colour")


def test_an_absent_label_is_not_replaced_by_its_words(folder):
    color = vico.load(folder).space("color")
    assert color.get("red lamp") is None
    assert color["red desk"].tolist() == [0.5, 1]


def test_predict_is_the_log_bilinear_form_up_to_the_rarer_words_total(folder):
    model = vico.load(folder)
    predicted = model.predict("context", ["desk", "Red_Lamp"], ["laptop", "lamp"])
    assert predicted == pytest.approx([2 + 0.1 + 0.3, np.log(5)])  # not 3 + 0.5 + 0.2
    with pytest.raises(VicoError, match="got 2 and 1"):
        model.predict("context", ["desk", "lamp"], ["laptop"])
    with pytest.raises(VicoError, match="never counted whole"):
        model.predict("context", ["red desk"], ["laptop"])


def test_explain_shows_counted_partners_and_absent_types(folder, vico_command):
    found = json.loads(vico_command("explain", folder, "laptop", "desk", "--json").stdout)
    assert found["partner_counts"] == "observed"
    assert found["types"]["context"]["partners"] == [
        {"word": "lamp", "counts": [30, 40]},
        {"word": "red lamp", "counts": [3, 2]},
    ]
    assert found["types"]["color"] == {"similarity": None, "absent": ["laptop"], "partners": []}
    table = vico_command("explain", folder, "laptop", "desk").stdout.splitlines()
    assert table[2].split()[:3] == ["context", "1.000", "lamp"]
    assert table[3].split()[:2] == ["color", "absent"]


def test_explain_follows_a_moved_run_and_predicts_when_the_counts_changed(folder, tmp_path):
    moved = shutil.move(folder.parent, tmp_path / "moved")
    model = vico.load(moved / "model")
    assert vico.explain(model, "laptop", "desk").partner_counts == "observed"
    write_counts(moved / "counts", PAIRS | {"color": [(1, 4, 1)]})
    explanation = vico.explain(vico.load(model.manifest.uri), "laptop", "desk")
    assert explanation.partner_counts == "predicted"
    best = next(p for p in explanation.types["context"].partners if p.word == "lamp")
    predicted = model.predict("context", ["laptop", "desk"], [best.word] * 2)
    assert list(best.counts) == np.exp(predicted).round().tolist()
    with pytest.raises(VicoError, match="not the counts"):
        vico.explain(model, "laptop", "desk", counts=moved / "counts")


def test_query_commands(folder, vico_command):
    assert vico_command("neighbors", folder, "Red_Lamp", "-n", 1).stdout == " 0.949  lamp\n"
    phrase = vico_command("neighbors", folder, "desk lamp", "--space", "context", "--json")
    assert [entry["word"] for entry in json.loads(phrase.stdout)] == ["laptop", "red lamp"]
    assert "mean of its words" in phrase.stderr
    cosine = vico_command("similarity", folder, "desk", "lamp", "--json").stdout
    assert json.loads(cosine) == {"similarity": pytest.approx(0.5)}
    answers = vico_command("analogy", folder, "desk", "lamp", "red", "--json").stdout
    assert json.loads(answers)[0]["word"] == "red lamp"


def test_mistakes_get_one_message(folder, vico_command):
    for arguments, cause in [
        (("neighbors", folder, "labtop"), "Did you mean 'laptop'?"),
        (("neighbors", folder.parent, "desk"), f"Did you mean {folder}?"),
        (("neighbors", folder.parent / "counts", "desk"), "is a counts folder"),
        (("neighbors", folder.parent / "typo", "desk"), "does not exist"),
    ]:
        (line,) = vico_command(*arguments, succeeds=False).stderr.splitlines()
        assert cause in line


def test_export_with_text_says_what_it_left_out(folder, vico_command, tmp_path):
    (text := tmp_path / "text.vec").write_text("2 1\nthe 1.0 \nlamps -1.0 \n")
    out = tmp_path / "joined.txt"
    said = vico_command("export", folder, "--out", out, "--with-text", text).stderr
    assert "5 of 5 visual words" in said
    assert out.read_text().startswith("2 4\nthe ")
    assert vico.load(out).visual_words == {"lamps"}
    assert "--overwrite" in vico_command("export", folder, "--out", out, succeeds=False).stderr
    vico_command("export", folder, "--out", out, "--space", "color", "--overwrite")
    assert out.read_text() == "3 2\ndesk 0 1\nlamp 1 0\nred 1 1\n"


def test_a_query_imports_nothing_heavy(folder):
    heavy = {"boto3", "h5py", "pandas", "pyspark", "ray", "requests", "scipy", "simplemma", "torch"}
    program = (
        f"import sys, vico; vico.load({str(folder)!r}).most_similar('desk'); print(*sys.modules)"
    )
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not heavy.intersection(imported)
