import csv
import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec

import numpy as np
import pytest
from rich.text import Text

import vico
from vico import VicoError
from vico.io import storage
from vico_eval import evaluation
from vico_eval.evaluation import FILES, evaluate
from vico_eval.harness.contenders import name_sources, name_text
from vico_eval.registry import TASKS, EvalSettings
from vico_eval.report.tables import print_results


@pytest.fixture(scope="module")
def compared(world, vico_command, tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    options = "--with-text", world.text, "--labels", world.labels, "--out", out
    return out, vico_command("eval", f"+SUM(1)|x={world.model}", *options)


def test_all_vectors_meet_the_same_items(compared):
    results = json.loads((compared[0] / "results.json").read_text())
    row = results["rows"][0]
    assert (row["task"], row["covered"], row["total"]) == ("clustering", 36, 40)
    assert {name: score["covers"] for name, score in row["scores"].items()} == {
        "GloVe": 36,
        "+SUM(1)|x": 40,
        "GloVe++SUM(1)|x": 40,
        "GloVe (raw)": 36,
        "random(8)": 40,
        "GloVe+random(8)": 36,
    }
    assert len(row["differences"]) == 15
    gain = row["differences"][0]
    assert (gain["vectors"], gain["baseline"]) == ("+SUM(1)|x", "GloVe")
    assert gain["value"] == row["scores"]["+SUM(1)|x"]["value"] - row["scores"]["GloVe"]["value"]
    assert 0 < gain["margin"] < gain["value"]
    # Words that the text vectors lack cost the model none of its held-out pairs.
    assert [row["covered"] for row in results["rows"] if row["task"] == "held-out"] == [200, 200]


def test_every_format_shows_the_same_score_and_keeps_names_as_text(compared):
    out, result = compared
    value = json.loads((out / "results.json").read_text())["rows"][0]["scores"]["+SUM(1)|x"][
        "value"
    ]
    with (out / "results.csv").open(newline="") as file:
        record = list(csv.DictReader(file))[1]
    assert record["vectors"] == "'+SUM(1)|x"
    assert float(record["value"]) == pytest.approx(value, abs=1e-6)
    assert float(record["low"]) < float(record["difference"]) < float(record["high"])
    markdown = (out / "results.md").read_text("utf-8")
    assert "| +SUM(1)\\|x |" in markdown
    for text in (markdown, result.stdout, (out / "report.html").read_text("utf-8")):
        assert f"{value:.3f}" in text


def test_a_narrow_terminal_cuts_no_number(world, tmp_path, capsys, monkeypatch):
    settings = EvalSettings(labels=str(world.labels), with_text=world.text, task="clustering")
    results = evaluate([world.model], tmp_path, settings)
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "60"}.items():
        monkeypatch.setenv(name, value)
    print_results(results)
    shown, row = Text.from_ansi(capsys.readouterr().out).plain, results.rows[0]
    assert max(map(len, shown.splitlines())) <= 60
    for name, score in row.scores.items():
        assert all(str(part) in shown for part in (name, score, row.difference(name) or ""))


def test_absent_data_is_skipped_unless_asked_for(compared, world, tmp_path):
    assert "vico fetch semeval simlex men wordsim" in compared[1].stderr
    with pytest.raises(VicoError, match="vico fetch semeval"):
        tasks = EvalSettings(task=("held-out", "discriminative-attributes"))
        evaluate([world.model], tmp_path / "out", tasks)
    assert not (tmp_path / "out").exists()


def test_several_tasks_may_follow_one_flag(world, vico_command, tmp_path):
    tasks = "--task", "held-out", "partitioning"
    vico_command("eval", world.model, *tasks, "--labels", world.labels, "--out", tmp_path)
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert {row["task"] for row in rows} == {"held-out", "partitioning"}


def test_word_tasks_need_no_training_library(world, vico_command, tmp_path):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = vico_command("eval", world.model, "--out", tmp_path, env=environment)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "sklearn" in imported
    assert not imported & {"torch", "ray", "pyspark", "numba"}


def test_a_misspelt_task_is_refused(world, vico_command, tmp_path):
    result = vico_command("eval", world.model, "--task=cluster", "--out", tmp_path, succeeds=False)
    assert "Did you mean clustering?" in result.stderr


def test_results_are_replaced_only_on_request_and_repeat_exactly(world, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    arguments = [world.text], tmp_path, EvalSettings(labels=str(world.labels))
    first = evaluate(*arguments)
    with pytest.raises(VicoError, match="--overwrite"):
        evaluate(*arguments)
    assert evaluate(*arguments, overwrite=True) == first
    assert {path.name for path in tmp_path.iterdir()} == {*FILES, "cells", "notes.txt"}


def test_a_file_as_the_output_fails_before_anything_is_read(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(VicoError, match="is a file"):
        evaluate(["no such vectors"], tmp_path / "file")


def test_missing_vectors_are_named_before_any_task_reads_its_data(world, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(world.text, "glove.txt")
    for path, message in (
        ("neither", "neither do not exist"),
        ("none.zip/glove.txt", "do not exist"),
        ("all.zip/glove.text", r"glove\.text"),
        ("all.zip/glove.txt", "vico fetch vqa"),
    ):
        with pytest.raises(VicoError, match=message):
            evaluate([f"{tmp_path}/{path}"], tmp_path, EvalSettings(task=("vqa",)))


def test_models_are_compared_only_on_pairs_that_all_of_them_hid(world, tmp_path):
    overlapping = world.write_model("overlapping", hidden=slice(100, 400))
    results = evaluate([world.model, overlapping], tmp_path / "a")
    assert [row.covered for row in results.rows] == [100, 100]
    apart = world.write_model("apart", hidden=slice(300, 400))
    with pytest.raises(VicoError, match="hid different pairs"):
        tasks = EvalSettings(task=("held-out",))
        evaluate([world.model, apart], tmp_path / "b", tasks)


def test_a_model_with_nothing_to_score_still_gets_a_report(world, tmp_path):
    results = evaluate([world.write_model("bare", hidden=slice(0))], tmp_path)
    assert results.rows == []
    assert "too few pairs to hide any" in (tmp_path / "report.html").read_text("utf-8")
    few = evaluate([world.write_model("few", slice(2))], tmp_path / "few")
    assert "too few pairs, and it needs 3" in str(few.skipped)


@pytest.mark.parametrize("fill", [None, 0.0, 1.0])
def test_four_labelled_words_are_enough_whatever_their_vectors(world, tmp_path, fill):
    vectors = np.eye(4) if fill is None else np.full((4, 4), fill)
    (tmp_path / "labels.csv").write_text("word,category\na,x\nb,x\nc,y\nd,y\n")
    settings = EvalSettings(labels=str(tmp_path / "labels.csv"))
    row = evaluate([world.write_vectors("four.txt", "abcd", vectors)], tmp_path, settings).rows[0]
    assert row.scores["four"].curve == pytest.approx({1: 0, 4: 2 / 3})
    assert row.differences[0].margin is None


def test_labels_that_the_vectors_lack_are_named_as_the_cause(world, tmp_path):
    (tmp_path / "labels.csv").write_text("word,category\na,x\nb,x\nc,y\ndog,y\n")
    settings = EvalSettings(labels=str(tmp_path / "labels.csv"), task="clustering")
    with pytest.raises(VicoError, match="cover 1 of 4 words"):
        evaluate([world.model], tmp_path, settings)


def test_open_analogies_face_words_beyond_the_questions(world, tmp_path):
    vectors = [[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, -1], [0, 1, 1]]
    path = world.write_vectors("royal.txt", ["man", "king", "woman", "girl", "queen"], vectors)
    (tmp_path / "questions.txt").write_text("Man King Woman Girl\n")
    tasks = EvalSettings(task=("analogies",), analogies=str(tmp_path / "questions.txt"))
    (row,) = evaluate([path], tmp_path, tasks).rows
    assert (row.covered, row.scores["royal"].value) == (1, 0)


def test_a_large_model_offers_its_commonest_words_as_candidates(tmp_path, monkeypatch):
    monkeypatch.setattr("vico_eval.harness.comparison.MOST_SHARED_WORDS", 1)
    vectors = [[0, 1, -1], [1, 0, 1], [1, 0, 0], [0, 1, 1], [0, 1, 0]]
    words, uses = ["girl", "king", "man", "queen", "woman"], np.array([1, 1, 1, 9, 1])
    (tmp_path / "questions.txt").write_text("man king woman girl\n")
    model = vico.Vectors(words, vectors, uses=uses)
    (row,) = vico.evaluate(
        {"ours": model}, task="analogies", analogies=tmp_path / "questions.txt"
    ).rows
    assert row.scores["ours"].value == 0


def test_names_are_as_short_as_tells_them_apart():
    paths = ["a/model", "b/model/", "glove.6B.txt.gz", "x.txt", "x.bin", "Mine=s3://bucket/k=1"]
    sources, text = name_sources(paths), name_text("glove.zip/glove.6B.txt")
    names = ["a/model", "b/model", "glove.6B", "x.txt", "x.bin", "Mine", "GloVe"]
    assert [source.name for source in (*sources, text)] == names
    assert [name_text(path, sources).name for path in ("cc.vec", "c/Mine")] == ["cc", "text"]
    with pytest.raises(VicoError, match="given twice"):
        name_sources(["a", "./a"])


def test_objects_score_as_their_files_do_and_nothing_is_written(world, tmp_path, monkeypatch):
    settings = EvalSettings(labels=world.labels, task="clustering")
    stored = evaluate(world.model, tmp_path / "out", settings, with_text=world.text)
    model, text = vico.load(world.model), vico.load(world.text)
    monkeypatch.delattr(evaluation, "render_report")
    monkeypatch.delattr(storage, "write_bytes")
    assert evaluate(model, None, settings, with_text={"GloVe": text}).rows == stored.rows

    def names(vectors, **more):
        return [one.name for one in evaluate(vectors, None, settings, **more).vectors[:3]]

    plain = vico.Vectors(world.words, world.vectors)
    assert names([plain, text, world.text]) == ["vectors 1", "vectors 2", "glove"]
    assert names({"a": plain}, with_text={"GloVe": world.text}) == ["GloVe", "a", "GloVe+a"]
    for wrong, message in (world.vectors, "vico.Vectors"), ([], "at least one"):
        with pytest.raises(VicoError, match=message):
            names(wrong)


def test_results_show_as_a_table_with_names_as_text(world):
    results = evaluate({"<i>": world.model}, None, EvalSettings(labels=world.labels))
    score = str(results.rows[0].scores["<i>"])
    assert score in repr(results) and "<i>" in repr(results).splitlines()[0]
    assert f"{score}</b></td>" in results._repr_html_()
    assert "<th>&lt;i&gt;</th>" in results._repr_html_()


def test_a_model_is_scored_under_the_address_that_it_will_have(world, tmp_path):
    source = evaluation.Source("later", str(tmp_path / "later"), vico.load(world.model))
    files = evaluation.score(source).render()
    assert not list(tmp_path.iterdir())
    evaluation.write(files, tmp_path, overwrite=False)
    assert evaluation.only_repeats(tmp_path, str(tmp_path / "later"), EvalSettings())


def test_an_input_is_never_written_over(world, tmp_path):
    labels = shutil.copy(world.labels, tmp_path / "results.csv")
    with pytest.raises(VicoError, match=r"results\.csv"):
        evaluate(world.model, tmp_path, EvalSettings(labels=labels), overwrite=True)
    assert labels.read_bytes() == world.labels.read_bytes()


def test_the_registry_loads_no_numpy_and_every_task_has_its_module():
    check = "import sys, vico_eval.registry; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
    for task in TASKS.values():
        assert find_spec(f"vico_eval.{task.module}")
        assert issubclass(EvalSettings, task.settings)


def test_inputs_and_results_may_be_on_s3(world, s3_bucket):
    folder = f"{s3_bucket}/evaluation"
    storage.write_bytes(f"{folder}/data/word-benchmarks/ap.csv", world.labels.read_bytes())
    storage.write_bytes(f"{folder}/glove.txt", storage.read_bytes(world.text))
    settings = EvalSettings(data=f"{folder}/data", task="clustering")
    results = evaluate([f"{folder}/glove.txt"], f"{folder}/out", settings)
    assert results.rows[0].benchmark == "AP"
    assert storage.list_names(f"{folder}/out") == sorted([*FILES, "cells"])


def test_glove_scores_its_known_values(real_data, tmp_path):
    names = "clustering", "discriminative-attributes", "similarity"
    tasks = EvalSettings(task=names, no_controls=True, data=real_data)
    glove = f"GloVe={real_data}/glove/glove.6B.100d.subset.txt.gz"
    rows = evaluate([glove], tmp_path, tasks).rows
    found = {row.title: row.scores["GloVe"].value for row in rows if row.headline}
    known = {"ViCo-495 fine": 0.478, "ViCo-495 coarse": 0.495, "SimLex-999": 0.298, "MEN": 0.681}
    assert {name: round(found[name], 3) for name in known} == known
    assert found["SemEval test"] == pytest.approx(0.599, abs=0.002)
