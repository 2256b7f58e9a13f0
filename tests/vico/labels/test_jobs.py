"""Suggest, audit and duplicates as a user calls them."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import vico
from tests.label_sets import scenes
from vico import VicoError
from vico_cli.__main__ import app

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format-1"


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A table that needs flags, with labels that a spreadsheet would run."""
    folder = tmp_path_factory.mktemp("shop")
    lists = [*scenes(90), *[["=cmd", "wall"]] * 3, ["=cmds", "wall"], ["wall", "secret"]]
    lines = [f"@{number},{'|'.join(labels)}" for number, labels in enumerate(lists)]
    (folder / "shop.csv").write_text("\n".join(["ref,words", *lines]))
    flags = {"image_column": "ref", "object_column": "words", "separator": "|", "no_wordnet": True}
    vico.fit(folder / "shop.csv", out=folder, dim=4, steps=2, **flags)
    return folder, flags


def test_suggestions_and_their_causes(model):
    first, *others = model.explain_suggestions(["Stove", "sink", "wall"], topn=3)
    assert (first.label, first.because) == ("faucet", "sink")
    assert first.score > others[0].score > others[1].score
    assert model.suggest(["sink", "stove", "wall", "sink"], 1) == [first[:2]]
    assert model.suggest("pillows", 1)[0][0] == "bed"


def test_unknown_labels(model, caplog):
    assert model.suggest(["sink", "unicorn"]) == model.suggest(["sink"])
    assert "'unicorn'" in caplog.text
    with pytest.raises(VicoError, match=r"never counted 'stvoe'.*Did you mean 'stove'"):
        model.suggest(["stvoe"])
    with pytest.raises(VicoError, match="suggest_all"):
        model.suggest([["sink"], ["bed"]])
    with pytest.raises(VicoError, match="none of these annotations' objects, such as 'unicorn'"):
        model.audit([["unicorn"]])


def test_attributes(model):
    assert [label for label, _ in model.suggest("sink", 2, attributes=True)] == ["steel", "wet"]
    assert model.suggest(["sink", "steel"], 1, attributes=True)[0][0] == "wet"
    regions = [{"names": ["sink"], "attributes": ["steel"]}, {"names": ["grass"]}]
    table = model.suggest_all([{"image_id": "x", "regions": regions}], 1, attributes=True)
    found = {row["because"]: row["label"] for row in table.to_pylist()}
    assert found == {"sink": "wet", "grass": "green"}


def test_an_audit_of_new_images(model):
    images = {"1": ["pillow", "lamp", "wall", "rug"], "2": ["sky", "tree", "grass", "pan", "ufo"]}
    rows = [{"image": image, "label": label} for image in images for label in images[image]]
    table = model.audit(pa.Table.from_pylist(rows))
    assert table.column_names == ["image", "label", "score", "reason", "kind"]
    assert table["score"].to_pylist() == sorted(table["score"].to_pylist(), reverse=True)
    findings = {(r["image"], r["label"], r["kind"]) for r in table.to_pylist() if r["kind"] != "ok"}
    assert findings == {("1", "bed", "missing"), ("2", "pan", "misfit"), ("2", "ufo", "unknown")}


def test_duplicates_are_told_from_companions(model):
    found = model.duplicates()
    assert found[0][:2] == ("hotplate", "stove")
    assert {"faucet", "sink"} not in [set(pair[:2]) for pair in found]


def test_a_real_duplicate(real_data):
    model = vico.fit(real_data / "labels/ade20k.tsv.gz", no_wordnet=True, dim=2, steps=1)
    found = [set(pair[:2]) for pair in model.duplicates()]
    assert {"hotplate", "stove"} in found[:30]
    assert {"faucet", "sink"} not in found


def test_a_joined_model_also_weighs_meaning(tmp_path):
    lists = [*scenes(300), *[["stove", "wall", "sink", "skillet"]] * 2]
    model = vico.fit(lists, no_wordnet=True, dim=4, steps=2)
    vectors = np.eye(len(model))
    vectors[model.index["skillet"]] = vectors[model.index["pan"]]
    vico.join(vico.Vectors(model.words, vectors), model).save(tmp_path / "joined")
    joined = vico.load(tmp_path / "joined")
    assert joined.duplicates(1)[0][:2] == ("skillet", "pan")
    assert joined.suggest("sink") == model.suggest("sink")


def test_duplicates_go_back_in_as_aliases(shop, tmp_path):
    folder, flags = shop
    command("duplicates", folder / "model", "--out", tmp_path / "aliases.csv")
    rows = rows_of(tmp_path / "aliases.csv")
    assert ("'=cmds", "'=cmd") in [(row["alias"], row["label"]) for row in rows]
    counts = vico.count(folder / "shop.csv", aliases=tmp_path / "aliases.csv", **flags)
    assert "=cmds" not in counts.words
    assert counts.matrix("context").diagonal()[counts.words.index("=cmd")] == 4


def test_files_are_read_as_the_model_counted_them(shop, tmp_path):
    folder, _ = shop
    arguments = folder / "model", "--annotations", folder / "shop.csv", "--out"
    printed = command("audit", *arguments, tmp_path / "review.csv")
    assert "secret" in printed
    assert all(row["image"].startswith("'@") for row in rows_of(tmp_path / "review.csv"))
    command("suggest", *arguments, tmp_path / "more.csv", "--topn", 2)
    assert len(rows_of(tmp_path / "more.csv")) == 2 * 95
    plain = pa.table({"image": ["1", "1"], "label": ["bed", "pillow"]})
    assert {"bed", "pillow"} <= set(vico.load(folder / "model").audit(plain)["label"].to_pylist())


def test_no_input_is_written_over(shop):
    folder, _ = shop
    table, before = folder / "shop.csv", (folder / "shop.csv").read_bytes()
    with pytest.raises(VicoError, match="would replace the input"):
        command("audit", folder / "model", "--annotations", table, "--out", table, "--overwrite")
    with pytest.raises(VicoError, match="already exists"):
        command("duplicates", folder / "model", "--out", table)
    assert table.read_bytes() == before


def test_a_pruned_label_is_not_carried(shop):
    pruned = vico.train(shop[0] / "counts", dim=4, steps=2, min_count=8)
    whole, kept = vico.load(shop[0] / "model").label_counts, pruned.label_counts
    assert "secret" not in kept.labels
    ids = whole.ids(kept.labels)
    assert (kept.context != whole.context[ids][:, ids]).nnz == 0


def test_an_earlier_model_needs_its_counts(tmp_path):
    model = vico.load(FORMAT_1 / "model")
    assert model.suggest(model.label_counts.labels[0])
    shutil.copytree(FORMAT_1 / "model", tmp_path / "model")
    with pytest.raises(VicoError, match="Put that folder beside the model"):
        vico.load(tmp_path / "model").duplicates()


def test_the_commands_need_only_the_light_install(shop):
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "numba", "pyspark", "ray"]))
from vico_cli.__main__ import app
for arguments in ["audit", "model", "--annotations", "shop.csv"], ["duplicates", "model"]:
    app(arguments, standalone_mode=False)
print("suggested:")
app(["suggest", "model", "pillow", "--json"])
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=shop[0], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout.partition("suggested:")[2])[0]["label"] == "bed"


def test_an_audit_s_reasons_add_up_for_an_image_that_only_seems_counted():
    model = vico.load(FORMAT_1 / "model")
    rows = model.audit(pa.table({"image": [1, 1], "label": ["café table", "fork"]})).to_pylist()
    assert not any("2 of the 1" in row["reason"] or "of the 0" in row["reason"] for row in rows)
    assert {row["label"]: row["kind"] for row in rows}["fork"] == "ok"


def test_a_typed_flag_beats_the_models_even_at_its_default(tmp_path):
    rows = [f"{image},{label},0.95" for image in range(9) for label in ("cup", "fork")]
    (table := tmp_path / "a.csv").write_text(
        "\n".join(["image,label,confidence", *rows, "0,emu,0.7"])
    )
    vico.fit(table, tmp_path / "run", min_confidence=0.9, no_wordnet=True, dim=2, steps=1)
    arguments = "audit", tmp_path / "run/model", "--annotations", table
    assert "emu" not in command(*arguments)
    assert "emu" in command(*arguments, "--min-confidence", "0.5")
